//! The ordered stop: writers finish, the runner is held, its children go, it goes, the rest is swept.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use platform::process::{ProcessInfo, ProcessState};
use platform::signal::{self, Signal};
use platform::{ExitWatch, Pid, process};

use super::Tree;
use super::freeze::Frozen;
use super::stage::{self, Remaining, StopStage, StopStep};
use crate::crash_point;
use crate::diagnostics::LogError;
use crate::home::pause_record::StopRecord;

const WRITER_TIMEOUT: Duration = Duration::from_secs(2);
/// Only a busy machine or a slow hook makes the rest of a write take long.
const HALFWAY_WRITER_TIMEOUT: Duration = Duration::from_secs(30);

/// The longest sleep between looks, which bounds how late a second Ctrl-C is noticed.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const BRIEF_PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    Killed(usize),
    ExecutorsStopped,
    RunnerStopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writers {
    All,
    /// Those that have made a part of their change, and would not take it back on a signal.
    Halfway,
}

/// The caller's part in a stop.
pub trait StopHooks {
    /// The members that should be let finish what they are writing. They are listed only if asked for.
    fn writers(&mut self, _members: &mut dyn FnMut() -> Vec<Pid>, _: Writers) -> Vec<Pid> {
        Vec::new()
    }

    /// The members are frozen, and some are about to be signalled. There are `entries` for them if
    /// the stop has had to read those.
    fn before_signals(&mut self, _members: &[Pid], _entries: Option<&[ProcessInfo]>) {}

    fn reached(&mut self, _: Milestone) {}

    /// Whether to skip what is left of the grace.
    fn is_hurried(&mut self) -> bool {
        false
    }

    /// A grace that was asked for after the stop began. It can only shorten the stop.
    fn later_grace(&mut self) -> Option<Duration> {
        None
    }
}

/// For a stop that nobody follows.
pub struct Unwatched;

impl StopHooks for Unwatched {}

#[derive(Clone, Debug)]
pub struct StopReport {
    pub record: StopRecord,
    /// None if the kernel says that the tree is empty. Otherwise why it may not be.
    pub failure: Option<String>,
}

/// `inner_runner` is the real runner, if the command is a wrapper around it. It and all between the
/// two are held along with the command.
pub fn stop(
    tree: &mut Tree,
    grace: Duration,
    inner_runner: Option<Pid>,
    hooks: &mut dyn StopHooks,
) -> StopReport {
    let mut stop = Stop {
        begun: Instant::now(),
        grace,
        held: HashSet::new(),
        terminated: HashSet::new(),
        killed: HashSet::new(),
        frozen: None,
        first_error: None,
        hooks,
        tree,
    };
    stop.run(inner_runner)
}

struct Stop<'a> {
    tree: &'a mut Tree,
    hooks: &'a mut dyn StopHooks,
    begun: Instant,
    grace: Duration,
    held: HashSet<Pid>,
    terminated: HashSet<Pid>,
    killed: HashSet<Pid>,
    /// A freeze that is kept for the next signals.
    frozen: Option<Frozen>,
    first_error: Option<io::Error>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum StopTarget {
    ForeignWatchdog(Pid),
    BelowTheRunner,
    /// The runner and all that it starts on its way out, until the kernel says empty.
    Everything,
}

impl Stop<'_> {
    fn run(&mut self, inner_runner: Option<Pid>) -> StopReport {
        self.tree.refresh();
        if !self.is_empty() {
            self.tree.alert_keeper();
            let outside = self.tree.step_outside();
            self.note(outside);
            self.tree.note_members();
            // Before the hold: if a shell's job loses its leader while a process in it is stopped,
            // the kernel sends SIGHUP.
            if let Some(watchdog) = self.tree.live_foreign_watchdog() {
                self.stage(StopTarget::ForeignWatchdog(watchdog.pid));
            }
            self.held = self.runner_and_wrappers(inner_runner);
            self.let_writers_finish();
            self.stage(StopTarget::BelowTheRunner);
        }
        crash_point::reach("executors stopped");
        self.hooks.reached(Milestone::ExecutorsStopped);

        self.held.clear();
        let is_empty = self.stage(StopTarget::Everything);
        crash_point::reach("runner stopped");
        self.hooks.reached(Milestone::RunnerStopped);

        let evidence = self.tree.evidence();
        if is_empty {
            self.tree.close();
            self.dismiss_keeper();
        }
        let record = StopRecord {
            evidence,
            terminated: self.terminated.len(),
            killed: self.killed.len(),
            duration_ms: u64::try_from(self.begun.elapsed().as_millis()).unwrap_or(u64::MAX),
        };
        StopReport { record, failure: (!is_empty).then(|| self.describe_survivors()) }
    }

    /// A keeper outlives an empty tree only if we descend from it, and then it would wait for us.
    fn dismiss_keeper(&self) {
        for keeper in self.tree.live_keepers().filter(|keeper| keeper.pid != Pid::current()) {
            if signal::send(keeper, Signal::Kill).or_log("end the keeper").is_some() {
                ExitWatch::wait_until_gone(keeper, stage::KILL_TIMEOUT);
            }
        }
    }

    fn runner_and_wrappers(&self, inner_runner: Option<Pid>) -> HashSet<Pid> {
        let Some(runner) = self.tree.live_root_process().map(|entry| entry.id.pid) else {
            return HashSet::new();
        };
        let lineage = Vec::from_iter(inner_runner.into_iter().flat_map(process::and_ancestors));
        let below = lineage.iter().position(|&pid| pid == runner).unwrap_or(0);
        lineage[..below].iter().copied().chain([runner]).collect()
    }

    /// All else is held meanwhile, so that the wait lets no new work begin.
    fn let_writers_finish(&mut self) {
        if !self.writers(Writers::All).is_empty() {
            self.hold_all_but(Writers::All, WRITER_TIMEOUT);
        }
        // Any writer can get halfway until it is frozen, so the signals use the freeze of this look.
        self.hold_all_but(Writers::Halfway, HALFWAY_WRITER_TIMEOUT);
    }

    /// Returns once those writers have finished. If there are none, the tree stays frozen.
    fn hold_all_but(&mut self, which: Writers, timeout: Duration) {
        let Some(mut frozen) = self.freeze() else { return };
        let mut writers = self.hooks.writers(&mut || frozen.members().to_vec(), which);
        if writers.is_empty() {
            self.frozen = Some(frozen);
            return;
        }
        frozen.hold_all_but(&writers);
        drop(frozen);
        let begun = Instant::now();
        while !writers.is_empty() && begun.elapsed() < timeout && !self.hooks.is_hurried() {
            // One that was being forked as its group was held is born stopped.
            let entries = writers.into_iter().filter_map(process::entry);
            for stopped in entries.filter(|entry| entry.state == ProcessState::Stopped) {
                self.note(signal::send(stopped.id, Signal::Continue));
            }
            std::thread::sleep(BRIEF_PAUSE);
            writers = self.writers(which);
        }
    }

    fn writers(&mut self, which: Writers) -> Vec<Pid> {
        let mut listed = Ok(());
        let mut members = || self.tree.members().map_err(|it| listed = Err(it)).unwrap_or_default();
        let writers = self.hooks.writers(&mut members, which);
        self.note(listed);
        writers
    }

    /// Whether its target has gone.
    fn stage(&mut self, target: StopTarget) -> bool {
        let mut stage = StopStage::Unsignalled;
        let mut awaited = Vec::new();
        loop {
            let remaining = self.remaining(target, stage, &mut awaited);
            self.grace = self.grace.min(self.hooks.later_grace().unwrap_or(Duration::MAX));
            let grace = if self.hooks.is_hurried() { Duration::ZERO } else { self.grace };
            let step;
            (stage, step) = stage::next(stage, remaining, grace, self.begun.elapsed());
            match step {
                StopStep::Terminate => awaited = self.signal_all(target, Signal::Terminate),
                StopStep::Await(left) => self.wait_up_to(awaited.last().copied(), left),
                StopStep::Kill => {
                    awaited = self.signal_all(target, Signal::Kill);
                    self.wait_up_to(awaited.last().copied(), LOOK_INTERVAL);
                }
                StopStep::Finished => return true,
                StopStep::OutlivedKill => return false,
            }
        }
    }

    fn remaining(
        &mut self,
        target: StopTarget,
        stage: StopStage,
        awaited: &mut Vec<Pid>,
    ) -> Remaining {
        // One that still lives settles the question, with no listing of the thousands that may not.
        let is_alive = |pid| process::entry(pid).is_some_and(|entry| entry.is_alive());
        if awaited.last().is_some_and(|&pid| is_alive(pid)) {
            return Remaining::Signalled;
        }
        if self.frozen.is_some() {
            // The runner is held under the same freeze that signals its children.
            return Remaining::Latecomers;
        }
        if (target, stage) == (StopTarget::Everything, StopStage::Unsignalled)
            && self.tree.live_root_process().is_some()
        {
            return Remaining::Latecomers;
        }
        let mut present: HashSet<_> = self.members().into_iter().collect();
        present.retain(|&pid| self.is_aimed_at(pid, target));
        awaited.retain(|pid| present.contains(pid));
        if !awaited.is_empty() {
            return Remaining::Signalled;
        }
        if !present.is_empty() {
            return Remaining::Latecomers;
        }
        if target != StopTarget::Everything {
            return Remaining::Nobody;
        }
        let mut keepers: Vec<_> = self.tree.live_keepers().collect();
        if self.tree.keeper_waits_on_us() {
            keepers.clear();
        }
        for &keeper in &keepers {
            // The proof is the keeper's exit, which it cannot make if someone has stopped it.
            self.note(signal::send(keeper, Signal::Continue));
            self.note(signal::send(keeper, Signal::Wake));
            ExitWatch::wait_until_gone(keeper, LOOK_INTERVAL);
        }
        if self.is_empty() {
            return Remaining::Nobody;
        }
        if keepers.is_empty() {
            std::thread::sleep(BRIEF_PAUSE);
        }
        Remaining::Latecomers
    }

    fn is_aimed_at(&self, pid: Pid, target: StopTarget) -> bool {
        match target {
            StopTarget::ForeignWatchdog(watchdog) => pid == watchdog,
            StopTarget::BelowTheRunner | StopTarget::Everything => !self.held.contains(&pid),
        }
    }

    /// Returns those that it was meant for.
    fn signal_all(&mut self, target: StopTarget, signal: Signal) -> Vec<Pid> {
        let Some(mut frozen) = self.freeze() else { return Vec::new() };
        self.tree.note_members();
        let (aimed, spared): (Vec<_>, Vec<_>) =
            frozen.members().iter().partition(|&&pid| self.is_aimed_at(pid, target));
        spared.into_iter().filter(|pid| self.held.contains(pid)).for_each(|pid| frozen.hold(pid));
        self.hooks.before_signals(frozen.members(), frozen.entries());

        let mut newly_killed = 0;
        for &pid in &aimed {
            let sent = frozen.signal(pid, signal);
            if self.note(sent).is_some() && signal == Signal::Kill {
                newly_killed += usize::from(self.killed.insert(pid));
            } else if signal == Signal::Terminate {
                self.terminated.insert(pid);
            }
        }
        if signal == Signal::Kill && target == StopTarget::Everything {
            // It reaches members that run as another user, where the kernel has it.
            self.tree.cgroup().and_then(|cgroup| cgroup.kill().or_log("kill the cgroup"));
        }
        crash_point::reach("signalled");
        drop(frozen);
        if newly_killed > 0 {
            self.hooks.reached(Milestone::Killed(newly_killed));
        }
        aimed
    }

    fn wait_up_to(&self, awaited: Option<Pid>, left: Duration) {
        match awaited {
            Some(pid) => ExitWatch::wait_up_to(pid, left.min(LOOK_INTERVAL)),
            None => std::thread::sleep(BRIEF_PAUSE),
        }
    }

    fn freeze(&mut self) -> Option<Frozen> {
        let frozen = self.frozen.take().map_or_else(|| Frozen::take(self.tree), Ok);
        if frozen.is_err() {
            std::thread::sleep(BRIEF_PAUSE);
        }
        self.note(frozen)
    }

    fn members(&mut self) -> Vec<Pid> {
        let members = self.tree.members();
        self.note(members).unwrap_or_default()
    }

    fn is_empty(&mut self) -> bool {
        let is_empty = self.tree.is_empty();
        self.note(is_empty).unwrap_or(false)
    }

    /// An error never ends a stop. The first is kept, to explain any survivors.
    fn note<T>(&mut self, result: io::Result<T>) -> Option<T> {
        let keep_first = |error: io::Error| {
            if self.first_error.is_none() {
                tracing::warn!(target: "diagnostics", "a stop goes on after an error: {error}");
                self.first_error = Some(error);
            }
        };
        result.map_err(keep_first).ok()
    }

    fn describe_survivors(&self) -> String {
        let survivors = self.tree.entries().or_log("list the survivors").unwrap_or_default();
        let named = survivors.iter().map(|it| format!("{} ({})", it.id.pid, it.name));
        let mut parts: Vec<_> = named.collect();
        if parts.is_empty() {
            parts.push("the kernel does not report the tree as empty".to_owned());
        }
        parts.extend(self.first_error.iter().map(ToString::to_string));
        parts.join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::home::Home;
    use crate::tree::TreeDir;
    use crate::tree::forker::{Forker, wait_until_stopped};

    struct RunnerIsHeld(Pid);

    impl StopHooks for RunnerIsHeld {
        fn reached(&mut self, milestone: Milestone) {
            if milestone == Milestone::ExecutorsStopped {
                wait_until_stopped(self.0);
            }
        }
    }

    #[test]
    fn a_runner_with_no_children_cannot_start_one_before_its_own_sigterm() {
        let (folder, runner) = (tempfile::tempdir().unwrap(), Forker::start());
        let dir = TreeDir::of_campaign(&Home::at(folder.path()));
        let mut tree = Tree::adopt(&dir, Some(runner.id), None);
        let report =
            stop(&mut tree, Duration::from_secs(60), None, &mut RunnerIsHeld(runner.id.pid));
        assert_eq!((report.record.terminated, report.failure), (1, None));
    }
}
