//! `watchdog/launch.json`: all that `resume` needs to start the runner from another shell.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Home;
use super::file::{self, FileError, UnknownKeys};
use super::options::Options;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    pub v: u32,
    pub repo: PathBuf,
    /// Where the runner runs, if not in `repo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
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
        Self { v: 1, repo, folder: None, command, options, path, credentials: Vec::new(), unknown }
    }

    pub fn working_folder(&self) -> &Path {
        self.folder.as_ref().unwrap_or(&self.repo)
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
