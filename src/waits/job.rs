//! A background job: a process that has outlived its launcher, or a task of the agent's harness.

use std::fmt;

use platform::Pid;
use platform::process::{self, Entry};
use serde::{Deserialize, Serialize};

use super::words::{one_line, rounded};
use crate::clock::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    /// It names no other job, even once the pid is reused.
    pub id: String,
    pub card: Option<String>,
    /// `process`, or the harness's name for its kind of task.
    pub kind: String,
    pub pid: Option<Pid>,
    pub command: String,
    /// For a task that was reported without a time, the earliest that it can have started.
    pub started_at: Option<Time>,
    pub age_seconds: Option<u64>,
    pub covered: bool,
}

impl Job {
    pub(super) fn of_process(entry: &Entry, card: Option<&str>) -> Self {
        let id = format!("{}.{}", entry.id.pid, entry.id.start);
        let job = Self::of_task(&id, "process", &process::command_line(entry), card);
        Self { pid: Some(entry.id.pid), ..job }.started(Some(process::started_at(entry.id).into()))
    }

    pub(super) fn of_task(id: &str, kind: &str, command: &str, card: Option<&str>) -> Self {
        Self {
            id: id.to_owned(),
            card: card.map(str::to_owned),
            kind: kind.to_owned(),
            pid: None,
            command: command.to_owned(),
            started_at: None,
            age_seconds: None,
            covered: false,
        }
    }

    pub(super) fn started(self, started_at: Option<Time>) -> Self {
        let age_seconds = started_at.map(|at| Time::now().since(at).as_secs());
        Self { started_at, age_seconds, ..self }
    }

    /// A teammate is another agent, which is nobody's to collect or stop.
    pub(super) fn is_teammate(&self) -> bool {
        self.kind.contains("teammate")
    }

    /// What it is, without its age.
    pub fn name(&self) -> String {
        format!("`{}` ({})", one_line(&self.command), self.handle())
    }

    /// What one needs in order to stop it.
    pub fn handle(&self) -> String {
        match self.pid {
            Some(pid) => format!("pid {pid}"),
            None => one_line(&format!("{} {}", self.kind, self.id)),
        }
    }

    pub fn age(&self) -> Option<impl fmt::Display> {
        self.age_seconds.map(|seconds| rounded(std::time::Duration::from_secs(seconds)))
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        self.age().map_or(Ok(()), |age| write!(f, ", running for {age}"))
    }
}
