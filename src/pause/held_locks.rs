//! Knowing which of git's locks were left by a git that tribe stopped.
//!
//! A lock file does not name its holder, and removing one that is in use corrupts a repository. So
//! a lock is removed only on evidence gathered just before the signals went out.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use platform::{ExitWatch, Pid, process};

use super::gits::{self, GitProcess};
use crate::diagnostics::LogError;
use crate::git::{self, Repo, locks};

/// File times come from a coarser clock than the start times of processes.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// With many cards some git is always at work, but none for long.
const OTHER_GITS_TIMEOUT: Duration = Duration::from_secs(5);

/// The locks that a member git may have held when it was signalled, each with its inode.
#[derive(Clone, Debug, Default)]
pub struct HeldLocks(BTreeSet<(PathBuf, u64)>);

/// The locks that a stop left.
#[derive(Debug, Default)]
pub struct LeftLocks {
    pub removed: Vec<PathBuf>,
    pub stale: Vec<PathBuf>,
}

impl HeldLocks {
    /// To be called just before each round of signals, while the members cannot run.
    pub fn observe(repo: &Repo, members: &[Pid]) -> Self {
        let locks = locks::find(repo.common_dir());
        if locks.is_empty() {
            return Self::default();
        }
        let gits = GitProcess::among(&gits::entries(members), repo);
        let Some(eldest) = gits.iter().map(|git| process::started_at(git.entry.id)).min() else {
            return Self::default();
        };
        let taken_since = locks.into_iter().filter_map(|path| {
            let found = path.symlink_metadata().ok()?;
            (found.modified().ok()? + CLOCK_TICK >= eldest).then(|| (path, found.ino()))
        });
        Self(taken_since.collect())
    }

    /// Adds what a later round saw.
    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    /// To be called once those members have gone. Any other git that is at work in the repository
    /// may be a lock's holder, so a lock is removed only if it outlasts them all.
    pub fn clear(&self, repo: &Repo) -> LeftLocks {
        self.clear_within(repo, OTHER_GITS_TIMEOUT)
    }

    fn clear_within(&self, repo: &Repo, timeout: Duration) -> LeftLocks {
        let mut locks = locks::find(repo.common_dir());
        let held = |path: &PathBuf| {
            let version = git::file_version(path)?;
            self.0.contains(&(path.clone(), version.0)).then(|| (path.clone(), version))
        };
        let suspects = Vec::from_iter(locks.iter().filter_map(held));
        if suspects.is_empty() {
            return LeftLocks { removed: Vec::new(), stale: locks };
        }
        let deadline = Instant::now() + timeout;
        // Twice, since a git that detaches hands its lock to a child.
        let has_outlasted = outlast_gits(repo, deadline) && outlast_gits(repo, deadline);
        let mut removed = Vec::new();
        for (path, version) in suspects {
            if has_outlasted
                && git::file_version(&path) == Some(version)
                && fs::remove_file(&path).or_log("remove a lock").is_some()
            {
                removed.push(path);
            }
        }
        locks.retain(|path| path.exists());
        LeftLocks { removed, stale: locks }
    }
}

/// Whether the gits that are at work now have all gone by then. Others may have begun meanwhile.
fn outlast_gits(repo: &Repo, deadline: Instant) -> bool {
    let is_gone = |git: &GitProcess| {
        ExitWatch::wait_until_gone(git.entry.id, deadline.saturating_duration_since(Instant::now()))
    };
    gits_at_work(repo).is_some_and(|gits| gits.iter().all(is_gone))
}

pub fn has_no_git_at_work(repo: &Repo) -> bool {
    gits_at_work(repo).is_some_and(|gits| gits.is_empty())
}

fn gits_at_work(repo: &Repo) -> Option<Vec<GitProcess>> {
    Some(GitProcess::among(&process::table().or_log("look for other gits")?, repo))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::process::{Command, Stdio};

    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn a_lock_is_left_while_another_git_works_and_removed_once_it_has_outlasted_that_git() {
        let scratch = Scratch::new();
        scratch.write(".git/refs/heads/card.lock", "");
        let (repo, lock) = (scratch.repo(), scratch.path().join(".git/refs/heads/card.lock"));
        let held = HeldLocks([(lock.clone(), lock.metadata().unwrap().ino())].into());
        let mut other = Command::new("git")
            .args(["-c", "alias.work=!echo; read line; sleep 0.3", "work"])
            .current_dir(scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        other.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(held.clear_within(&repo, Duration::ZERO).stale, [&*lock]);

        other.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        let left = held.clear_within(&repo, Duration::from_secs(60));
        assert_eq!((left.removed, left.stale), (vec![lock], vec![]));
        other.wait().unwrap();
    }
}
