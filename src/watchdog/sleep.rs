//! Sleeping between looks, until something may have changed.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};
use platform::signal_queue::WakeHandle;
use platform::{ExitWatch, Pid, ready};

use super::decide::launch_time;
use super::foreign;
use super::logs;
use super::run::Watchdog;
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::pause_record::Evidence;
use crate::home::watchdog_state::Phase;

/// While there is something to miss that no event announces.
const CLOSE_WATCH: Duration = Duration::from_secs(1);
/// The watchdog notes the members of an attached tree as often as a keeper would.
const SCAN_WATCH: Duration = Duration::from_millis(250);
/// It leaves a stop time to begin within a second of the message that spent a budget.
const BUDGET_WATCH: Duration = Duration::from_millis(500);
/// Nothing announces the result of an agent that then fails to exit.
const LINGER_WATCH: Duration = Duration::from_secs(2);
/// Until a command's output turns out to be an agent's, and only for as long as it has been silent.
const STREAM_WATCH: Duration = Duration::from_secs(5);
const LOOKS_PER_STALL: u32 = 4;

impl Watchdog<'_> {
    pub(super) fn sleep_until_event(&mut self, stop_file_watcher: &mut Option<RecommendedWatcher>) {
        // It costs a thread, so it is had only during a wait.
        if !matches!(self.status.phase(), Phase::Waiting(_)) {
            *stop_file_watcher = None;
        } else if stop_file_watcher.is_none() {
            let watcher = watch_for_stop_file(&self.home, self.signals.signal_queue.wake_handle());
            *stop_file_watcher = watcher.or_log("watch for the STOP file");
            if stop_file_watcher.is_some() {
                // What happened before it began has yet to be looked for.
                return;
            }
        }
        let keepers_exit = self.tree.watch_keeper();
        let next_look = self.stand_in_for_keeper();
        let is_running = self.status.phase() == Phase::Running;
        let living = || foreign::live_main_process(&self.tree).filter(|_| is_running);
        let exit = living().and_then(|id| ExitWatch::new(id.pid));
        if is_running && living().is_none() {
            return;
        }
        let exits = || exit.iter().chain(&keepers_exit).map(AsFd::as_fd);
        let sources = || exits().chain([self.signals.signal_queue.as_fd()]);
        let longest = self.longest_sleep(exit.is_some()).min(next_look);
        if longest >= CLOSE_WATCH {
            platform::memory::shed();
        }
        let output = logs::own_output(&self.home, &self.meter_file);
        let Some(output) = output.filter(|_| is_running && self.owners_command().is_some()) else {
            return ready::wait(sources(), longest);
        };
        // A look is needed only once there is more to read.
        let begun = Instant::now();
        while let Some(left) = longest.checked_sub(begun.elapsed()) {
            let silence = self.meter_file.life.silence + begun.elapsed();
            ready::wait(sources(), left.min(silence.max(STREAM_WATCH)));
            let has_event = sources().any(|it| ready::is_readable_within(it, Duration::ZERO));
            if has_event || output.path().metadata().is_ok_and(|it| it.len() != output.offset()) {
                return;
            }
        }
    }

    fn hears_an_agent(&self) -> bool {
        let log = logs::own_output(&self.home, &self.meter_file);
        log.is_some_and(|it| it.session_id().is_some() || it.turn_ended())
    }

    fn longest_sleep(&self, hears_of_exit: bool) -> Duration {
        let limits = &self.launch.options.limits;
        let max_time = limits.max_time.filter(|_| self.status.memory.standing.put_off.is_none());
        let time_left = max_time.map(|cap| cap.0.saturating_sub(self.meter_file.elapsed));
        let time_left = time_left.into_iter().chain(limits.stop().map(|at| at.since(Time::now())));
        let counts_output =
            limits.max_cost.is_some() || limits.max_tokens.is_some() || limits.max_quota.is_some();
        let is_unkept = self.tree.live_keeper().is_none();
        let due = match self.status.phase() {
            Phase::Waiting(wait) => launch_time(wait, limits, self.place()).since(Time::now()),
            _ if self.tree.is_attached() && self.tree.evidence() == Evidence::Scan => SCAN_WATCH,
            _ if counts_output => BUDGET_WATCH.min(limits.stall_after.0 / LOOKS_PER_STALL),
            _ if self.is_armed() || is_unkept || !hears_of_exit => {
                CLOSE_WATCH.min(limits.stall_after.0 / LOOKS_PER_STALL)
            }
            _ if self.hears_an_agent() && self.owners_command().is_some() => {
                LINGER_WATCH.min(limits.stall_after.0 / LOOKS_PER_STALL)
            }
            _ => limits.stall_after.0 / LOOKS_PER_STALL,
        };
        let for_the_disks =
            self.disk_watch.time_to_next_look.filter(|_| self.status.phase() == Phase::Running);
        let due = due.min(for_the_disks.unwrap_or(Duration::MAX));
        let due = due.min(self.time_left_for_until().unwrap_or(Duration::MAX));
        // Nobody may signal a container's first process, so nothing wakes it.
        let due = if Pid::current().is_init() { due.min(CLOSE_WATCH) } else { due };
        time_left.fold(due.min(limits.poll.0), Duration::min)
    }
}

fn watch_for_stop_file(home: &Home, wake_handle: WakeHandle) -> notify::Result<RecommendedWatcher> {
    let on_event = move |event: notify::Result<Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            wake_handle.ring();
        }
    };
    let mut watcher = notify::recommended_watcher(on_event)?;
    watcher.watch(home.path(), RecursiveMode::NonRecursive)?;
    Ok(watcher)
}
