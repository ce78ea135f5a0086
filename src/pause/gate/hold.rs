//! Waiting at the gate.
//!
//! The wait is a process of its own, `tribe __gate HOME hold ID`, so that the watchdog and the owner
//! can tell a git that is held from one that is working by the process table alone.

use std::io;
use std::process::Command;
use std::time::Duration;

use platform::{Pid, process};

use super::SUBCOMMAND;
use crate::clock::Time;
use crate::home::Home;
use crate::home::pause_record::Request;
use crate::pause::baseline::Baseline;
use crate::pause::notes::{Note, Notebook};

pub const WORD: &str = "hold";

const WITHOUT_A_WATCHDOG: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

pub fn is_holding(pid: Pid) -> bool {
    matches!(&process::arguments(pid)[..], [_, gate, _, word, _] if gate == SUBCOMMAND && word == WORD)
}

/// The baseline by which the gate decides. `pause now` overwrites a waiting request, but does not
/// open a gate that has closed.
pub fn in_force(home: &Home) -> Option<Baseline> {
    match Request::read(home).ok()?? {
        request if request.is_waiting() => Baseline::of(home, &request).ok()?,
        _ => Baseline::all(home).pop().filter(|baseline| {
            Notebook::of(home, baseline).read().is_ok_and(|notes| notes.signal.is_some())
        }),
    }
}

pub fn id(baseline: &Baseline) -> String {
    baseline.request.requested_at.to_string()
}

/// True if the gate opened, and false if the stop has reached the waiting process.
pub fn wait(home: &Home, baseline: &Baseline) -> io::Result<bool> {
    let mut holder = Command::new(std::env::current_exe()?);
    holder.arg(SUBCOMMAND).arg(home.path()).args([WORD, &id(baseline)]);
    Ok(holder.status()?.success())
}

/// The body of the waiting process.
pub fn hold(home: &Home, held_for: &str) {
    let mut last_seen = Time::now();
    while let Some(baseline) = in_force(home).filter(|baseline| id(baseline) == held_for) {
        if home.watchdog().is_some() {
            last_seen = Time::now();
        } else if Time::now().since(last_seen) >= WITHOUT_A_WATCHDOG {
            return Notebook::of(home, &baseline).add(Note::Abandoned);
        }
        std::thread::sleep(POLL);
    }
}
