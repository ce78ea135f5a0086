//! What is known of a tree, kept on disk so that any later process can take it over.
//!
//! Nothing here is synced: no process outlives a power cut.

use std::collections::BTreeSet;
use std::path::PathBuf;

use platform::machine::Place;
use platform::reap::Exit;
use platform::{Identity, Pid};
use serde::{Deserialize, Serialize};

use super::Site;
use crate::home::file::{self, FileError};
use crate::home::pause_record::Evidence;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Line {
    Opened(Opening),
    Launched(Identity),
    ForeignWatchdog(Identity),
    Exited(Exit),
    Reaped(Pid, Exit),
    Emptied(Evidence),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub mark: String,
    pub place: Place,
    pub attempt: Option<u32>,
    pub evidence: Evidence,
    pub keeper: Option<Identity>,
    pub cgroup: Option<PathBuf>,
    pub foreign: bool,
}

impl Opening {
    pub fn new(site: &Site, attempt: Option<u32>, evidence: Evidence) -> Self {
        let (mark, place) = (site.mark().to_owned(), Place::here());
        Self { mark, place, attempt, evidence, keeper: None, cgroup: None, foreign: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub opening: Option<Opening>,
    pub runner: Option<Identity>,
    pub watchdog: Option<Identity>,
    pub exit: Option<Exit>,
    pub reaped: Vec<(Pid, Exit)>,
    pub known: BTreeSet<Identity>,
    pub emptied: bool,
}

impl Record {
    /// What still holds where its process ids mean nothing, as after a reboot.
    pub fn without_processes(self) -> Self {
        let opening = self.opening.map(|opening| Opening { keeper: None, cgroup: None, ..opening });
        Self { opening, exit: self.exit, emptied: self.emptied, ..Self::default() }
    }
}

pub fn read(site: &Site) -> Record {
    let mut record = Record::default();
    for line in file::read_lines(&site.journal()).unwrap_or_default() {
        match line {
            Line::Opened(opening) => record.opening = Some(opening),
            Line::Launched(runner) => record.runner = Some(runner),
            Line::ForeignWatchdog(watchdog) => record.watchdog = Some(watchdog),
            Line::Exited(exit) => record.exit = Some(exit),
            Line::Reaped(pid, exit) => record.reaped.push((pid, exit)),
            Line::Emptied(evidence) => {
                record.emptied = true;
                record.opening.iter_mut().for_each(|opening| opening.evidence = evidence);
            }
        }
    }
    record.known = file::read(&site.members_file()).ok().flatten().unwrap_or_default();
    record
}

/// Replaces the journal of the tree before.
pub fn open(site: &Site, opening: &Opening) -> Result<(), FileError> {
    file::remove(&site.members_file())?;
    file::remove(&site.journal())?;
    file::append(&site.journal(), &Line::Opened(opening.clone())).map(drop)
}

/// A line that cannot be written weakens the evidence, and must not keep a tree from being stopped.
pub fn append(site: &Site, line: &Line) {
    let _ = file::append(&site.journal(), line);
}

pub fn save_members(site: &Site, record: &Record) {
    let _ = file::write_unsynced(&site.members_file(), &record.known);
}

/// Saves a record that was built in memory.
pub fn save(site: &Site, record: &Record) {
    if record.opening.as_ref().is_some_and(|opening| open(site, opening).is_ok()) {
        let lines = [record.runner.map(Line::Launched), record.watchdog.map(Line::ForeignWatchdog)];
        lines.iter().flatten().for_each(|line| append(site, line));
        save_members(site, record);
    }
}
