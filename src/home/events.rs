//! `watchdog/events.jsonl`: what happened, in order. Nothing is ever decided from it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Home;
use super::file::{self, FileError};
use crate::clock::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Time,
    pub action: String,
    #[serde(default)]
    pub detail: Value,
}

impl Event {
    pub fn now(action: &str, detail: Value) -> Self {
        Self { at: Time::now(), action: action.to_owned(), detail }
    }

    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("events.jsonl")
    }

    pub fn append(&self, home: &Home) -> Result<(), FileError> {
        file::append(&Self::file(home), self).map(drop)
    }
}
