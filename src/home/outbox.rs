//! `outbox.jsonl`: one line for each thing that a person should know.
//!
//! Any process may post. The watchdog hands each new line to `--notify` and `--notify-url`.

use std::path::PathBuf;

use platform::signal::{self, Signal};
use serde::{Deserialize, Serialize};

use super::Home;
use super::file::{self, FileError, UnknownKeys};
use super::secrets::Secrets;
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::layout::HomeEntry;
use crate::text::{ago, clipped, printable_lines};

/// The kind of a notice that a watchdog in the foreground shows too.
pub const AGENT_OUT: &str = "agent_out";
const LONGEST_MESSAGE: usize = 4000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub id: String,
    pub timestamp: Time,
    pub message: String,
    #[serde(default)]
    pub kind: String,
    #[serde(flatten)]
    pub more: UnknownKeys,
}

impl Notice {
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            timestamp: Time::now(),
            message: message.into(),
            kind: kind.to_owned(),
            more: UnknownKeys::new(),
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<serde_json::Value>) -> Self {
        self.more.insert(key.to_owned(), value.into());
        self
    }

    pub fn file(home: &Home) -> PathBuf {
        home.entry(HomeEntry::Outbox)
    }

    /// Whatever it was given, its message leaves as plain text of bounded length, with no secret.
    pub fn line(self, home: &Home, secrets: &Secrets) -> serde_json::Value {
        let notice = self.with("campaign", home.name()).with("home", home.path().to_string_lossy());
        let mut notice = serde_json::json!(notice);
        secrets.mask_json(&mut notice);
        let message = printable_lines(notice["message"].as_str().unwrap_or_default());
        notice["message"] = clipped(&message, LONGEST_MESSAGE).into();
        notice
    }

    pub fn post(self, home: &Home) -> Result<(), FileError> {
        file::append(&Self::file(home), &self.line(home, &Secrets::of(home)))?;
        wake_watchdog(home);
        Ok(())
    }

    /// Posts it under `id` unless that id is there already, so that a retry after a crash tells
    /// nobody twice.
    pub fn post_once(self, home: &Home, id: &str) -> Result<(), FileError> {
        if file::read_lines::<Self>(&Self::file(home))?.iter().any(|posted| posted.id == id) {
            return Ok(());
        }
        Self { id: id.to_owned(), ..self }.post(home)
    }
}

/// `watchdog/undelivered.json`: the latest notice that an address of `--notify-url` did not get.
#[derive(Serialize, Deserialize)]
pub struct Undelivered {
    pub at: Time,
    pub error: String,
}

impl Undelivered {
    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("undelivered.json")
    }

    pub fn warning(home: &Home) -> Option<String> {
        let Self { at, error } = file::read_or_log(&Self::file(home))?;
        Some(format!("a notification was not delivered {}: {error}", ago(at, Time::now())))
    }
}

/// Has the watchdog look at the home now. One that cannot be reached looks at its next poll.
pub fn wake_watchdog(home: &Home) {
    if let Some(pid) = home.watchdog().and_then(|holder| holder.pid)
        && pid != platform::Pid::current()
    {
        signal::send_to_pinned(pid, Signal::Wake).or_log("wake the watchdog");
    }
}
