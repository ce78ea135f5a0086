//! `tribe resume`

use clap::{ArgMatches, Command, FromArgMatches};

use super::attend::attend;
use super::choose::{Intent, Selection};
use crate::home::launch::Launch;
use crate::home::options::Limits;
use crate::home::outcome::ExitCode;
use crate::refusal::{OrRefuse, Refusal};
use crate::tree::foreign::campaign_tree;
use crate::watchdog::{self, Errand, Order};

#[derive(clap::Args)]
pub struct Args {
    /// Return once the watchdog is ready; it outlives the terminal
    #[arg(long)]
    detach: bool,
    /// Launch at once, without waiting for a usage limit to reset
    #[arg(long)]
    now: bool,
    #[command(flatten, next_help_heading = "Limits to change")]
    limits: LimitChanges,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let chosen = selection.choose(Intent::Act)?;
    let home = &chosen.home;
    let launch = match Launch::read(home)? {
        None => watchdog::foreign_launch(home, &campaign_tree(home)?),
        saved => saved,
    };
    let mut launch = launch.ok_or_else(|| {
        Refusal::new(
            format!("the campaign at {} has no command saved", home.path().display()),
            "launch it with `tribe supervise`",
        )
    })?;
    let changed = launch.options.limits.update_from_arg_matches(&args.limits.0);
    changed.or_refuse("cannot change the limits", "see `tribe resume --help`")?;
    let order = Order::new(home, &chosen.folder, Errand::Resume { skip_wait: args.now });
    attend(&Order { launch: Some(launch), ..order }, args.detach)
}

/// The options of [`Limits`] without their defaults, so that one left out keeps its saved value.
struct LimitChanges(ArgMatches);

impl clap::Args for LimitChanges {
    fn augment_args(command: Command) -> Command {
        Limits::augment_args_for_update(command).mut_args(|arg| arg.default_value(None))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for LimitChanges {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}
