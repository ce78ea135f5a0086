//! Finding the tree that another process started, perhaps in another boot or on another host.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use platform::cgroup::Cgroup;
use platform::machine::{PidScope, Relation};
use platform::process::{self, ProcessInfo};
use platform::{Holder, Identity, Lock};

use super::journal::{self, JournalHeader, JournalRecord};
use super::{Tree, TreeDir, dir, member_scan};
use crate::diagnostics::LogError;
use crate::home::pause_record::Evidence;
use crate::refusal::Refusal;

const LAUNCH_TIMEOUT: Duration = Duration::from_secs(3);

/// The tree's processes are where we cannot see them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elsewhere {
    pub whereabouts: String,
    journal: PathBuf,
}

impl From<Elsewhere> for Refusal {
    fn from(elsewhere: Elsewhere) -> Self {
        Self::new(
            format!("the campaign was last running {}", elsewhere.whereabouts),
            format!(
                "run this command there; if that machine is gone for good, remove {}",
                elsewhere.journal.display()
            ),
        )
    }
}

impl Tree {
    /// The latest tree started in `dir`, live or not. If its journal is lost, the tree is
    /// recognised by the marks that its processes carry.
    pub fn find(dir: &TreeDir) -> Result<Self, Elsewhere> {
        let begun = Instant::now();
        while begun.elapsed() < LAUNCH_TIMEOUT {
            if let Some(found) = Self::find_unless_launching(dir) {
                return found;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Self::of_record(dir, lock_holder(&dir.lock()), journal::read(dir))
    }

    /// As [`find`](Self::find), but it does not wait for a launch that is under way.
    pub fn find_unless_launching(dir: &TreeDir) -> Option<Result<Self, Elsewhere>> {
        let (holder, record) = (lock_holder(&dir.lock()), journal::read(dir));
        (!is_launching(holder, &record)).then(|| Self::of_record(dir, holder, record))
    }

    fn of_record(
        dir: &TreeDir,
        holder: Option<Holder>,
        record: JournalRecord,
    ) -> Result<Self, Elsewhere> {
        let tree = |record| Ok(Self { dir: dir.clone(), record });
        let Some(header) = record.header.as_ref().filter(|it| belongs_to(it, dir, holder)) else {
            return tree(Self::recognise(dir));
        };

        let populated = |path| Cgroup::at(path).is_populated().unwrap_or(true);
        let whereabouts = match header.place.relation_to(&PidScope::here()) {
            Relation::Same => return tree(record),
            _ if record.emptied => None,
            Relation::OtherBoot => None,
            Relation::OtherNamespace => {
                let alive = holder.is_some() || header.cgroup.clone().is_some_and(populated);
                alive.then(|| "in another container or pid namespace".to_owned())
            }
            Relation::OtherMachine => Some(format!("on the host {}", header.place.host)),
        };
        match whereabouts {
            Some(whereabouts) => Err(Elsewhere { whereabouts, journal: dir.journal() }),
            None => tree(record.without_processes()),
        }
    }

    pub(super) fn recognise(dir: &TreeDir) -> JournalRecord {
        let table = process::table().or_log("list processes").unwrap_or_default();
        let ours = |entry: &&ProcessInfo| member_scan::is_our_users(entry.id.pid);
        let keepers: Vec<_> =
            table.iter().filter(|entry| dir.is_keeper(entry.id.pid)).filter(ours).collect();
        let backup_of =
            |keeper: &ProcessInfo| keepers.iter().find(|it| keeper.parent == Some(it.id.pid));
        let keeper = keepers.iter().find(|it| backup_of(it).is_some()).or(keepers.first());
        let marks = [dir.marks()];
        let marked = table.iter().filter(|entry| dir::is_marked(entry.id.pid, &marks)).filter(ours);
        let cgroup = marked
            .filter_map(|entry| Cgroup::of(entry.id.pid).ok().map(Cgroup::above_leaf))
            .find(|cgroup| dir.owns_cgroup(cgroup.path()));
        let runner = keeper.and_then(|keeper| {
            let children = table.iter().filter(|entry| entry.parent == Some(keeper.id.pid));
            children.map(|entry| entry.id).min_by_key(|id| (id.start, id.pid))
        });
        let backup = keeper.and_then(|keeper| backup_of(keeper)).map(|entry| entry.id);
        // Nothing but its backup shows from outside that a keeper is a subreaper.
        let evidence = match (&cgroup, backup) {
            (Some(_), _) => Evidence::Cgroup,
            (None, Some(_)) => Evidence::Subreaper,
            (None, None) => Evidence::Scan,
        };
        let header = JournalHeader {
            keeper: keeper.map(|entry| entry.id),
            backup,
            cgroup: cgroup.map(|cgroup| cgroup.path().to_owned()),
            ..JournalHeader::new(dir, None, evidence)
        };
        // The members on file are those of a live keeper's tree, or else of one that is long gone.
        let known = if keeper.is_some() { journal::read(dir).known } else { Default::default() };
        JournalRecord { header: Some(header), runner, known, ..JournalRecord::default() }
    }
}

/// A keeper holds the lock before it has started its command and written that down.
fn is_launching(holder: Option<Holder>, record: &JournalRecord) -> bool {
    let is_named = |id| record.header.iter().flat_map(JournalHeader::keepers).any(|it| it == id);
    holder.and_then(|it| process::entry(it.pid?)).is_some_and(|keeper| {
        let age = process::started_at(keeper.id).elapsed().unwrap_or_default();
        (!is_named(keeper.id) || record.runner.is_none()) && age < LAUNCH_TIMEOUT
    })
}

/// The saved record of a tree, if its process ids mean something here. It never waits or scans.
pub fn read_if_here(dir: &TreeDir) -> Option<JournalRecord> {
    let record = journal::read(dir);
    let header = record.header.as_ref()?;
    let holder = lock_holder(&dir.lock());
    (belongs_to(header, dir, holder) && header.is_from_here()).then_some(record)
}

pub fn lock_holder(lock: &Path) -> Option<Holder> {
    Lock::holder(lock).or_log(format_args!("tell who holds {}", lock.display()))?
}

/// A copied home has another home's journal. A moved one still has its keeper's lock.
fn belongs_to(header: &JournalHeader, dir: &TreeDir, holder: Option<Holder>) -> bool {
    let is_holder = |keeper: Identity| holder.is_some_and(|held| held.pid == Some(keeper.pid));
    header.mark == dir.mark() || header.keepers().any(is_holder)
}
