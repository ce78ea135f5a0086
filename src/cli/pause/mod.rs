//! `tribe pause`

mod at_commit;
mod now;

use super::choose::Selection;
use crate::crash_point;
use crate::home::outcome::ExitCode;
use crate::home::pause_record::{Request, When};
use crate::home::quantity::Span;
use crate::refusal::Refusal;

#[derive(clap::Subcommand)]
pub enum Args {
    /// Stop the whole tree, and return once it and the watchdog are gone
    Now {
        /// Time between SIGTERM and SIGKILL, for each stage [default: the campaign's]
        #[arg(long, value_name = "D")]
        grace: Option<Span>,
    },
    /// Stop once the next commit has landed
    NextCommit(Scope),
    /// Stop once the next commit with a Tribe-Task trailer has landed
    NextTask(Scope),
    /// Stop once task N, or a later one, is committed
    AfterTask {
        #[arg(value_name = "N")]
        number: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Stop once a commit with this trailer has landed
    AfterTrailer {
        #[arg(value_name = "KEY: VALUE")]
        trailer: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Stop once a commit whose message matches has landed
    AfterMatch {
        #[arg(value_name = "REGEX")]
        pattern: String,
        #[command(flatten)]
        scope: Scope,
    },
    /// Withdraw the request that is waiting
    Cancel,
}

#[derive(clap::Args)]
pub struct Scope {
    /// Watch only this card's branch
    #[arg(long, value_name = "ID")]
    card: Option<String>,
    /// Watch only this branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Return only once the campaign has paused
    #[arg(long)]
    wait: bool,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    crash_point::set_role("client");
    let (when, value, Scope { card, branch, wait }) = match args {
        Args::Now { grace } => {
            return now::run(&Request { grace, ..Request::new(When::Now, None) }, selection);
        }
        Args::Cancel => return at_commit::cancel(selection),
        Args::NextCommit(scope) => (When::NextCommit, None, scope),
        Args::NextTask(scope) => (When::NextTask, None, scope),
        Args::AfterTask { number, scope } => (When::AfterTask, Some(number), scope),
        Args::AfterTrailer { trailer, scope } => (When::AfterTrailer, Some(trailer), scope),
        Args::AfterMatch { pattern, scope } => (When::AfterMatch, Some(pattern), scope),
    };
    at_commit::run(&Request { card, branch, ..Request::new(when, value) }, wait, selection)
}
