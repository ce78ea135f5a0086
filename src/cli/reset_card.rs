//! `tribe reset-card`

use super::choose::{Intent, Selection};
use super::{add, print};
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::runner;

#[derive(clap::Args)]
pub struct Args {
    /// The card to start over
    #[arg(long, value_name = "ID")]
    card: String,
}

pub fn run(Args { card }: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let chosen = selection.choose(Intent::Act)?;
    for name in runner::reset(&chosen.home, &runner::repository(&chosen.folder)?, &card)? {
        print::line(format_args!("Its old work is on {name}"));
    }
    print::line(format_args!("Card {card} starts over. {}", add::what_next(&chosen.home)));
    Ok(ExitCode::Done)
}
