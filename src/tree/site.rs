//! Where a tree's files are, and the marks by which its processes are known without them.

use std::path::{Path, PathBuf};
use std::process::Command;

use platform::{Pid, process};
use serde::{Deserialize, Serialize};

use crate::home::Home;

const KEEPER_VARIABLE: &str = "TRIBE_KEEPER_OF";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    folder: PathBuf,
    mark: String,
    scope: Scope,
    /// Held by the process that answers for the tree.
    owner_lock: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Scope {
    Campaign,
    Attempt,
}

impl Site {
    pub fn of_campaign(home: &Home) -> Self {
        let (folder, owner_lock) = (home.watchdog_dir(), home.watchdog_lock());
        Self { folder, mark: home.digest(), scope: Scope::Campaign, owner_lock }
    }

    /// A tree within a campaign's, which serves one of a card's commands at a time. The card's
    /// attempt folder exists, and the launching process holds the runner's [`platform::Lock`].
    pub fn of_attempt(home: &Home, card: &str) -> Self {
        let (folder, owner_lock) = (home.attempt_dir(card), home.runner_owner_lock());
        let mark = Home::at(&folder).digest();
        Self { folder, mark, scope: Scope::Attempt, owner_lock }
    }

    /// Whether a tree was ever started here. Looking for one that was not costs a scan of every
    /// process.
    pub fn was_used(&self) -> bool {
        self.lock().exists() || self.journal().exists()
    }

    /// Whether the process is the keeper of any tree.
    pub fn is_any_keeper(pid: Pid) -> bool {
        process::variable(pid, KEEPER_VARIABLE).is_some()
    }

    /// Keeps a helper of ours, started from inside a campaign, from passing for a member.
    pub fn unmark(command: &mut Command) {
        command.env_remove(Scope::Campaign.variable()).env_remove(Scope::Attempt.variable());
    }

    pub(super) fn is_attempt(&self) -> bool {
        self.scope == Scope::Attempt
    }

    pub(super) fn mark(&self) -> &str {
        &self.mark
    }

    pub(super) fn journal(&self) -> PathBuf {
        self.folder.join("tree.jsonl")
    }

    pub(super) fn members_file(&self) -> PathBuf {
        self.folder.join("tree-members.json")
    }

    pub(super) fn lock(&self) -> PathBuf {
        self.folder.join("tree.lock")
    }

    pub(super) fn owner_lock(&self) -> &Path {
        &self.owner_lock
    }

    pub(super) fn mark_keeper(&self, command: &mut Command) {
        command.env(KEEPER_VARIABLE, &self.mark).env_remove(self.scope.variable());
    }

    pub(super) fn mark_member(&self, command: &mut Command) {
        command.env(self.scope.variable(), &self.mark).env_remove(KEEPER_VARIABLE);
    }

    pub(super) fn is_keeper(&self, pid: Pid) -> bool {
        process::variable(pid, KEEPER_VARIABLE).is_some_and(|mark| *mark == *self.mark)
    }

    pub(super) fn is_marked(&self, pid: Pid) -> bool {
        process::variable(pid, self.scope.variable()).is_some_and(|mark| *mark == *self.mark)
    }

    pub(super) fn cgroup_name(&self, keeper: platform::Identity) -> String {
        format!("tribe-{}-{}-{}", self.mark, keeper.pid, keeper.start)
    }

    pub(super) fn owns_cgroup(&self, path: &Path) -> bool {
        is_cgroup_of(&self.mark, path)
    }
}

pub(super) fn is_cgroup_of(mark: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().starts_with(&format!("tribe-{mark}-"))
}

impl Scope {
    /// Not `TRIBE_CAMPAIGN_HOME`, which the owner may well export in a shell of their own.
    fn variable(self) -> &'static str {
        match self {
            Self::Campaign => "TRIBE_MEMBER_OF",
            Self::Attempt => "TRIBE_ATTEMPT_OF",
        }
    }
}
