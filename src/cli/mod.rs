//! The command line: a file for each command, which parses, calls and prints.

mod choose;
mod completions;
mod defaults;
mod doctor;
mod events;
mod follow;
mod hook;
mod jobs;
mod logs;
mod ls;
mod manual;
mod print;
mod ps;
mod status;
mod top;
mod waiting;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use choose::Selection;

/// Supervises coding agents that run unattended: exact pauses, nothing left running, nothing lost
#[derive(Parser)]
#[command(name = "tribe", version, max_term_width = 100, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Choosing a campaign")]
    selection: Selection,
}

#[derive(Subcommand)]
enum Command {
    /// Show how a campaign stands, what it has cost and what to type next
    Status(status::Args),
    /// List every campaign under the root
    Ls(ls::Args),
    /// Show a campaign's processes as a tree
    Ps(ps::Args),
    /// Print what the runner and its agents have written, as readable lines
    Logs(logs::Args),
    /// Print what the watchdog has done, in order
    Events(events::Args),
    /// Watch campaigns live, with keys to pause and resume
    Top,
    /// List the background jobs that agents have left running
    Jobs(jobs::Args),
    /// Flag, clear or list what a card is waiting for
    Waiting(waiting::Args),
    /// Answer one of Claude Code's hooks
    Hook(hook::Args),
    /// Check what this machine gives a campaign, and say how to fix what it lacks
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
    /// Print the command reference as Markdown
    Manual(manual::Args),
    #[command(name = "__keeper", hide = true)]
    Keeper,
}

pub fn main() -> std::process::ExitCode {
    // A keeper lives as long as its campaign, and the parser would double its memory.
    if std::env::args_os().nth(1).is_some_and(|word| word == "__keeper") {
        crate::tree::keeper::main();
        return std::process::ExitCode::SUCCESS;
    }
    let code = match parse() {
        Ok(cli) => cli.and_then(run).unwrap_or_else(|refusal| print::refusal(&refusal)),
        Err(error) => print::usage(&error),
    };
    (code as u8).into()
}

/// Which configuration files apply is known only once the command line has been read.
fn parse() -> Result<Result<Cli, Refusal>, clap::Error> {
    let matches = Cli::command().try_get_matches()?;
    let cli = Cli::from_arg_matches(&matches)?;
    Ok(match defaults::command_line(&matches, &cli.selection) {
        Ok(Some(words)) => Ok(Cli::try_parse_from(words)?),
        Ok(None) => Ok(cli),
        Err(refusal) => Err(refusal),
    })
}

fn run(Cli { command, selection }: Cli) -> Result<ExitCode, Refusal> {
    match command {
        Command::Status(args) => status::run(args, &selection),
        Command::Ps(args) => ps::run(args, &selection),
        Command::Ls(args) => ls::run(args),
        Command::Logs(args) => logs::run(args, &selection),
        Command::Events(args) => events::run(args, &selection),
        Command::Top => top::run(&selection),
        Command::Doctor(args) => doctor::run(args, &selection),
        Command::Completions(args) => Ok(completions::run(args, &Cli::command())),
        Command::Manual(args) => manual::run(args, Cli::command()),
        Command::Jobs(args) => jobs::run(args, &selection),
        Command::Waiting(args) => waiting::run(args, &selection),
        Command::Hook(args) => hook::run(args, &selection),
        Command::Keeper => selection.choose(choose::Intent::Read).map(|_| ExitCode::Done),
    }
}
