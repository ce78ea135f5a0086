//! `attempts/<card>/ledger.jsonl`: each step, written down before it starts.
//!
//! Whether a card gets another attempt is decided from this file and from git, never from memory.
//! The card's questions are in it too, in lines that `waits` writes.

mod history;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::history::CardHistory;
use super::outcome::TurnOutcome;
use super::owner_changes::OwnerChange;
use super::review::ReviewResult;
use crate::agent::Meter;
use crate::clock::Time;
use crate::config::options::RunnerOptions;
use crate::git::TaskCount;
use crate::home::Home;
use crate::home::file::{self, FileError};
use crate::ids::{CardId, Sha};
use crate::waits::{self, Answer};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum_discriminants(name(LedgerEvent), derive(Deserialize), serde(rename_all = "snake_case"))]
pub enum LedgerEntry {
    Opened(TurnStart),
    Closed(Box<TurnEnding>),
    Escalated(Escalation),
    Answered(Answer),
    Changed(OwnerChange),
    /// The owner has changed its branch, which has every task and is to be checked again.
    Mended {
        at: Time,
    },
    /// The owner has changed its work since it escalated, and it has a fresh set of attempts.
    Redirected {
        at: Time,
    },
    /// A step other than a turn is about to run.
    Began {
        at: Time,
        step: String,
        /// The task that it is for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        task: Option<u32>,
    },
    /// These files are about to be put as the base has them. With none, all are back.
    Swapped {
        at: Time,
        files: Vec<String>,
    },
    Checked(CheckResult),
    Reviewed(Box<ReviewResult>),
    /// It has a fresh set of attempts.
    Freed {
        at: Time,
    },
    /// The owner's command that it escalated over is to be run again. It has no more attempts.
    Retried {
        at: Time,
    },
    /// The owner has told its agent something.
    Steered {
        id: String,
        at: Time,
        text: String,
    },
    #[serde(rename_all = "camelCase")]
    Skipped {
        id: String,
        at: Time,
        task: u32,
        /// Whether an executor had begun it.
        in_hand: bool,
    },
    /// Its branch is back at `sha`, where the tasks that are `kept` are done.
    Rewound {
        id: String,
        at: Time,
        #[serde(rename = "toTask")]
        task: u32,
        sha: Sha,
        kept: BTreeSet<u32>,
    },
    /// It starts over.
    Reset {
        at: Time,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnStart {
    pub attempt: u32,
    pub at: Time,
    /// None for a new session of an agent that chooses its own ids.
    pub session: Option<String>,
    pub resumed: bool,
    pub woken: bool,
    pub log: PathBuf,
    /// Where in the log its output begins.
    pub offset: u64,
    /// The task in hand, if it is given one at a time.
    pub task: Option<u32>,
    /// Where the branch stood.
    pub tip: Option<Sha>,
    /// How long the log of the worktree's HEAD was.
    pub head_moves: Option<usize>,
    /// None for a script.
    pub agent: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnEnding {
    pub attempt: u32,
    pub at: Time,
    #[serde(flatten)]
    pub outcome: TurnOutcome,
    #[serde(flatten)]
    pub facts: TurnFacts,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TurnFacts {
    pub duration_ms: u64,
    pub cost_usd: Option<f64>,
    pub cost_is_estimate: bool,
    pub tokens: Option<u64>,
    /// The tasks that no earlier attempt had finished.
    pub new_tasks: BTreeSet<u32>,
    pub session: Option<String>,
    pub last_words: String,
    /// What the agent was not allowed to do.
    pub denied: Vec<String>,
    /// The calls that it made over and over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeated: Option<String>,
    /// The last time that its processes hit a ceiling, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breach: Option<String>,
    /// Of a goal, as the turn left it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_count: Option<TaskCount>,
    /// Agents report a session's running total, of which the next attempt owes only the rise.
    pub meter: Meter,
    /// Whether the agent left a wait flagged, other than a question.
    pub flagged: bool,
    /// Whether that wait is for a job which the agent was waiting for before this turn.
    pub renewed: bool,
    /// Of this turn and all before it.
    #[serde(skip_serializing_if = "Strays::is_empty")]
    pub strays: Strays,
}

/// Commits of the card's that are not on its branch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Strays {
    /// Those that its turns made in its worktree.
    pub made: BTreeSet<Sha>,
    /// Where work was left: on a detached HEAD, or on a branch in another worktree.
    pub left: BTreeSet<Sha>,
}

impl Strays {
    pub fn is_empty(&self) -> bool {
        self.made.is_empty() && self.left.is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CheckResult {
    pub at: Time,
    pub duration_ms: u64,
    /// The commit that it ran on.
    pub sha: Option<Sha>,
    /// For `--task-check`, the tasks that it judged, in order. It is named after the last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<u32>,
    /// The files that its command names and the branch has changed, if it fails with the base's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub altered: Vec<String>,
    pub failure: Option<String>,
    /// The tracked files that differ from the commit because this check, or an earlier one, changed
    /// them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// The other cards that had processes while it ran.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub beside: BTreeSet<CardId>,
    /// Whether it was the second try, for which the other cards were held back.
    #[serde(default)]
    pub again: bool,
}

impl CheckResult {
    pub fn may_be_anothers_fault(&self) -> bool {
        self.failure.is_some() && !self.beside.is_empty() && !self.again
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Escalation {
    /// Also that of its outbox line.
    pub id: String,
    pub at: Time,
    /// Its first line can stand alone.
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<OwnersCommand>,
}

/// A command that the owner gave, as it then was.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnersCommand {
    Setup(String),
    Check(String),
    TaskCheck(String),
    /// The reviewer's name.
    Review(String),
}

impl OwnersCommand {
    pub fn is_among(&self, options: &RunnerOptions) -> bool {
        match self {
            Self::Setup(script) => options.setup.as_ref() == Some(script),
            Self::Check(script) => options.check.as_ref() == Some(script),
            Self::TaskCheck(script) => options.task_check.as_ref() == Some(script),
            Self::Review(name) => options.review.is_some_and(|agent| agent.name() == name),
        }
    }
}

pub struct Ledger {
    path: PathBuf,
    history: CardHistory,
}

impl Ledger {
    pub fn open(home: &Home, card: &CardId) -> Result<Self, FileError> {
        let folder = home.card_dir(card);
        file::create_folder(&folder).map_err(file::unwritable(&folder))?;
        Ok(Self { path: waits::ledger_file(home, card), history: CardHistory::read(home, card)? })
    }

    pub fn history(&self) -> &CardHistory {
        &self.history
    }

    /// Catches up with the answers and changes that other processes have written.
    pub fn take_in_answers(&mut self) -> Result<(), FileError> {
        for entry in file::read_lines_with(&self.path, &["answered", "changed"])? {
            match entry {
                LedgerEntry::Answered(answer) => self.history.take_in(answer),
                LedgerEntry::Changed(change) => self.history.take_in_change(&change),
                _ => {}
            }
        }
        Ok(())
    }

    /// It is on disk when this returns.
    pub fn record(&mut self, entry: LedgerEntry) -> Result<(), FileError> {
        file::append_synced(&self.path, &entry)?;
        self.history.apply(entry);
        Ok(())
    }
}
