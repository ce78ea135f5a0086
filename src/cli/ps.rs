//! `tribe ps`

use super::choose::{Intent, Selection};
use super::print;
use crate::home::outcome::ExitCode;
use crate::refusal::{OrRefuse, Refusal};
use crate::tree::foreign::campaign_tree;
use crate::{text, view};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array, in which each process comes before its descendants
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Read)?.home;
    let tree = match campaign_tree(&home) {
        Ok(tree) => tree,
        Err(elsewhere) => {
            print::refusal(&elsewhere.into());
            return Ok(ExitCode::CannotTell);
        }
    };
    let processes = view::roles(&home, &tree)
        .or_refuse("cannot list the processes", "check that `ps` works for this user")?;
    if args.json {
        print::json(&processes);
    } else if processes.is_empty() {
        print::line("No process of this campaign is running.");
    } else {
        for line in view::process_table(&processes).lines() {
            print::line(text::fitted(&line));
        }
    }
    Ok(ExitCode::Done)
}
