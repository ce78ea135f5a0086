//! `tribe run`

use std::path::Path;
use std::time::Duration;

use super::choose::{Intent, Selection};
use super::{add, print, supervise, wait};
use crate::home::launch::Launch;
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::runner::{self, Draft, Placement};

#[derive(clap::Args)]
pub struct Args {
    /// A Markdown plan, or a goal in words
    #[arg(value_name = "GOAL|PLAN.md")]
    work: String,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    flags: supervise::Flags,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let Args { work, placement, flags } = args;
    let draft =
        if names_a_file(&work) { Draft::of_plan(Path::new(&work)) } else { Draft::of_goal(&work) }?;
    // Before the card is added, so that a command that is refused leaves nothing behind.
    runner::base(&runner::repository(&selection.workplace()?.folder)?, &flags.options)?;
    runner::check_executor(&flags.options)?;
    let home = selection.choose(Intent::Create)?.home;
    if home.watchdog().is_some() && Launch::read(&home)?.is_some_and(|it| !it.is_built_in()) {
        return Err(Refusal::new(
            format!("the campaign '{}' is supervising a command, and takes no cards", home.name()),
            "start another beside it, with --campaign NAME",
        ));
    }
    add::add(&draft, &placement, selection)?;
    if flags.once || home.watchdog().is_none() {
        return supervise::launch(selection, flags, None);
    }
    print::line(add::what_next(&home));
    print::warning("it keeps the options that it was launched with, such as --agent and --check");
    if flags.detach { Ok(ExitCode::Done) } else { wait::for_the_end(&home, Duration::MAX) }
}

/// A mistyped file name must not be handed to an agent as its goal.
fn names_a_file(work: &str) -> bool {
    let looks_like_one = match work.split_once(char::is_whitespace) {
        None => work.contains(['.', '/']),
        Some((first_word, _)) => first_word.contains('/') && work.ends_with(".md"),
    };
    looks_like_one || Path::new(work).is_file()
}
