//! `tribe supervise`

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use clap::error::{ContextKind, ErrorKind};

use super::attend::attend;
use super::choose::{Intent, Selection};
use crate::agent::CREDENTIAL_VARIABLES;
use crate::home::launch::Launch;
use crate::home::options::Options;
use crate::home::outcome::ExitCode;
use crate::refusal::{OrRefuse, Refusal};
use crate::watchdog::{Errand, Order};

#[derive(clap::Args)]
pub struct Args {
    /// The runner [default: the built-in runner, over the home's cards]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub struct Flags {
    /// Return once the watchdog is ready; it outlives the terminal
    #[arg(long, conflicts_with = "once")]
    pub detach: bool,
    /// Stay until the campaign ends [default]
    #[arg(long, conflicts_with = "once")]
    pub follow: bool,
    /// Make one decision and exit, for cron
    #[arg(long)]
    pub once: bool,
    #[command(flatten)]
    pub options: Options,
}

pub fn run(Args { command, flags }: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    launch(selection, flags, Some(command).filter(|command| !command.is_empty()))
}

/// With no command, the built-in runner.
pub fn launch(
    selection: &Selection,
    Flags { detach, once, mut options, .. }: Flags,
    command: Option<Vec<String>>,
) -> Result<ExitCode, Refusal> {
    if once && options.limits.has_budget() {
        return Err(Refusal::new(
            "--once cannot enforce a budget, since no watchdog stays to count",
            "use --detach in place of --once, or leave out the budget",
        ));
    }
    if let Some(path) = &mut options.stdin {
        *path = standard_input(path)?;
    }
    let chosen = selection.choose(Intent::Create)?;
    if command.is_none() {
        crate::runner::prepare(&chosen.home, &chosen.folder, &mut options)?;
    }

    let is_set = |name: &&&str| std::env::var_os(name).is_some();
    let credentials = CREDENTIAL_VARIABLES.iter().filter(is_set).map(|&name| name.into()).collect();
    let launch = Launch { credentials, ..Launch::new(chosen.folder.clone(), command, options) };
    let order = Order::new(&chosen.home, &chosen.folder, Errand::Supervise { once });
    attend(&Order { launch: Some(launch), ..order }, detach)
}

fn standard_input(path: &Path) -> Result<PathBuf, Refusal> {
    let attempt = format!("cannot use {} as --stdin", path.display());
    let next_step = "name a file, from the current folder";
    let kind = path.metadata().or_refuse(&attempt, next_step)?.file_type();
    // Opening a pipe that has no writer would hang the launch.
    if !kind.is_file() && !kind.is_char_device() {
        let cause = format!("{attempt}: it is no file that can be read afresh at each launch");
        return Err(Refusal::new(cause, next_step));
    }
    std::path::absolute(path).or_refuse(attempt, next_step)
}

/// For a word that is neither an option nor behind `--`, which clap would only call unexpected.
pub fn stray_word(error: &clap::Error) -> Option<Refusal> {
    let word = error.get(ContextKind::InvalidArg)?.to_string();
    let is_ours = error.get(ContextKind::Usage)?.to_string().contains(" supervise ");
    let next_step = match word.parse::<u32>() {
        Ok(rounds) => format!("a number of rounds is written --repeat={rounds}"),
        Err(_) => format!("the command goes after two dashes: tribe supervise [OPTIONS] -- {word}"),
    };
    (is_ours && error.kind() == ErrorKind::UnknownArgument && !word.starts_with('-'))
        .then(|| Refusal::new(format!("unexpected argument '{word}'"), next_step))
}
