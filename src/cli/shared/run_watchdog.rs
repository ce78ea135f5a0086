//! Running a watchdog for `supervise` or `resume`, and saying what came of it.

use std::time::Duration;

use super::console::Console;
use super::hints;
use super::{interactive, print};
use crate::cli::pause::at_commit;
use crate::cli::wait;
use crate::crash_point;
use crate::diagnostics::{self, LogError, LogRole};
use crate::home::Home;
use crate::home::launch::Launch;
use crate::home::outcome::{CampaignOutcome, ExitCode};
use crate::home::pause_record::Request;
use crate::home::secrets::Secrets;
use crate::refusal::Refusal;
use crate::text::printable;
use crate::watchdog::client::detach;
use crate::watchdog::{self, Order, StartReason, WatchdogExit, standby};

pub fn run_watchdog(mut order: Order, detached: bool) -> Result<ExitCode, Refusal> {
    at_commit::arm_for(&mut order)?;
    let order = &order;
    let home = &order.home;
    order.launch.iter().for_each(|launch| print::hide(Secrets::of_launch(home, Some(launch))));
    if home.watchdog().is_none() {
        home.note_launch(detached).or_log("note how the campaign was launched");
    }
    let report = if detached {
        let answer = detach::start(order)?;
        answer.notes.iter().for_each(print::note);
        let Some(report) = answer.report else {
            print::line(started(home));
            return Ok(ExitCode::Done);
        };
        report
    } else if order.launch.as_ref().is_some_and(Launch::is_interactive) {
        interactive::run(order)?
    } else {
        crash_point::set_role("watchdog");
        diagnostics::init(home.path(), LogRole::ForegroundWatchdog);
        platform::spawn::withhold_inherited_descriptors().ok();
        watchdog::serve(order, &mut Console::open(home))?
    };

    let once = order.start_reason == StartReason::Supervise { once: true };
    let outcome = match report {
        WatchdogExit::Held(_) if once => {
            print::line("Another watchdog is following this campaign.");
            return Ok(ExitCode::StillRunning);
        }
        WatchdogExit::Held(Some(pid)) if standby::has_taken_over(pid) && changes_nothing(order) => {
            print::note("The watchdog that died has been replaced already.");
            return if detached {
                Ok(ExitCode::Done)
            } else {
                wait::for_the_end(home, Duration::MAX)
            };
        }
        WatchdogExit::Held(pid) => {
            let which = pid.map_or("in another container".into(), |pid| format!("pid {pid}"));
            return Err(Refusal::new(
                format!("this campaign already has a watchdog ({which})"),
                "`tribe status` shows it, `tribe wait` follows it and `tribe pause now` stops it",
            ));
        }
        WatchdogExit::Declined(None) => return Ok(ExitCode::Done),
        WatchdogExit::Declined(Some(outcome)) => {
            print::note("Nothing was started.");
            outcome
        }
        WatchdogExit::Ended(outcome) => outcome,
    };
    // A request cannot wait for the next visit from cron.
    if matches!(outcome, CampaignOutcome::Running(_)) && Request::read(home)?.is_some() {
        detach::start(&Order::new(home, &order.folder, StartReason::Guard))?;
    }
    print::line(crate::cli::status::snapshot(home));
    Ok(outcome.exit_code())
}

fn changes_nothing(order: &Order) -> bool {
    let saved = Launch::read(&order.home).ok().flatten();
    saved
        .zip(order.launch.as_ref())
        .is_some_and(|(saved, given)| saved.changes_to(given).is_empty())
}

fn started(home: &Home) -> String {
    let [status, pause] =
        ["status", "pause now"].map(|words| printable(hints::command(home, words)));
    format!("The watchdog is running in the background.\n  To look: {status}\n  To stop: {pause}")
}
