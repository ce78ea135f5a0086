//! The keeper: the parent of a tree, and the adopter of its orphans.
//!
//! It does so little that it outlives a crash of the watchdog, and with it survive the runner's exit
//! status and the subreaper's proof: it exits only when the kernel says that it has no child.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use platform::cgroup::Cgroup;
use platform::inbox::{Inbox, Received};
use platform::reap::{self, Reaped};
use platform::{ForkWatch, Identity, Lock, Pid, process, ready, spawn};

use super::journal::{self, Line, Opening};
use super::stop::{self, Unwatched};
use super::{Spec, Tree};
use crate::home::options::Containment;
use crate::home::pause_record::Evidence;
use crate::refusal::{OrRefuse, Refusal};
use crate::{crash_point, handshake};

pub const SUBCOMMAND: &str = "__keeper";

const OWNER_CHECK_INTERVAL: Duration = Duration::from_millis(200);
const SCAN_INTERVAL: Duration = Duration::from_millis(250);
/// A build forks thousands of times a second, and each scan reads the whole process table.
const SCAN_SPACING: Duration = Duration::from_millis(20);
const IDLE: Duration = Duration::from_secs(86_400);
/// Keeps the journal small under a process that forks without end.
const ORPHANS_TO_RECORD: usize = 2000;

/// The whole life of `tribe __keeper`.
pub fn main() {
    crash_point::set_role("keeper");
    let started = handshake::accept().and_then(|(spec, owner)| Keeper::start(spec, owner));
    handshake::reply(started.as_ref().map(drop));
    if let Ok(keeper) = started {
        keeper.keep();
    }
}

struct Keeper {
    spec: Spec,
    tree: Tree,
    inbox: Inbox,
    owner: Pid,
    runner: Pid,
    runner_has_exited: bool,
    orphans_recorded: usize,
    _lock: Lock,
}

impl Keeper {
    fn start(spec: Spec, owner: Pid) -> Result<Self, Refusal> {
        use Received::{Child, Hangup, Interrupt, Terminate, Wake};
        let retry = "try again; `tribe ps` shows what is running";
        let inbox = Inbox::open(&[Child, Hangup, Interrupt, Terminate, Wake])
            .or_refuse("cannot listen for signals", retry)?;
        let lock = Lock::try_take(&spec.site.lock()).or_refuse("cannot lock the tree", retry)?;
        let lock = lock.ok_or_else(|| Refusal::new("an earlier tree is still running", retry))?;
        // Had our launcher died before we took the lock, its successor saw no tree, and launches one.
        let holder = Lock::holder(spec.site.owner_lock()).ok().flatten();
        if holder.and_then(|holder| holder.pid) != Some(owner) {
            return Err(Refusal::new("the process that asked for this launch has gone", retry));
        }

        let runner = contain_and_spawn(&spec)?;
        crash_point::reach("spawned");
        if let Some(entry) = process::entry(runner) {
            journal::append(&spec.site, &Line::Launched(entry.id));
        }
        let tree = Tree { site: spec.site.clone(), record: journal::read(&spec.site) };
        Ok(Self {
            spec,
            tree,
            inbox,
            owner,
            runner,
            runner_has_exited: false,
            orphans_recorded: 0,
            _lock: lock,
        })
    }

    fn keep(mut self) {
        let is_scan = self.tree.evidence() == Evidence::Scan;
        let forks = ForkWatch::open().filter(|_| is_scan);
        let (mut stop_has_begun, mut told_to_leave) = (false, false);
        let mut is_starting = true;
        loop {
            for received in self.inbox.take() {
                stop_has_begun |= received == Received::Wake;
                told_to_leave |= received == Received::Terminate;
            }
            let has_children = self.reap();
            if !has_children && (!is_scan || self.tree.is_empty().unwrap_or(false)) {
                return self.finish();
            }
            // The campaign's stop is waiting for us, and its own keeper takes over our orphans.
            if told_to_leave && self.runner_has_exited && self.spec.site.is_attempt() {
                return;
            }
            if stop_has_begun && self.owner_has_gone() {
                stop::stop(&mut self.tree, self.spec.grace, None, &mut Unwatched);
                stop_has_begun = false;
                continue;
            }
            if is_scan {
                self.tree.note_members();
            }
            if let Some(forks) = &forks {
                forks.clear();
                self.tree.record.known.iter().for_each(|member| forks.follow(member.pid));
                ready::wait([self.inbox.as_fd()], SCAN_SPACING);
            }
            let nap = match (stop_has_begun, is_scan) {
                (true, _) => OWNER_CHECK_INTERVAL,
                (false, true) => SCAN_INTERVAL,
                (false, false) => IDLE,
            };
            if std::mem::take(&mut is_starting) {
                platform::memory::shed();
            }
            ready::wait(forks.iter().map(AsFd::as_fd).chain([self.inbox.as_fd()]), nap);
        }
    }

    /// Whether any child is left.
    fn reap(&mut self) -> bool {
        let site = &self.spec.site;
        loop {
            match reap::any() {
                Reaped::Child(pid, exit) if pid == self.runner && !self.runner_has_exited => {
                    self.runner_has_exited = true;
                    journal::append(site, &Line::Exited(exit));
                }
                Reaped::Child(pid, exit) => {
                    if site.is_attempt() && self.orphans_recorded < ORPHANS_TO_RECORD {
                        self.orphans_recorded += 1;
                        journal::append(site, &Line::Reaped(pid, exit));
                    }
                }
                Reaped::NoneYet => return true,
                Reaped::NoChildren => return false,
            }
        }
    }

    fn owner_has_gone(&self) -> bool {
        let lock = self.spec.site.owner_lock();
        if lock.exists() {
            Lock::holder(lock).is_ok_and(|holder| holder.is_none())
        } else {
            Pid::parent() != Some(self.owner)
        }
    }

    fn finish(self) {
        // A process moved in from outside is no child of ours, and keeps the cgroup in being.
        if self.tree.cgroup().is_none_or(|cgroup| cgroup.remove().is_ok()) {
            journal::append(&self.spec.site, &Line::Emptied(self.tree.evidence()));
        }
    }
}

/// Uses the strongest containment that works, or exactly the one that was named.
fn contain_and_spawn(spec: &Spec) -> Result<Pid, Refusal> {
    let unavailable = |kind, error: io::Error| {
        let next_step = "use --containment auto; `tribe doctor` says what this machine offers";
        Refusal::new(format!("{kind} containment is unavailable: {error}"), next_step)
    };
    let us = process::entry(Pid::current()).map(|entry| entry.id);
    let us = us.ok_or_else(|| Refusal::new("cannot read the process table", "mount /proc"))?;
    let evidence = match spec.containment {
        Containment::Scan => Evidence::Scan,
        wanted => match reap::become_subreaper() {
            Ok(()) => Evidence::Subreaper,
            Err(error) if wanted == Containment::Subreaper => {
                return Err(unavailable("subreaper", error));
            }
            Err(_) => Evidence::Scan,
        },
    };
    if matches!(spec.containment, Containment::Auto | Containment::Cgroup) {
        match spawn_in_cgroup(spec, us)? {
            Ok(runner) => return Ok(runner),
            Err(error)
                if spec.containment == Containment::Cgroup && !is_about_the_program(&error) =>
            {
                return Err(unavailable("cgroup", error));
            }
            Err(error) if spec.containment == Containment::Cgroup => {
                return Err(cannot_run(spec, &error));
            }
            Err(_) => {}
        }
    }
    journal::open(&spec.site, &opening(spec, us, evidence))?;
    let spawned = command(spec)?.spawn().map(|child| Pid::of_child(&child));
    spawned.map_err(|error| {
        journal::append(&spec.site, &Line::Emptied(evidence));
        cannot_run(spec, &error)
    })
}

/// Joining can fail where `mkdir` did not, so the launch itself is the probe.
fn spawn_in_cgroup(spec: &Spec, us: Identity) -> Result<io::Result<Pid>, Refusal> {
    let mut command = command(spec)?;
    let cgroup = match Cgroup::create(&spec.site.cgroup_name(us)) {
        Ok(cgroup) => cgroup,
        Err(error) => return Ok(Err(io::Error::other(error))),
    };
    let opening =
        Opening { cgroup: Some(cgroup.path().into()), ..opening(spec, us, Evidence::Cgroup) };
    let spawned = journal::open(&spec.site, &opening).map(|()| cgroup.spawn(&mut command));
    if !matches!(spawned, Ok(Ok(_))) {
        let _ = cgroup.remove();
    }
    Ok(spawned?)
}

fn opening(spec: &Spec, us: Identity, evidence: Evidence) -> Opening {
    Opening { keeper: Some(us), ..Opening::new(&spec.site, Some(spec.attempt), evidence) }
}

fn command(spec: &Spec) -> Result<Command, Refusal> {
    let open_log = || File::options().append(true).create(true).mode(0o600).open(&spec.log);
    let log = || {
        let attempt = format_args!("cannot write {}", spec.log.display());
        open_log().or_refuse(attempt, "check that the home is writable and its disk has space")
    };
    let stdin = match &spec.stdin {
        None => Stdio::null(),
        Some(path) => File::open(path)
            .or_refuse(format_args!("cannot read {}", path.display()), "put the file back")?
            .into(),
    };
    if !spec.folder.is_dir() {
        let cause = format!("the folder {} has gone", spec.folder.display());
        return Err(Refusal::new(cause, "put it back, then resume"));
    }
    let mut command = Command::new(spec.command.first().map_or("", String::as_str));
    command.args(spec.command.iter().skip(1)).current_dir(&spec.folder).env("PWD", &spec.folder);
    command.stdin(stdin).stdout(log()?).stderr(log()?);
    spec.site.mark_member(spawn::in_new_session(&mut command));
    Ok(command)
}

fn is_about_the_program(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
}

fn cannot_run(spec: &Spec, error: &io::Error) -> Refusal {
    let program = spec.command.first().map_or("", String::as_str);
    Refusal::new(
        format!("cannot run '{program}': {error}"),
        "check its spelling, that it is on PATH and that it is executable; \
         for a shell command line, use: -- sh -c '...'",
    )
}
