//! `pause now` from the caller's side: have the watchdog do it, and do whatever it left undone.

use std::path::Path;
use std::time::{Duration, Instant};

use platform::signal::{self, Signal};
use platform::{ExitWatch, Holder, process};

use super::{Audience, Errand, Order, Report, detach, serve};
use crate::crash_point;
use crate::home::Home;
use crate::home::launch::Launch;
use crate::home::options::Limits;
use crate::home::pause_record::Request;
use crate::home::standing::Phase;
use crate::home::status::Status;
use crate::refusal::Refusal;
use crate::tree::Tree;
use crate::tree::stop::{self, Unwatched};

/// A stop has three stages with a grace. This is for all the rest, above all the snapshots.
const PATIENCE_BEYOND_GRACE: Duration = Duration::from_secs(120);
const PATIENCE_TO_BEGIN: Duration = Duration::from_secs(10);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// For a watchdog that has let go of the home to print its summary.
const EXIT_PATIENCE: Duration = Duration::from_secs(2);
/// Each round is lost only to another process that takes the home in between.
const ROUNDS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    NothingToStop,
    Stopped,
    /// The home could not be written, so there is no record.
    StoppedUnrecorded,
}

/// For a caller that is about to be stopped itself.
pub fn ask_from_inside(home: &Home, folder: &Path, request: &Request) -> Result<(), Refusal> {
    request.replace(home)?;
    match home.watchdog() {
        Some(holder) => nudge(holder, Signal::Wake),
        None => drop(detach::start(&Order::new(home, folder, Errand::Stop))?),
    }
    Ok(())
}

/// Returns once the tree has been stopped and no watchdog is left.
pub fn stop_now(
    home: &Home,
    folder: &Path,
    request: &Request,
    mut tree: Tree,
    audience: &mut dyn Audience,
) -> Result<Effect, Refusal> {
    let saved = || Some(Launch::read(home).ok()??.options.limits.grace);
    let grace = || request.grace.or_else(saved).unwrap_or_else(|| Limits::default().grace).0;
    let order = Order { request: Some(request.clone()), ..Order::new(home, folder, Errand::Stop) };
    let mut effect = Effect::NothingToStop;
    for _ in 0..ROUNDS {
        if let Some(holder) = home.watchdog() {
            see_through(home, holder, request, &grace, audience)?;
            effect = Effect::Stopped;
        }
        let served = if home.path().is_dir() {
            serve(&order, audience)
        } else {
            Err(Refusal::new(format!("the home {} was deleted", home.path().display()), ""))
        };
        match served {
            Ok(Report::Held(_)) => {}
            Ok(Report::Declined(_)) => return Ok(effect),
            Ok(Report::Ended(_))
                if Status::saved_phase(home)
                    .is_none_or(|it| !matches!(it, Phase::Ended { .. })) =>
            {
                return Ok(Effect::StoppedUnrecorded);
            }
            Ok(Report::Ended(_)) => return Ok(Effect::Stopped),
            Err(refusal) => {
                stop::stop(&mut tree, grace(), None, &mut Unwatched);
                audience.warn(&refusal.cause);
                return Ok(Effect::StoppedUnrecorded);
            }
        }
    }
    let next_step = "stop whatever runs `tribe resume` in a loop, then pause again";
    Err(Refusal::new("a new watchdog starts each time that one has stopped", next_step))
}

/// Returns once that watchdog no longer holds the home.
fn see_through(
    home: &Home,
    holder: Holder,
    request: &Request,
    grace: &dyn Fn() -> Duration,
    audience: &mut dyn Audience,
) -> Result<(), Refusal> {
    let watchdog = holder.pid.and_then(process::entry).map(|entry| entry.id);
    let mut ask = || match request.replace_unsynced(home) {
        Ok(()) => nudge(holder, Signal::Wake),
        Err(error) => {
            audience.warn(&format!("{error}; signalling the watchdog instead"));
            nudge(holder, Signal::Terminate);
        }
    };
    ask();
    crash_point::reach("asked");
    let begun = Instant::now();
    loop {
        match watchdog {
            Some(watchdog) => ExitWatch::pause_for(watchdog.pid, LOOK_INTERVAL),
            None => std::thread::sleep(LOOK_INTERVAL),
        }
        if home.watchdog() != Some(holder) {
            watchdog.map(|watchdog| ExitWatch::wait_until_gone(watchdog, EXIT_PATIENCE));
            return Ok(());
        }
        // Its work is safe on disk, so one that is stuck can be killed and the stop done here.
        let patience = match Status::saved_phase(home) {
            Some(Phase::Due(_) | Phase::Running | Phase::Waiting(_)) if watchdog.is_some() => {
                PATIENCE_TO_BEGIN
            }
            _ => grace().saturating_mul(3).saturating_add(PATIENCE_BEYOND_GRACE),
        };
        match watchdog {
            _ if begun.elapsed() < patience => {}
            Some(watchdog) if begun.elapsed() < patience.saturating_add(EXIT_PATIENCE) => {
                let _ = signal::send(watchdog, Signal::Kill);
            }
            _ => {
                let next_step = "look at it with `tribe ps`, on the machine where it runs";
                return Err(Refusal::new("the watchdog does not answer", next_step));
            }
        }
        if was_overlooked(home) {
            ask();
        }
    }
}

/// A `resume` that was just starting takes the request for a leftover, and removes it.
fn was_overlooked(home: &Home) -> bool {
    let is_asked = Request::read(home).ok().flatten().is_some_and(|request| !request.is_waiting());
    !is_asked
        && !matches!(Status::saved_phase(home), Some(Phase::Stopping { .. } | Phase::Ended { .. }))
}

/// One that is suspended, as by Ctrl-Z, has to run to hear it.
fn nudge(holder: Holder, signal: Signal) {
    for signal in [signal, Signal::Continue] {
        let _ = holder.pid.map(|pid| signal::send_to_pinned(pid, signal));
    }
}
