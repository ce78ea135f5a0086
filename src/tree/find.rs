//! Finding the tree that another process started, perhaps in another boot or on another host.

use std::time::{Duration, Instant};

use platform::cgroup::Cgroup;
use platform::machine::Place;
use platform::process::{self, Entry};
use platform::{Holder, Identity, Lock};

use super::journal::{self, Opening, Record};
use super::{Site, Tree, census};
use crate::home::pause_record::Evidence;
use crate::refusal::Refusal;

const LAUNCH_PATIENCE: Duration = Duration::from_secs(3);

/// The tree's processes are where we cannot see them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elsewhere {
    pub whereabouts: String,
    journal: std::path::PathBuf,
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
    /// The latest tree started at `site`, live or not. If its journal is lost, the tree is
    /// recognised by the marks in its processes' environments.
    pub fn find(site: &Site) -> Result<Self, Elsewhere> {
        let tree = |record| Ok(Self { site: site.clone(), record });
        let (holder, record) = Self::read_once_launched(site);
        let is_held_by = |keeper: Identity| holder.is_some_and(|held| held.pid == Some(keeper.pid));
        // A copied home has another home's journal. A moved one still has its keeper's lock.
        let Some(opening) = record.opening.as_ref().filter(|opening| {
            opening.mark == site.mark() || opening.keeper.is_some_and(is_held_by)
        }) else {
            return tree(Self::recognise(site));
        };

        let (there, here) = (&opening.place, Place::here());
        let same_boot = there.boot_id == here.boot_id;
        if same_boot && there.pid_namespace == here.pid_namespace {
            return tree(record);
        }
        let populated = |path| Cgroup::at(path).is_populated().unwrap_or(true);
        let whereabouts = if record.emptied {
            None
        } else if same_boot {
            let alive = holder.is_some() || opening.cgroup.clone().is_some_and(populated);
            alive.then(|| "in another container or pid namespace".to_owned())
        } else {
            (there.host != here.host).then(|| format!("on the host {}", there.host))
        };
        match whereabouts {
            Some(whereabouts) => Err(Elsewhere { whereabouts, journal: site.journal() }),
            None => tree(record.without_processes()),
        }
    }

    /// A keeper whose launcher has just died may hold the lock and not yet have started its command.
    fn read_once_launched(site: &Site) -> (Option<Holder>, Record) {
        let begun = Instant::now();
        loop {
            let holder = Lock::holder(&site.lock()).ok().flatten();
            let record = journal::read(site);
            let named = record.opening.as_ref().and_then(|opening| opening.keeper);
            let is_launching =
                holder.and_then(|it| process::entry(it.pid?)).is_some_and(|keeper| {
                    let age = process::started_at(keeper.id).elapsed().unwrap_or_default();
                    (named != Some(keeper.id) || record.runner.is_none()) && age < LAUNCH_PATIENCE
                });
            if !is_launching || begun.elapsed() > LAUNCH_PATIENCE {
                return (holder, record);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn recognise(site: &Site) -> Record {
        let table = process::table().unwrap_or_default();
        let ours = |entry: &&Entry| census::is_our_users(entry.id.pid);
        let keeper = table.iter().filter(|entry| site.is_keeper(entry.id.pid)).find(ours);
        let marked = table.iter().filter(|entry| site.is_marked(entry.id.pid)).filter(ours);
        let cgroup = marked
            .filter_map(|entry| Cgroup::of(entry.id.pid).ok())
            .find(|cgroup| site.owns_cgroup(cgroup.path()));
        let runner = keeper.and_then(|keeper| {
            let children = table.iter().filter(|entry| entry.parent == Some(keeper.id.pid));
            children.map(|entry| entry.id).min_by_key(|id| (id.start, id.pid))
        });
        let evidence = match (&cgroup, keeper) {
            (Some(_), _) => Evidence::Cgroup,
            (None, Some(_)) if platform::machine::HAS_SUBREAPER => Evidence::Subreaper,
            (None, _) => Evidence::Scan,
        };
        let opening = Opening {
            keeper: keeper.map(|entry| entry.id),
            cgroup: cgroup.map(|cgroup| cgroup.path().to_owned()),
            ..Opening::new(site, None, evidence)
        };
        // The members on file are those of a live keeper's tree, or else of one that is long gone.
        let known = if keeper.is_some() { journal::read(site).known } else { Default::default() };
        Record { opening: Some(opening), runner, known, ..Record::default() }
    }
}
