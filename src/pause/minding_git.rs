//! Stopping a card's trees. A stop can fall in the middle of a commit, and a lock left then would
//! fail each later attempt.

use std::time::Duration;

use platform::Pid;
use platform::process::ProcessInfo;

use super::{HeldLocks, writing_gits};
use crate::git::Repo;
use crate::home::Home;
use crate::tree::Tree;
use crate::tree::stop::{self, StopHooks, Writers};

/// Returns what is left of each tree that is not empty afterwards.
pub fn stop_minding_git(
    home: &Home,
    repo: &Repo,
    trees: Vec<Tree>,
    grace: Duration,
) -> Vec<String> {
    let mut hooks = GitStopHooks { home, repo, held_locks: None };
    let stop = |mut tree| stop::stop(&mut tree, grace, None, &mut hooks).failure;
    let survivors = trees.into_iter().filter_map(stop).collect();
    if let Some(held_locks) = hooks.held_locks {
        held_locks.clear(repo);
    }
    survivors
}

struct GitStopHooks<'a> {
    home: &'a Home,
    repo: &'a Repo,
    /// None until something is signalled.
    held_locks: Option<HeldLocks>,
}

impl StopHooks for GitStopHooks<'_> {
    fn writers(&mut self, members: &mut dyn FnMut() -> Vec<Pid>, which: Writers) -> Vec<Pid> {
        writing_gits(self.home, self.repo, members, which)
    }

    fn before_signals(&mut self, members: &[Pid], _: Option<&[ProcessInfo]>) {
        self.held_locks.get_or_insert_default().extend(HeldLocks::observe(self.repo, members));
    }
}
