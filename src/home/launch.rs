//! `watchdog/launch.json`: all that `resume` needs to start the runner from another shell.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Home;
use super::file::{self, FileError, UnknownKeys};
use super::options::Options;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub v: u32,
    /// The folder that the runner runs in.
    pub repo: PathBuf,
    /// None for the built-in runner.
    pub command: Option<Vec<String>>,
    pub options: Options,
    /// `PATH` as it was at launch.
    pub path: Option<String>,
    /// The names, never the values, of the agents' credential variables that were set.
    pub credentials: Vec<String>,
    #[serde(flatten)]
    pub unknown: UnknownKeys,
}

impl Launch {
    pub fn new(repo: PathBuf, command: Option<Vec<String>>, options: Options) -> Self {
        let path = std::env::var("PATH").ok();
        let unknown = UnknownKeys::new();
        Self { v: 1, repo, command, options, path, credentials: Vec::new(), unknown }
    }

    pub fn is_built_in(&self) -> bool {
        self.command.is_none()
    }

    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("launch.json")
    }

    pub fn read(home: &Home) -> Result<Option<Self>, FileError> {
        file::read(&Self::file(home))
    }

    pub fn write(&self, home: &Home) -> Result<(), FileError> {
        file::write(&Self::file(home), self)
    }
}
