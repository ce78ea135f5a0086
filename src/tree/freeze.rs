//! Holding a tree still, so that a list of its members stays true while they are signalled.

use std::collections::{HashMap, HashSet};
use std::io;
use std::time::{Duration, Instant};

use platform::cgroup::Cgroup;
use platform::process::{self, ProcessInfo, ProcessState};
use platform::signal::{self, Signal};
use platform::{Identity, Pid};

use super::member_scan::{MemberScan, SETTLING_LIMIT};
use super::{Tree, scan};
use crate::diagnostics::LogError;

/// A parent whose child was stopped within `vfork` never stops itself.
const STILLNESS_TIMEOUT: Duration = Duration::from_millis(500);

impl Tree {
    /// The first step of a stop, for a caller that cannot wait for the rest: it leaves every member
    /// stopped, except those that `spared` picks from the frozen tree. A stop must follow, and the
    /// keeper makes one if the tree's owner dies first.
    pub fn hold_all_but(&self, spared: impl FnOnce(&[Pid]) -> Vec<Pid>) -> io::Result<()> {
        self.alert_keeper();
        self.step_outside()?;
        let mut frozen = Frozen::take(self)?;
        let spared = spared(frozen.members());
        frozen.hold_all_but(&spared);
        Ok(())
    }

    /// From here on the keeper finishes the stop if we die, so nothing stays frozen or held.
    pub(super) fn alert_keeper(&self) {
        for keeper in self.live_keepers() {
            // A keeper that cannot be signalled is no reason to leave the tree running.
            signal::send(keeper, Signal::Wake).or_log("alert the keeper");
        }
    }
}

#[derive(Clone, Copy)]
enum Recipient {
    Group(Pid),
    Member(Identity),
}

impl Recipient {
    fn stop(self) -> io::Result<()> {
        match self {
            Self::Group(group) => signal::send_to_group(group, Signal::Stop),
            Self::Member(member) => signal::send(member, Signal::Stop),
        }
    }
}

/// Dropping it lets the members run again, except those that were told to stay.
pub struct Frozen {
    /// Parents first, where that is known.
    members: Vec<Pid>,
    /// The same in full, if it took a scan to find them.
    entries: Option<Vec<ProcessInfo>>,
    freezer: Option<Cgroup>,
    /// An attached process. If it were stopped, its shell would take the terminal from it, and
    /// tmux would let it run again, so it is held by the freezer where there is one.
    attached: Option<Pid>,
    staying: HashSet<Pid>,
    /// Those that were sent SIGSTOP in place of a freezer, and have not been killed.
    stopped: HashMap<Pid, Identity>,
}

impl Frozen {
    /// Uses the cgroup's freezer while the cgroup has members, and otherwise SIGSTOP.
    pub fn take(tree: &Tree) -> io::Result<Self> {
        let mut frozen = Self {
            members: Vec::new(),
            entries: None,
            freezer: tree.cgroup().filter(|cgroup| cgroup.is_populated().unwrap_or(true)),
            attached: tree.live_root_process().filter(|_| tree.is_attached()).map(|it| it.id.pid),
            staying: HashSet::new(),
            stopped: HashMap::new(),
        };
        match &frozen.freezer {
            Some(cgroup) => {
                // Members can be listed and signalled all the same.
                cgroup.freeze().or_log("freeze the cgroup");
                frozen.members = tree.members()?;
            }
            None => {
                let scan = MemberScan::new(tree.criteria()?);
                let leader = scan::session_leader(&tree.record).map(|leader| leader.pid);
                let begun = Instant::now();
                frozen.stop_each(scan, leader, Recipient::stop, || begun.elapsed())?;
            }
        }
        crate::crash_point::reach("frozen");
        Ok(frozen)
    }

    fn stop_each(
        &mut self,
        mut scan: MemberScan,
        leader: Option<Pid>,
        mut stop: impl FnMut(Recipient) -> io::Result<()>,
        mut elapsed: impl FnMut() -> Duration,
    ) -> io::Result<()> {
        let mut groups = HashSet::new();
        loop {
            let has_changed = scan.pass(|member| {
                self.members.push(member.id.pid);
                self.stopped.insert(member.id.pid, member.id);
                // No stranger can be in the runner's group, and the kernel stops a group at once.
                let group = member.group.filter(|_| member.group == leader);
                let whole_group = group.is_some_and(|group| {
                    groups.contains(&group) || stop(Recipient::Group(group)).is_ok()
                });
                match group {
                    Some(group) if whole_group => drop(groups.insert(group)),
                    _ => drop(stop(Recipient::Member(member.id)).or_log("hold a member")),
                }
            })?;
            if !has_changed || elapsed() > SETTLING_LIMIT + per_member(self.members.len()) {
                break;
            }
        }
        let entries = self.entries.insert(scan.into_members());
        self.members = entries.iter().map(|entry| entry.id.pid).collect();
        Ok(())
    }

    pub fn members(&self) -> &[Pid] {
        &self.members
    }

    /// SIGSTOP takes effect only once a process has finished the write that it is in.
    pub fn await_stillness(&self) {
        let begun = Instant::now();
        for &member in self.stopped.values() {
            while begun.elapsed() < STILLNESS_TIMEOUT
                && process::alive(member).is_some_and(|it| it.state != ProcessState::Stopped)
            {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    pub fn entries(&self) -> Option<&[ProcessInfo]> {
        self.entries.as_deref()
    }

    /// Keeps it stopped after the thaw.
    pub fn hold(&mut self, pid: Pid) {
        if let Some(cgroup) = &self.freezer
            && (self.attached != Some(pid) || cgroup.hold(pid).or_log("freeze a member").is_none())
        {
            signal::send_to_pinned(pid, Signal::Stop).or_log("hold a member");
        }
        self.staying.insert(pid);
    }

    pub fn hold_all_but(&mut self, spared: &[Pid]) {
        for pid in self.members.clone() {
            if !spared.contains(&pid) {
                self.hold(pid);
            }
        }
    }

    /// It receives the signal at the thaw, even if it was stopped before the freeze.
    pub fn signal(&mut self, pid: Pid, signal: Signal) -> io::Result<()> {
        if let Some(cgroup) = &self.freezer {
            if self.attached == Some(pid) {
                cgroup.move_in(pid).or_log("let a member run");
            }
            signal::send_to_pinned(pid, signal)?;
            if signal != Signal::Kill {
                signal::send_to_pinned(pid, Signal::Continue)?;
            }
        } else if let Some(&member) = self.stopped.get(&pid) {
            signal::send_to_stopped(member, signal)?;
            if signal == Signal::Kill {
                self.stopped.remove(&pid);
            }
        }
        Ok(())
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        // Children first: a parent that woke earlier could reap one, and free its id for a stranger.
        let leaving = self.members.iter().rev().filter(|pid| !self.staying.contains(pid));
        for &member in leaving.filter_map(|pid| self.stopped.get(pid)) {
            // One that may not be signalled was not stopped either.
            signal::send_to_stopped(member, Signal::Continue).or_log("let a member run");
        }
        if let Some(cgroup) = &self.freezer {
            cgroup.thaw().or_log("thaw the cgroup");
        }
    }
}

fn per_member(count: usize) -> Duration {
    Duration::from_micros(100).saturating_mul(u32::try_from(count).unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::home::Home;
    use crate::tree::TreeDir;
    use crate::tree::forker::{Forker, wait_until_stopped};

    /// The forker forks at the worst moment: once it has been listed, and just before its SIGSTOP.
    /// The first pass ends at `first_pass`, and there is no time after the second. Returns the child.
    fn freeze(forker: &mut Forker, leader: Option<Pid>, first_pass: Duration) -> (Frozen, Pid) {
        let (mut frozen, scan, mut child) = (nobody(), forker.scan(), None);
        let stop = |recipient: Recipient| {
            child.get_or_insert_with(|| forker.fork());
            recipient.stop()
        };
        let mut readings = [first_pass].into_iter();
        frozen.stop_each(scan, leader, stop, || readings.next().unwrap_or(Duration::MAX)).unwrap();
        (frozen, child.unwrap())
    }

    fn nobody() -> Frozen {
        let (members, staying, stopped) = Default::default();
        Frozen { members, entries: None, freezer: None, attached: None, staying, stopped }
    }

    #[test]
    fn a_child_that_is_forked_while_the_table_is_read_is_held_by_the_next_pass() {
        let mut forker = Forker::start();
        let (frozen, child) = freeze(&mut forker, None, Duration::ZERO);
        assert_eq!(frozen.members(), [forker.id.pid, child]);
        assert_eq!(frozen.entries().map(<[_]>::len), Some(2));
        wait_until_stopped(child);
    }

    #[test]
    fn a_hold_outlasts_its_freeze_for_all_but_the_spared() {
        let (folder, mut forker) = (tempfile::tempdir().unwrap(), Forker::start());
        let (child, parent) = (forker.fork(), forker.id);
        let tree = Tree::adopt(&TreeDir::of_campaign(&Home::at(folder.path())), Some(parent), None);
        tree.hold_all_but(|_| vec![parent.pid]).unwrap();
        forker.fork();
        wait_until_stopped(child);
    }

    #[test]
    fn a_member_that_does_not_stop_is_waited_for_and_not_for_ever() {
        let (forker, mut frozen) = (Forker::start(), nobody());
        frozen.stopped.insert(forker.id.pid, forker.id);
        let begun = Instant::now();
        frozen.await_stillness();
        assert!(begun.elapsed() >= STILLNESS_TIMEOUT);
    }

    #[test]
    fn each_member_adds_to_the_time_in_which_the_table_may_settle() {
        let mut forker = Forker::start();
        let (frozen, child) = freeze(&mut forker, None, SETTLING_LIMIT + Duration::from_micros(1));
        assert_eq!(frozen.members(), [forker.id.pid, child]);
    }

    #[test]
    fn nobody_forks_out_of_the_runners_group_even_with_no_time_for_another_pass() {
        let mut forker = Forker::start();
        let leader = forker.id.pid;
        let (frozen, child) = freeze(&mut forker, Some(leader), Duration::MAX);
        assert_eq!(frozen.members(), [leader]);
        wait_until_stopped(child);
    }

    /// macOS refuses if a single member of the group runs as another user.
    #[test]
    fn a_member_is_held_singly_if_the_signal_to_its_group_is_refused() {
        let (forker, mut frozen) = (Forker::start(), nobody());
        let stop = |recipient| match recipient {
            Recipient::Group(_) => Err(io::ErrorKind::PermissionDenied.into()),
            Recipient::Member(_) => recipient.stop(),
        };
        frozen.stop_each(forker.scan(), Some(forker.id.pid), stop, || Duration::MAX).unwrap();
        wait_until_stopped(forker.id.pid);
    }
}
