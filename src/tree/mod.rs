//! A contained process tree: starting one, finding its members, stopping it, and proving it empty.

pub mod attach;
pub mod ceilings;
mod clues;
mod contain;
mod dir;
mod find;
pub mod foreign;
#[cfg(test)]
mod forker;
mod freeze;
mod journal;
pub mod keeper;
mod launch;
mod log_cap;
mod member_scan;
pub mod own_scope;
mod scan;
mod stage;
pub mod stop;
mod strangers;
pub mod unstarted;

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use platform::cgroup::Cgroup;
use platform::process::{self, ProcessInfo};
use platform::reap::Exit;
use platform::{ExitWatch, Identity, Pid};

use crate::config::ceilings::Ceiling;
use crate::diagnostics::LogError;
use crate::home::breaches::Breach;
use crate::home::pause_record::Evidence;
use crate::home::resources::TreeUsage;
use crate::ids::CardId;
pub use dir::TreeDir;
pub use find::Elsewhere;
use journal::{JournalHeader, JournalRecord, Line};
pub use launch::{LentTerminal, Spec, launch, probe};
pub use log_cap::CappedLog;
use member_scan::MemberScan;

#[derive(Clone, Debug)]
pub struct Tree {
    dir: TreeDir,
    record: JournalRecord,
}

impl Tree {
    /// Takes up processes that tribe did not start. `watchdog` goes first in a stop.
    fn adopt(dir: &TreeDir, runner: Option<Identity>, watchdog: Option<Identity>) -> Self {
        let header =
            JournalHeader { foreign: true, ..JournalHeader::new(dir, None, Evidence::Scan) };
        let known = runner.into_iter().chain(watchdog).collect();
        let record = JournalRecord {
            header: Some(header),
            runner,
            watchdog,
            known,
            ..JournalRecord::default()
        };
        Self { dir: dir.clone(), record }
    }

    /// Reads what the keeper has written since.
    pub fn refresh(&mut self) {
        let latest = journal::read(&self.dir);
        if latest.header.is_some() && latest.header == self.record.header {
            self.record = JournalRecord { last_scan: self.record.last_scan.take(), ..latest };
        }
    }

    /// The number of the launch that made it, if tribe did.
    pub fn attempt(&self) -> Option<u32> {
        self.record.header.as_ref()?.attempt
    }

    pub fn is_foreign(&self) -> bool {
        self.record.is_foreign()
    }

    pub fn is_attached(&self) -> bool {
        self.record.is_attached()
    }

    /// The command's own process, live or not.
    pub fn root_process(&self) -> Option<Identity> {
        self.record.runner
    }

    pub fn live_root_process(&self) -> Option<ProcessInfo> {
        process::alive(self.record.runner?)
    }

    /// The keeper or, once it has died, its backup.
    pub fn live_keeper(&self) -> Option<Identity> {
        self.live_keepers().next()
    }

    /// The keeper, and then its backup if it has one.
    pub fn live_keepers(&self) -> impl Iterator<Item = Identity> {
        let keepers = self.record.header.iter().flat_map(JournalHeader::keepers);
        keepers.filter(|&keeper| process::alive(keeper).is_some())
    }

    /// For whoever would take over its work. None if it has died already.
    pub fn watch_keeper(&self) -> Option<ExitWatch> {
        ExitWatch::new(self.live_keeper()?.pid)
    }

    /// Another program's watchdog, which would relaunch the runner.
    pub fn live_foreign_watchdog(&self) -> Option<Identity> {
        self.record.watchdog.filter(|&watchdog| process::alive(watchdog).is_some())
    }

    /// How the command ended, once it has gone. None if the keeper did not write that down in time.
    pub fn await_runner_exit(&mut self, timeout: Duration) -> Option<Exit> {
        let begun = Instant::now();
        loop {
            // The keeper writes the exit status down before it goes, so it is looked for first.
            let keeper = self.live_keeper().filter(|_| begun.elapsed() < timeout);
            self.refresh();
            match (self.record.exit, keeper) {
                (None, Some(keeper)) => ExitWatch::wait_up_to(keeper.pid, Duration::from_millis(1)),
                (exit, _) => return exit,
            }
        }
    }

    /// How the orphans that the keeper collected ended. Only an attempt's keeper records them.
    pub fn reaped(&self) -> &[(Pid, Exit)] {
        &self.record.reaped
    }

    pub fn breaches(&self) -> &[Breach] {
        &self.record.breaches
    }

    /// The ceiling at which the command was killed, or that made it fail by killing a child of its.
    pub fn ended_by_ceiling(&self) -> Option<Ceiling> {
        let last = self.record.breaches.last()?;
        // With no keeper, nobody has seen the exit.
        let was_killed_unseen = last.ended_command && self.record.exit.is_none();
        (self.record.is_ended_by_ceiling || was_killed_unseen).then_some(last.ceiling)
    }

    /// What a campaign's keeper wrote down as it left.
    pub fn final_usage(&self) -> Option<TreeUsage> {
        self.record.usage
    }

    pub fn evidence(&self) -> Evidence {
        match self.record.header.as_ref().map(|header| header.evidence) {
            Some(Evidence::Cgroup) => Evidence::Cgroup,
            Some(Evidence::Subreaper) if self.live_keeper().is_some() || self.was_emptied() => {
                Evidence::Subreaper
            }
            Some(Evidence::Subreaper | Evidence::Scan) | None => Evidence::Scan,
        }
    }

    /// The live members. Neither the keeper nor this process is one.
    pub fn members(&self) -> io::Result<Vec<Pid>> {
        let Some(cgroup) = self.cgroup() else {
            return Ok(self.entries()?.iter().map(|entry| entry.id.pid).collect());
        };
        let (mut members, us) = (cgroup.members()?, Pid::current());
        members.retain(|&pid| pid != us);
        Ok(members)
    }

    /// The live members in full, parents first. It includes any that have left the cgroup.
    pub fn entries(&self) -> io::Result<Vec<ProcessInfo>> {
        if self.record.emptied && self.evidence() != Evidence::Scan && self.live_keeper().is_none()
        {
            return Ok(Vec::new());
        }
        let mut scan = MemberScan::new(self.criteria()?);
        scan.pass(|_| {})?;
        Ok(scan.into_members())
    }

    /// The keeper's children, and those of the cgroup's members that `is_wanted`, each with its
    /// ancestors in the tree. Where there is no such list it is all of [`Self::entries`], for which
    /// every process on the machine is read.
    pub fn entries_among(&self, is_wanted: impl Fn(Pid) -> bool) -> io::Result<Vec<ProcessInfo>> {
        let keeper = self.cgroup().and_then(|_| self.live_keeper());
        let Some(children) = keeper.and_then(|keeper| process::children(keeper.pid)) else {
            return self.entries();
        };
        let criteria = self.criteria()?;
        let wanted = Vec::from_iter(criteria.in_cgroup.iter().copied().filter(|&it| is_wanted(it)));
        Ok(MemberScan::new(criteria).among(children.into_iter().chain(wanted)))
    }

    /// Asks the kernel. A process that forks and exits faster than it can be listed still counts.
    pub fn is_empty(&self) -> io::Result<bool> {
        // With no free descriptor every process would read as gone.
        process::entry(Pid::current()).ok_or_else(|| io::Error::other("cannot read processes"))?;
        if self.cgroup().is_some_and(|cgroup| cgroup.is_populated().unwrap_or(true)) {
            return Ok(false);
        }
        match self.live_keeper() {
            Some(_) if !self.keeper_waits_on_us() => Ok(false),
            // No keeper vouches for a process that has left the cgroup.
            _ if self.is_attached() => self.scan_finds_nobody(),
            _ if self.evidence() != Evidence::Scan && self.live_keeper().is_none() => Ok(true),
            _ => self.scan_finds_nobody(),
        }
    }

    /// Whether this process runs inside the tree.
    pub fn contains_us(&self) -> bool {
        if self.evidence() != Evidence::Scan && self.live_keeper().is_some() {
            return self.keeper_waits_on_us();
        }
        self.criteria().is_ok_and(|criteria| MemberScan::new(criteria).includes_us())
    }

    /// The processor time that the members have used, as far as it can still be read, without what
    /// tribe's own processes have spent on watching them, and the processes that were read for it.
    pub fn cpu_and_members(&self) -> (Duration, Vec<ProcessInfo>) {
        let (all, entries) = match self.cgroup().and_then(|cgroup| cgroup.cpu()) {
            Some(all) => {
                let members = self.members().or_log("list a tree").unwrap_or_default();
                (all, members.into_iter().filter_map(process::entry).collect())
            }
            None => {
                let mut entries = self.entries().or_log("list a tree").unwrap_or_default();
                entries.extend(self.live_keeper().and_then(process::alive));
                (entries.iter().map(|entry| entry.cpu).sum(), entries)
            }
        };
        let our_name = process::entry(Pid::current()).map(|entry| entry.name);
        let ours = entries.iter().filter(|it| it.is_tribe(our_name.as_deref()));
        // A keeper collects the members, and the built-in runner only its own gits and keepers.
        let spent = |entry: &ProcessInfo| match self.root_process() {
            Some(runner) if runner == entry.id => entry.cpu,
            _ => entry.cpu.saturating_sub(entry.children_cpu),
        };
        (all.saturating_sub(ours.map(spent).sum()), entries)
    }

    /// The cards that have a command, or what one left, in this campaign's tree.
    pub fn cards_at_work(&self) -> BTreeSet<CardId> {
        self.dir.open_attempts().iter().filter_map(TreeDir::card).collect()
    }

    /// Steps out of the cgroup, if this process was started inside it, so as not to be frozen.
    pub fn step_outside(&self) -> io::Result<()> {
        match self.cgroup() {
            Some(cgroup) if cgroup.members()?.contains(&Pid::current()) => cgroup.leave(),
            Some(_) | None => Ok(()),
        }
    }

    /// Records that the tree is empty, and with it the trees of its attempts. The keeper does this
    /// as it exits, and a stop does it in case the keeper could not.
    fn close(&mut self) {
        self.cgroup().and_then(|cgroup| cgroup.remove().or_log("remove an empty cgroup"));
        for dir in self.dir.open_attempts() {
            match find::read_if_here(&dir) {
                Some(record) => Self { dir, record }.close(),
                None => dir.unlist(),
            }
        }
        if !self.was_emptied() && self.dir.journal().exists() {
            let evidence = self.evidence();
            journal::append(&self.dir, &Line::Emptied(evidence));
        }
        self.dir.unlist();
        self.refresh();
    }

    fn cgroup(&self) -> Option<Cgroup> {
        let header = self.record.header.as_ref()?;
        let path = header.cgroup.clone().filter(|path| dir::is_cgroup_of(&header.mark, path))?;
        Some(Cgroup::at(path))
    }

    fn was_emptied(&self) -> bool {
        self.record.emptied || journal::read(&self.dir).emptied
    }

    /// A keeper cannot exit while we are the keeper, or one of its descendants.
    fn keeper_waits_on_us(&self) -> bool {
        let keepers: Vec<_> = self.live_keepers().map(|keeper| keeper.pid).collect();
        !keepers.is_empty()
            && process::and_ancestors(Pid::current()).any(|pid| keepers.contains(&pid))
    }
}
