//! `tribe resume`

use super::shared::hints;
use super::shared::option_flags::OptionFlags;
use super::shared::run_watchdog::run_watchdog;
use super::shared::select::{Intent, Selection};
use super::shared::short_help::ShortHelp;
use super::shared::{interactive, launching, print};
use crate::cards::escalation;
use crate::config::layers;
use crate::home::launch::Launch;
use crate::home::outcome::ExitCode;
use crate::readiness::Prospect;
use crate::refusal::Refusal;
use crate::text::printable;
use crate::tree::foreign::campaign_tree;
use crate::watchdog::client::skip_wait::skip_wait;
use crate::watchdog::{self, Order, StartReason};

#[derive(clap::Args)]
#[command(mut_args = |arg| arg.default_value(None))]
#[command(short_help_of = [
    "detach", "now", "agent", "model", "check",
    "max-cost", "max-time", "pause-after", "notify-url", "include-escalated",
])]
pub struct ResumeArgs {
    /// Return once the watchdog is ready; it outlives the terminal
    #[arg(long)]
    detach: bool,
    /// Launch at once, ending any wait for --start-at, a usage limit, an overload or a connection
    #[arg(long)]
    now: bool,
    #[command(flatten, next_help_heading = "Options to change (an empty value clears one)")]
    changes: OptionFlags,
}

pub fn run(args: ResumeArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let chosen = selection.choose(Intent::Act)?;
    let home = &chosen.home;
    home.refuse_under_takeover()?;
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
    launch.was_refused = false;
    let (saved, webhooks) = (launch.options.clone(), launch.known_webhooks());
    layers::change(&mut launch.options, &mut launch.sources, &args.changes.0);
    launching::fix_hours(home, &mut launch)?;
    launch.keep_hiding(webhooks);
    [&saved, &launch.options].into_iter().for_each(launching::withhold_addresses);
    launching::define_named_agents(selection, &args.changes.0, &mut launch.options)?;
    interactive::refuse_misuse(&launch, args.changes.0.names("interactive"), args.detach, false)?;
    let frees_cards = std::mem::take(&mut launch.options.runner.include_escalated);
    let is_unchanged = layers::changes(&saved, &launch.options).is_empty();
    if is_unchanged {
        launching::note_payer(&mut launch);
    } else {
        launching::prepare(home, &mut launch)?;
    }
    launching::check_readiness(&Prospect::of(&launch, Some(home)), false)?;
    if frees_cards && launch.is_built_in() {
        escalation::free_escalated(home, &launch.options)?;
    }
    if args.now && is_unchanged && skip_wait(home)? {
        let follow = printable(hints::command(home, "wait"));
        print::line(format_args!(
            "The wait is ended, and its watchdog goes on. To follow: {follow}"
        ));
        return Ok(ExitCode::Done);
    }
    let order = Order::new(home, &chosen.folder, StartReason::Resume { skip_wait: args.now });
    run_watchdog(Order { launch: Some(launch), ..order }, args.detach)
}
