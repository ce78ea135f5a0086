//! Making known what the watchdog has decided or found: a new phase, a stall, a blind spot.

use std::time::Duration;

use super::act::notices;
use super::logs;
use super::run::Watchdog;
use super::runner_kind::RunnerKind;
use crate::campaign::budget;
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::events::{EventKind, PauseOrigin};
use crate::home::outcome::{CampaignOutcome, PauseReason};
use crate::home::pause_record::{Pause, Request};
use crate::home::status::Stall;
use crate::home::watchdog_state::Phase;

const UNCOUNTED_TIMEOUT: Duration = Duration::from_secs(600);

impl Watchdog<'_> {
    /// Saves a new phase, and announces it.
    pub(super) fn enter(&mut self) {
        match self.status.phase() {
            Phase::Waiting(wait) => {
                let until_ms = wait.until.millis();
                self.status
                    .save_and_announce(&EventKind::WaitUntil { cause: wait.cause, until_ms });
                if let Some(notice) = notices::long_wait(wait, Time::now()) {
                    self.status.post(notice);
                }
            }
            Phase::Stopping { reason, .. } => {
                // Nobody is there to finish these, as whoever asked or signalled would.
                if matches!(reason, PauseReason::Budget | PauseReason::Stalled) {
                    self.keep_a_standby();
                }
                self.status.save();
                if reason != PauseReason::PauseRequested {
                    let origin = PauseOrigin::Watchdog { when: "now", reason };
                    self.status.announce(&EventKind::PauseRequested(origin));
                }
                let signal = self.status.pause.as_ref().and_then(Pause::signal).cloned();
                self.status.announce(&EventKind::PauseFired { reason, signal });
                self.status.announce(&EventKind::RelaunchDisabled {});
            }
            Phase::Ended { outcome: CampaignOutcome::Done(_), .. } => {
                // The request lapses. A crash in between must not leave it for the next campaign.
                let saved = Request::read(&self.home).or_log("read the pause request").flatten();
                let has_fired = self.status.pause.take().is_some_and(|it| it.signal().is_some());
                self.status.memory.lapsed = saved.filter(|it| it.is_waiting() && !has_fired);
                self.disarm();
                self.status.save_at_exit();
            }
            Phase::Ended { .. } => self.status.save_at_exit(),
            Phase::Due(_) | Phase::Running | Phase::Sweeping(_) => self.status.save(),
        }
    }

    pub(super) fn report_stall(&mut self, ends_the_watch: bool) {
        let looping = self.status.stall.take().filter(|stall| stall.repeated.is_some());
        let silent = || logs::latest_output(&self.home, &self.meter_file, &self.tree);
        let stall = looping.unwrap_or_else(silent);
        self.status.stall = Some(stall.clone());
        if ends_the_watch || self.status.phase() != Phase::Running {
            self.status.memory.detail = stall.repeating();
        }
        let notice = notices::stall(&self.home, &stall, self.meter_file.life.silence);
        let Stall { log_path, last_mtime, repeated, card } = stall;
        let last_mtime_ms = last_mtime.map(Time::millis);
        self.status.save_and_announce(&EventKind::Stall {
            log_path,
            last_mtime_ms,
            repeated,
            card,
        });
        self.status.post(notice);
    }

    pub(super) fn warn_of_what_is_not_seen(&mut self) {
        if self.elapsed(Time::now()) >= UNCOUNTED_TIMEOUT {
            self.warn_of_uncounted_budgets();
        }
        if RunnerKind::of(&self.launch).hides_a_limit(&self.home, &self.meter_file)
            && self.time_left_for_until().is_none()
            && !std::mem::replace(&mut self.meter_file.life.is_limit_reported, true)
        {
            self.status.warn_and_post(notices::HIDDEN_LIMIT.to_owned());
        }
    }

    pub(super) fn warn_of_uncounted_budgets(&mut self) {
        let usage = self.meter_file.meter.totals();
        for option in budget::uncounted(&self.launch.options.limits, &usage) {
            let text = format!("the runner has so far reported nothing that {option} can count");
            self.status.warn_and_post(text);
        }
    }
}
