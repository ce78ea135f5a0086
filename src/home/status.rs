//! `watchdog/status.json`. Only the holder of the watchdog's lock writes it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Home;
use super::file::{self, FileError, UnknownKeys};
use super::outcome::{CampaignOutcome, Terminal};
use super::pause_record::{Pause, Request};
use super::watchdog_state::{Counters, LaunchCause, Outage, Phase, WatchdogState};
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::ids::CardId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub v: u32,
    pub mode: Mode,
    /// For display. Nothing is ever signalled on the word of a bare number.
    pub pid: i64,
    pub home: PathBuf,
    pub started_at: Time,
    pub updated_at: Time,
    pub state: PublicState,
    pub last_action: String,
    pub run_id: Option<String>,
    pub runner_pid: Option<i64>,
    pub runner_command: Option<Vec<String>>,
    #[serde(default)]
    pub counters: PublicCounters,
    pub next_wake_at: Option<Time>,
    pub offline: Option<Outage>,
    pub stall: Option<Stall>,
    pub terminal: Option<Terminal>,
    pub pause: Option<Pause>,
    /// Internal. None if another watchdog wrote the file.
    pub memory: Option<RecoveryState>,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Follow,
    Once,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublicState {
    Starting,
    RunnerRunning,
    QuotaWait,
    OverloadBackoff,
    Stopping,
    Terminal,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PublicCounters {
    pub quota_waits: u32,
    pub overload_backoffs: u32,
    pub crash_relaunches: u32,
    pub lock_relaunches: u32,
    pub fallback_used: bool,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

impl From<Counters> for PublicCounters {
    fn from(counters: Counters) -> Self {
        Self {
            quota_waits: counters.quota_waits,
            overload_backoffs: counters.overload_backoffs,
            crash_relaunches: counters.crash_relaunches,
            lock_relaunches: counters.lock_relaunches,
            fallback_used: counters.fallback_used,
            unknown: UnknownKeys::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stall {
    pub log_path: Option<PathBuf>,
    pub last_mtime: Option<Time>,
    /// The calls that the agent keeps making, and its card. Neither is there for a silence.
    pub repeated: Option<String>,
    pub card: Option<CardId>,
}

impl Stall {
    pub fn repeating(&self) -> Option<String> {
        let who = self.card.as_ref().map_or("the agent".into(), |card| format!("card {card}"));
        Some(format!("{who} keeps repeating {}, with the same result", self.repeated.as_ref()?))
    }
}

/// What the next watchdog needs beyond the public keys. It shares their file, so that one atomic
/// write keeps the two in step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RecoveryState {
    pub standing: WatchdogState,
    /// The number of the latest launch, and of its log.
    pub attempt: u32,
    pub cause: LaunchCause,
    /// When that launch was made.
    pub launched_at: Option<Time>,
    /// Each stretch lasts until the next begins. It spans resumes.
    pub timeline: Vec<TimelineEntry>,
    /// Whether any commit has been seen. None outside git, or if the runner began unseen.
    pub committed: Option<bool>,
    /// Particulars of the outcome, such as the budget that ran out or the service's own message.
    pub detail: Option<String>,
    /// The request that was still waiting when the campaign finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lapsed: Option<Request>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimelineEntry {
    pub activity: Activity,
    pub from: Time,
    /// The wait is for a connection.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offline: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Working,
    Waiting,
    /// Paused, or waiting for a person.
    Paused,
    Done,
}

impl Status {
    pub const FORMAT: u32 = 1;

    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("status.json")
    }

    pub fn read(home: &Home) -> Result<Option<Self>, FileError> {
        #[derive(Deserialize)]
        struct StatusFormat {
            v: u32,
        }
        let path = Self::file(home);
        let read = file::read::<Self>(&path);
        let format = match &read {
            Ok(status) => status.as_ref().map(|status| status.v),
            Err(_) => file::read::<StatusFormat>(&path)?.map(|it| it.v),
        };
        match format {
            Some(v) if v > Self::FORMAT => Err(FileError::Newer { path, v }),
            _ => read,
        }
    }

    /// None if the file is missing, cannot be read, or is another watchdog's.
    pub fn saved_phase(home: &Home) -> Option<Phase> {
        Some(Self::read(home).or_log("read the phase")??.memory?.standing.phase)
    }

    /// Carries over the unknown keys of the file that it replaces. If that file is damaged or
    /// newer it is kept, and the result says where.
    pub fn write(mut self, home: &Home) -> Result<Option<PathBuf>, FileError> {
        let mut kept = None;
        match Self::read(home) {
            Ok(Some(old)) => {
                self.unknown = old.unknown;
                self.counters.unknown = old.counters.unknown;
            }
            Err(FileError::Damaged { path, .. } | FileError::Newer { path, .. }) => {
                kept = Some(file::set_aside(&path)?)
            }
            Ok(None) | Err(_) => {}
        }
        file::write(&Self::file(home), &self)?;
        Ok(kept)
    }

    pub fn outcome(&self) -> Option<CampaignOutcome> {
        self.terminal.map(|terminal| terminal.outcome)
    }
}
