//! `tribe answer`

use super::choose::{Intent, Selection};
use super::{add, print};
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::runner::{self, Answered};

#[derive(clap::Args)]
pub struct Args {
    /// The card's id
    card: String,
    /// The ruling, which goes into answers.md and into every later brief
    #[arg(required = true)]
    text: Vec<String>,
}

pub fn run(Args { card, text }: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Act)?.home;
    let said = match runner::answer(&home, &card, &text.join(" "))? {
        Answered::Freed => format!("is free. {}", add::what_next(&home)),
        Answered::EndedAWait => format!("waits no longer. {}", add::what_next(&home)),
        Answered::Noted => "had asked nothing; its next brief has the ruling.".to_owned(),
    };
    print::line(format_args!("Card {card} {said}"));
    Ok(ExitCode::Done)
}
