//! The keeper: the parent of a tree, and the adopter of its orphans.
//!
//! It does so little that it outlives a crash of the watchdog, and with it survive the runner's exit
//! status and the subreaper's proof: it exits only when the kernel says that it has no child.
//!
//! Where that proof is all that a campaign has, the keeper's own parent is a backup, which is a
//! subreaper too. Whichever of them dies, the other has every member below it. An attempt's keeper
//! needs none, since its orphans would go to the campaign's.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::time::Duration;

use platform::fork::{self, Side};
use platform::process::{self, ProcessInfo, ProcessState};
use platform::reap::{self, Reaped};
use platform::signal::{self, Signal};
use platform::signal_queue::{ReceivedSignal, SignalQueue};
use platform::{ForkWatch, Identity, Lock, Pid, ready, terminal, usage};

use super::ceilings::CeilingWatch;
use super::journal::{self, Line};
use super::stop::{self, Unwatched};
use super::{Spec, Tree, contain, find};
use crate::diagnostics::{self, LogError, LogRole};
use crate::home::pause_record::Evidence;
use crate::home::resources::TreeUsage;
use crate::refusal::{OrRefuse, Refusal};
use crate::{crash_point, handshake};

pub const SUBCOMMAND: &str = "__keeper";
/// What `ps` shows for the backup, so that a kill by name does not take both.
const BACKUP_LABEL: &str = "__backup";

const OWNER_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const SCAN_INTERVAL: Duration = Duration::from_millis(250);
/// A build forks thousands of times a second, and each scan reads the whole process table.
const SCAN_SPACING: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_secs(86_400);
/// Keeps the journal small under a process that forks without end.
const ORPHANS_TO_RECORD: usize = 2000;
const RETRY: &str = "try again; `tribe ps` shows what is running";

/// The whole life of `tribe __keeper`.
pub fn main() {
    crash_point::set_role("keeper");
    let started = handshake::accept().and_then(|(spec, owner): (Spec, _)| {
        diagnostics::init(spec.dir.home(), LogRole::Keeper);
        let mut keeper = Keeper::new(spec, owner)?;
        let role = keeper.start()?;
        Ok((keeper, role))
    });
    match started {
        Ok((keeper, KeeperRole::Keeper)) => {
            handshake::reply(Ok(()));
            keeper.keep();
        }
        Ok((keeper, KeeperRole::BackupOf(child))) => keeper.back_up(child),
        Err(refusal) => handshake::reply(Err::<(), _>(&refusal)),
    }
}

/// Which of the two this process turned out to be.
enum KeeperRole {
    Keeper,
    BackupOf(Pid),
}

struct Keeper {
    spec: Spec,
    tree: Tree,
    signal_queue: SignalQueue,
    owner: Identity,
    /// The command, until it has been collected.
    runner: Option<Pid>,
    orphans_recorded: usize,
    ceilings: Option<CeilingWatch>,
    stop_has_begun: bool,
    told_to_leave: bool,
    lock: Lock,
}

impl Keeper {
    fn new(spec: Spec, owner: Pid) -> Result<Self, Refusal> {
        let signal_queue = open_signal_queue()?;
        let lock = Lock::try_take(&spec.dir.lock()).or_refuse("cannot lock the tree", RETRY)?;
        let lock = lock.ok_or_else(|| Refusal::new("an earlier tree is still running", RETRY))?;
        // Had our launcher died before we took the lock, its successor saw no tree, and launches one.
        let holder = find::lock_holder(spec.dir.owner_lock()).and_then(|it| it.pid);
        let Some(owner) = process::entry(owner).filter(|it| holder == Some(it.id.pid)) else {
            return Err(Refusal::new("the process that asked for this launch has gone", RETRY));
        };
        Ok(Self {
            tree: Tree { dir: spec.dir.clone(), record: Default::default() },
            spec,
            signal_queue,
            owner: owner.id,
            runner: None,
            orphans_recorded: 0,
            ceilings: None,
            stop_has_begun: false,
            told_to_leave: false,
            lock,
        })
    }

    /// Uses the strongest containment that works, or exactly the one that was named.
    fn start(&mut self) -> Result<KeeperRole, Refusal> {
        let evidence = contain::adopt_orphans(&self.spec)?;
        let runner = match contain::spawn_with_cgroup(&self.spec)? {
            Some(runner) => runner,
            None if evidence == Evidence::Subreaper && !self.spec.dir.is_attempt() => {
                let backup = contain::own_identity()?;
                if let Side::Parent { child } = self.split()? {
                    return Ok(KeeperRole::BackupOf(child));
                }
                contain::spawn_without_cgroup(&self.spec, evidence, Some(backup))?
            }
            None => contain::spawn_without_cgroup(&self.spec, evidence, None)?,
        };
        crash_point::reach("spawned");
        if let Some(entry) = process::entry(runner) {
            journal::append(&self.spec.dir, &Line::Launched(entry.id));
        }
        self.runner = Some(runner);
        self.tree.record = journal::read(&self.spec.dir);
        Ok(KeeperRole::Keeper)
    }

    /// The parent is to be the backup, and the child the keeper.
    fn split(&mut self) -> Result<Side, Refusal> {
        let attempt = "cannot give the keeper a backup";
        self.lock.share().or_refuse(attempt, RETRY)?;
        // A try at a cgroup may have taken it, and the child is to have it.
        terminal::release().or_refuse(attempt, RETRY)?;
        fork::relabel(SUBCOMMAND, BACKUP_LABEL);
        let side = fork::split().or_refuse(attempt, RETRY).map_err(Refusal::passing)?;
        if side == Side::Child {
            fork::relabel(BACKUP_LABEL, SUBCOMMAND);
            // A child inherits neither the lock nor the adopting, and would share the signal queue.
            self.lock.share().and_then(|()| reap::become_subreaper()).or_refuse(attempt, RETRY)?;
            self.signal_queue = open_signal_queue()?;
        }
        Ok(side)
    }

    /// Sleeps for as long as the keeper lives, and then takes its place.
    fn back_up(mut self, keeper: Pid) {
        while process::entry(keeper).as_ref().is_some_and(ProcessInfo::is_alive) {
            platform::memory::shed();
            ready::wait([self.signal_queue.as_fd()], IDLE);
            self.take_signals();
        }
        // The launcher reads one answer, so it hears this only if the keeper gave none.
        handshake::reply(Err::<(), _>(&Refusal::new("the keeper died as it started", RETRY)));
        let record = journal::read(&self.spec.dir);
        if record.keeper().is_some_and(|named| named.pid == keeper) {
            if record.exit.is_none() {
                self.runner = record.runner.map(|runner| runner.pid);
            }
            self.tree.record = record;
        } else if self.reap() {
            // The journal is lost, and the tree is not.
            self.tree.record = Tree::recognise(&self.spec.dir);
        } else {
            return;
        }
        self.keep();
    }

    fn keep(mut self) {
        let is_scan = self.tree.evidence() == Evidence::Scan;
        let forks = if is_scan { ForkWatch::open() } else { None };
        let mut followed = BTreeSet::new();
        let mut is_starting = true;
        self.ceilings =
            CeilingWatch::begin(&self.tree, self.spec.ceilings, self.spec.terminal.is_some());
        loop {
            self.take_signals();
            self.tell_of_suspension();
            if is_scan {
                // Cleared first, so that a fork during the scan is the cue for another.
                forks.iter().for_each(ForkWatch::clear);
                // Before the reaping, while the command can still be named as a parent.
                self.tree.note_new_members();
            }
            let has_children = self.reap();
            self.ceilings.iter_mut().for_each(|watch| watch.look_if_due(&self.tree));
            if !has_children && (!is_scan || self.tree.is_empty().unwrap_or(false)) {
                return self.finish();
            }
            // The campaign's stop is waiting for us. It has our orphans, or what we noted of them.
            if self.told_to_leave && self.runner.is_none() && self.spec.dir.is_attempt() {
                return self.tree.note_members();
            }
            if self.stop_has_begun && self.owner_has_gone() {
                let report = stop::stop(&mut self.tree, self.spec.grace, None, &mut Unwatched);
                tracing::info!("finished the stop of an owner that has gone: {report:?}");
                self.stop_has_begun = false;
                continue;
            }
            if let Some(forks) = &forks {
                let known = &self.tree.record.known;
                let new: Vec<_> = known.difference(&followed).copied().collect();
                new.iter().for_each(|member: &Identity| forks.follow(member.pid));
                followed.clone_from(known);
                ready::wait([self.signal_queue.as_fd()], SCAN_SPACING);
                // A new member may have forked before it was followed.
                if !new.is_empty() {
                    continue;
                }
            }
            let timeout = match (self.stop_has_begun, is_scan) {
                (true, _) => OWNER_CHECK_INTERVAL,
                (false, true) => SCAN_INTERVAL,
                (false, false) => IDLE,
            };
            let timeout = self
                .ceilings
                .iter()
                .map(CeilingWatch::time_to_next_look)
                .fold(timeout, Duration::min);
            if std::mem::take(&mut is_starting) {
                platform::memory::shed();
            }
            ready::wait(forks.iter().map(AsFd::as_fd).chain([self.signal_queue.as_fd()]), timeout);
        }
    }

    fn tell_of_suspension(&mut self) {
        let Some(relay) = self.spec.terminal.as_ref().map(|it| it.relay) else { return };
        if self.runner.and_then(process::entry).is_some_and(|it| it.state == ProcessState::Stopped)
        {
            // A stop of ours alerts us, and only then holds the command.
            self.take_signals();
            if !self.stop_has_begun {
                signal::send(relay, Signal::Wake).or_log("tell of a suspended command");
            }
        }
    }

    fn take_signals(&mut self) {
        for received in self.signal_queue.take() {
            let has_hung_up = received == ReceivedSignal::Hangup && self.spec.terminal.is_some();
            self.stop_has_begun |= received == ReceivedSignal::Wake || has_hung_up;
            self.told_to_leave |= received == ReceivedSignal::Terminate;
        }
    }

    /// Whether any child is left.
    fn reap(&mut self) -> bool {
        let dir = &self.spec.dir;
        loop {
            match reap::any() {
                Reaped::Child(pid, exit) if self.runner == Some(pid) => {
                    self.runner = None;
                    if self.ceilings.as_mut().is_some_and(|it| it.explains(&self.tree, exit)) {
                        journal::append(dir, &Line::EndedByCeiling);
                    }
                    journal::append(dir, &Line::Exited(exit));
                }
                Reaped::Child(pid, exit) => {
                    if dir.is_attempt() && self.orphans_recorded < ORPHANS_TO_RECORD {
                        self.orphans_recorded += 1;
                        journal::append(dir, &Line::Reaped(pid, exit));
                    }
                }
                Reaped::NoneYet => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    fn owner_has_gone(&self) -> bool {
        let lock = self.spec.dir.owner_lock();
        if lock.exists() {
            Lock::holder(lock).is_ok_and(|holder| holder.is_none())
        } else {
            process::alive(self.owner).is_none()
        }
    }

    /// The kernel has kept count of all that this process has collected.
    fn record_usage(&self) {
        let Some(collected) = usage::of_children().or_log("read what the tree used") else {
            return;
        };
        let of_cgroup = self.tree.cgroup().and_then(|cgroup| cgroup.cpu());
        let seen = self.ceilings.as_ref().map_or(0, |watch| watch.peak.bytes);
        let usage = TreeUsage {
            cpu: collected.cpu.max(of_cgroup.unwrap_or_default()),
            peak_bytes: collected.peak_bytes.max(seen),
        };
        journal::append(&self.spec.dir, &Line::Used(usage));
    }

    fn finish(mut self) {
        if !self.spec.dir.is_attempt() && self.spec.dir.journal().exists() {
            self.record_usage();
        }
        // A process moved in from outside is no child of ours, and keeps the cgroup in being.
        if self
            .tree
            .cgroup()
            .is_none_or(|cgroup| cgroup.remove().or_log("remove the cgroup").is_some())
        {
            self.tree.close();
        }
    }
}

fn open_signal_queue() -> Result<SignalQueue, Refusal> {
    use ReceivedSignal::{Child, Hangup, Interrupt, Terminate, Wake};
    SignalQueue::open(&[Child, Hangup, Interrupt, Terminate, Wake])
        .or_refuse("cannot listen for signals", RETRY)
}
