//! Taking a campaign up after the machine has restarted, perhaps from a power cut.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{program, saved_refs_prefix};
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::git::mend::{self, LastStretch, SavedCopy};
use crate::git::{GitError, Repo, Worktree, save};
use crate::home::Home;
use crate::home::outcome::CampaignOutcome;
use crate::home::status::Status;
use crate::text;

/// What was done about a restart.
#[derive(Default)]
pub struct Mending {
    pub notes: Vec<String>,
    pub failures: Vec<String>,
}

/// None if a watchdog has had the campaign since the machine started.
pub fn before_the_restart(status: &Status) -> Option<LastStretch> {
    let booted = Time::from(platform::machine::booted_at());
    let launched = status.memory.as_ref().and_then(|memory| memory.launched_at);
    // After `--once`, the work goes on with no watchdog.
    let was_cut_short = status.outcome().is_none_or(|it| matches!(it, CampaignOutcome::Running(_)));
    (status.updated_at < booted).then(|| LastStretch {
        from: launched.map_or(status.started_at, |at| at.min(status.started_at)),
        until: if was_cut_short { booted } else { status.updated_at },
        was_cut_short,
    })
}

/// To be called with no process of the campaign alive. The built-in runner has only its cards'
/// worktrees, and any other may work anywhere.
pub fn mend(home: &Home, repo: &Repo, is_built_in: bool, stretch: &LastStretch) -> Mending {
    let mut mending = Mending::default();
    program::discard(home).or_log("drop the copy of tribe from before the restart");
    if let Err(error) = mending.mend_git(repo, stretch) {
        mending.failures.push(format!("cannot mend the repository after the restart: {error}"));
    }

    let mut worktrees = repo.worktrees();
    worktrees.retain(|worktree| worktree.path.join(".git").exists());
    if is_built_in {
        let mut cards = home.cards_on_disk().or_log("list the cards").unwrap_or_default();
        cards.retain(|id| !home.checkout_marker(id).exists());
        worktrees.retain(|it| cards.iter().any(|id| home.real_worktree(id) == it.path));
    }
    let copies = latest_copies(home, repo).or_log("list the saved work").unwrap_or_default();
    for worktree in &worktrees {
        let copy = copies.get(&save::message(&worktree.path));
        match mend::restore_torn_files(worktree, copy, stretch) {
            Ok(files) => mending.note_files(worktree, &files),
            Err(error) => mending.failures.push(format!(
                "cannot look in {} for files that a power cut emptied: {error}",
                worktree.path.display()
            )),
        }
    }
    mending
}

impl Mending {
    fn mend_git(&mut self, repo: &Repo, stretch: &LastStretch) -> Result<(), GitError> {
        mend::remove_empty_objects(repo, stretch)?;
        let locks = mend::settle_locks(repo, stretch)?;
        if locks > 0 {
            let locks = text::count(locks, "lock");
            self.notes.push(format!("cleared {locks} that git held when the machine went down"));
        }
        Ok(())
    }

    fn note_files(&mut self, worktree: &Worktree, files: &[PathBuf]) {
        const NAMED: usize = 5;
        if files.is_empty() {
            return;
        }
        self.notes.push(format!(
            "restored {} whose content had not reached the disk, in {}: {}",
            text::count(files.len(), "file"),
            worktree.path.display(),
            text::some_of(files.iter().map(|path| path.display()), NAMED)
        ));
    }
}

/// By message, which names the worktree. The refs are named by their times.
fn latest_copies(home: &Home, repo: &Repo) -> Result<BTreeMap<String, SavedCopy>, GitError> {
    let (history, mut copies) = (repo.history(), BTreeMap::new());
    for tip in history.tips(&saved_refs_prefix(home))?.values() {
        for commit in history.latest(tip, 1)? {
            let copy = SavedCopy { commit: commit.sha, made_at: commit.committed_at };
            copies.insert(commit.message, copy);
        }
    }
    Ok(copies)
}
