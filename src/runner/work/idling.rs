//! Claude Code waits for its own background tasks without exiting, and then takes another turn.
//! That is a wait like any other: no stall, and not taken from the deadline.

use std::time::{Duration, Instant};

use crate::runner::shift::{Shift, Waiting};

pub struct Idling<'a> {
    shift: &'a Shift,
    stretch: Option<(Instant, Waiting<'a>)>,
    earlier: Duration,
    idle_since: Option<Instant>,
}

impl<'a> Idling<'a> {
    pub fn new(shift: &'a Shift) -> Self {
        Self { shift, stretch: None, earlier: Duration::ZERO, idle_since: None }
    }

    /// Returns whether the agent has gone idle since the last look, perhaps after a short turn.
    pub fn note(&mut self, idle_since: Option<Instant>) -> bool {
        if idle_since.is_some() {
            self.stretch.get_or_insert_with(|| (Instant::now(), self.shift.begin_waiting()));
        } else if let Some((begun, _)) = self.stretch.take() {
            self.earlier += begun.elapsed();
        }
        std::mem::replace(&mut self.idle_since, idle_since) != idle_since && idle_since.is_some()
    }

    pub fn is_stale(&self) -> bool {
        let stale_wait = self.shift.options.limits.stale_wait.0;
        self.idle_since.is_some_and(|since| since.elapsed() >= stale_wait)
    }

    /// No attempt is counted when the agent wakes itself, so the cap is what ends that loop.
    pub fn excused(&self) -> Duration {
        let limits = &self.shift.options.limits;
        let waited =
            self.stretch.iter().fold(self.earlier, |sum, (begun, _)| sum + begun.elapsed());
        waited.min(limits.stale_wait.0.saturating_mul(limits.max_attempts.get()))
    }
}
