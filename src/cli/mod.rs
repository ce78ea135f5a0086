//! The command line: a file for each command, which parses, calls and prints.

mod choose;
mod hook;
mod jobs;
mod print;
mod ps;
mod status;
mod waiting;

use clap::{Parser, Subcommand};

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
    /// Show a campaign's processes as a tree
    Ps(ps::Args),
    /// List the background jobs that agents have left running
    Jobs(jobs::Args),
    /// Flag, clear or list what a card is waiting for
    Waiting(waiting::Args),
    /// Answer one of Claude Code's hooks
    Hook(hook::Args),
    #[command(name = "__keeper", hide = true)]
    Keeper,
}

pub fn main() -> std::process::ExitCode {
    // A keeper lives as long as its campaign, and the parser would double its memory.
    if std::env::args_os().nth(1).is_some_and(|word| word == "__keeper") {
        crate::tree::keeper::main();
        return std::process::ExitCode::SUCCESS;
    }
    let code = match Cli::try_parse() {
        Ok(cli) => run(cli).unwrap_or_else(|refusal| print::refusal(&refusal)),
        Err(error) => print::usage(&error),
    };
    (code as u8).into()
}

fn run(Cli { command, selection }: Cli) -> Result<ExitCode, Refusal> {
    match command {
        Command::Status(args) => status::run(args, &selection),
        Command::Ps(args) => ps::run(args, &selection),
        Command::Jobs(args) => jobs::run(args, &selection),
        Command::Waiting(args) => waiting::run(args, &selection),
        Command::Hook(args) => hook::run(args, &selection),
        Command::Keeper => selection.choose(choose::Intent::Read).map(|_| ExitCode::Done),
    }
}
