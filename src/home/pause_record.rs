//! A pause: the request in `watchdog/request.json`, and the record in `status.json`.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Home;
use super::file::{self, FileError};
use crate::clock::Time;
use crate::config::quantity::Span;
use crate::ids::{CardId, Sha};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub when: When,
    /// The task number, trailer or pattern, as typed.
    pub value: Option<String>,
    pub card: Option<CardId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub requested_at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grace: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum When {
    Now,
    NextCommit,
    NextTask,
    AfterTask,
    AfterTrailer,
    AfterMatch,
}

impl Request {
    pub fn new(when: When, value: Option<String>) -> Self {
        Self { when, value, card: None, branch: None, requested_at: Time::now(), grace: None }
    }

    /// Whether it waits for a commit.
    pub fn is_waiting(&self) -> bool {
        self.when != When::Now
    }

    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("request.json")
    }

    pub fn read(home: &Home) -> Result<Option<Self>, FileError> {
        file::read_unless_blank(&Self::file(home))
    }

    pub fn replace(&self, home: &Home) -> Result<(), FileError> {
        Self::keep_if_damaged(home)?;
        file::write(&Self::file(home), self)
    }

    /// For a caller that waits until the pause itself is on disk.
    pub fn replace_unsynced(&self, home: &Home) -> Result<(), FileError> {
        Self::keep_if_damaged(home)?;
        file::write_unsynced(&Self::file(home), self)
    }

    /// The words after `tribe pause`.
    pub fn as_typed(&self) -> String {
        let when = serde_json::json!(self.when);
        let words = when.as_str().into_iter().chain(self.value.as_deref());
        words.collect::<Vec<_>>().join(" ")
    }

    fn keep_if_damaged(home: &Home) -> Result<(), FileError> {
        match Self::read(home) {
            Err(FileError::Damaged { path, .. }) => file::set_aside(&path).map(drop),
            Ok(_) | Err(_) => Ok(()),
        }
    }
}

/// Completes the sentence "Pause …".
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.value.as_deref().unwrap_or_default();
        match self.when {
            When::Now => write!(f, "now"),
            When::NextCommit => write!(f, "after the next commit"),
            When::NextTask => write!(f, "after the next task"),
            When::AfterTask => write!(f, "after task {value}"),
            When::AfterTrailer => write!(f, "after a commit with the trailer '{value}'"),
            When::AfterMatch => write!(f, "after a commit that matches '{value}'"),
        }?;
        self.card.iter().try_for_each(|card| write!(f, " of card {card}"))?;
        self.branch.iter().try_for_each(|branch| write!(f, " on {branch}"))
    }
}

/// The `pause` key of `status.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Pause {
    Recorded(Box<PauseRecord>),
    /// The stop is under way.
    Fired {
        request: Request,
        signal: TriggerCommit,
    },
    Armed {
        request: Request,
    },
}

impl Pause {
    pub fn request(&self) -> &Request {
        match self {
            Self::Recorded(record) => &record.request,
            Self::Fired { request, .. } | Self::Armed { request } => request,
        }
    }

    pub fn signal(&self) -> Option<&TriggerCommit> {
        match self {
            Self::Recorded(record) => record.signal.as_ref(),
            Self::Fired { signal, .. } => Some(signal),
            Self::Armed { .. } => None,
        }
    }

    pub fn record(&self) -> Option<&PauseRecord> {
        match self {
            Self::Recorded(record) => Some(record),
            Self::Fired { .. } | Self::Armed { .. } => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PauseRecord {
    pub request: Request,
    pub signal: Option<TriggerCommit>,
    pub paused_at: Time,
    pub worktrees: Vec<WorktreeRecord>,
    pub late_commits: Vec<LateCommit>,
    /// Why that list may lack some, if it may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub late_commits_error: Option<String>,
    /// The background jobs that the pause ended.
    #[serde(default)]
    pub jobs: Vec<EndedJob>,
    /// The processes that the pause ended, or a part of them if they were very many.
    #[serde(default)]
    pub ended: Vec<EndedProcess>,
    pub stop: StopRecord,
    pub resume_not_before: Option<Time>,
    pub resume_command: String,
}

impl PauseRecord {
    /// Where `resume` keeps the records of earlier pauses.
    pub fn archive_dir(home: &Home) -> PathBuf {
        home.watchdog_dir().join("pauses")
    }

    pub fn archive(&self, home: &Home) -> Result<(), FileError> {
        let folder = Self::archive_dir(home);
        file::create_folder(&folder).map_err(file::unwritable(&folder))?;
        let name = format!("{}.json", self.paused_at).replace(':', "-");
        file::write(&folder.join(name), self)
    }

    pub fn last_archived(home: &Home) -> Option<Self> {
        file::read_or_log(file::list(&Self::archive_dir(home)).last()?)
    }
}

/// JSON holds only text, and one odd name must not cost the whole record.
pub fn recordable(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}

/// The commit that a request waited for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TriggerCommit {
    pub sha: Sha,
    pub subject: String,
    pub card: Option<CardId>,
    pub branch: String,
    pub worktree: Option<PathBuf>,
    pub seen_at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorktreeRecord {
    pub card: Option<CardId>,
    pub branch: Option<String>,
    pub path: PathBuf,
    pub head: Option<Sha>,
    pub porcelain: String,
    pub saved_as: Option<String>,
    pub operation: Option<String>,
    pub stale_locks: Vec<PathBuf>,
    pub locks_removed: Vec<PathBuf>,
    /// Files that the snapshot does not hold. They are still in the worktree.
    pub left_out: Vec<String>,
    /// The files that must stay out of git and are copied into the home instead, and where.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_copy: Option<PathBuf>,
    /// Edited files that `porcelain` omits, being marked skip-worktree or assume-unchanged.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<String>,
    /// How many more entries each list had than the record has room for.
    #[serde(skip_serializing_if = "Omitted::is_none")]
    pub omitted: Omitted,
    /// What failed or could not be read, if anything. There may be a copy all the same.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Omitted {
    pub porcelain: usize,
    pub left_out: usize,
    pub hidden: usize,
    pub private: usize,
}

impl Omitted {
    fn is_none(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateCommit {
    pub sha: Sha,
    pub subject: String,
    pub card: Option<CardId>,
    pub branch: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EndedJob {
    pub card: Option<CardId>,
    pub pid: Option<platform::Pid>,
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EndedProcess {
    pub pid: platform::Pid,
    /// None if no process of the campaign's work was its parent.
    pub parent: Option<platform::Pid>,
    /// The kernel's short name for the program.
    pub name: String,
    pub command: String,
    /// Whether it had left both its parent and its session.
    pub daemon: bool,
}

impl EndedProcess {
    /// Each daemon, with all that ran under it.
    pub fn daemons(ended: &[Self]) -> Vec<(&Self, Vec<&Self>)> {
        let parent_of = |child: &&Self| ended.iter().find(|it| Some(it.pid) == child.parent);
        let under = |daemon: &Self| {
            let is_under = |process: &&Self| {
                let ancestors = std::iter::successors(parent_of(process), parent_of);
                ancestors.take(ended.len()).any(|ancestor| ancestor.pid == daemon.pid)
            };
            ended.iter().filter(is_under).collect()
        };
        ended.iter().filter(|it| it.daemon).map(|daemon| (daemon, under(daemon))).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StopRecord {
    pub evidence: Evidence,
    pub terminated: usize,
    pub killed: usize,
    pub duration_ms: u64,
}

/// What a claim that a tree is empty rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Cgroup,
    Subreaper,
    Scan,
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cgroup => "cgroup",
            Self::Subreaper => "subreaper",
            Self::Scan => "scan",
        })
    }
}
