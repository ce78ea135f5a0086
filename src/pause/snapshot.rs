//! What a pause leaves in each worktree, with a copy of the uncommitted work.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::baseline::read_cards;
use super::witness::LockWitness;
use crate::git::{GitError, Repo, Worktree, save, status};
use crate::home::Home;
use crate::home::cards::{Card, CardStatus};
use crate::home::launch::Launch;
use crate::home::pause_record::{WorktreeRecord, recordable};

const BYTES_PER_WORKTREE: u64 = 100 << 20;
const TIME_PER_WORKTREE: Duration = Duration::from_secs(30);

/// Where a campaign's saved work is. It ends in a slash.
pub fn saved_refs_prefix(home: &Home) -> String {
    format!("refs/tribe/{}/paused/", home.digest())
}

/// To be called once the tree is empty. A failure is recorded in the worktree's `error`.
pub fn snapshot(home: &Home, repo: &Repo, witness: &LockWitness) -> Vec<WorktreeRecord> {
    let locks = witness.clear(repo);
    let cards = read_cards(home).unwrap_or_default();
    let worktrees = worktrees_to_record(home, repo, &cards);
    // The real clock, so that no two pauses share a name.
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ");

    let mut records = Vec::new();
    for (index, worktree) in worktrees.iter().enumerate() {
        let mut record =
            WorktreeRecord { path: recordable(&worktree.path), ..WorktreeRecord::default() };
        let name = format!("{}{stamp}-{}", saved_refs_prefix(home), index + 1);
        record.error = fill(&mut record, worktree, name).err().map(|error| error.to_string());
        let owner = cards.iter().find(|(id, card)| {
            worktree.path == home.worktree(id)
                || card.branch.is_some() && card.branch == record.branch
        });
        record.card = owner.map(|(id, _)| id.clone());
        records.push(record);
    }

    // A lock that all worktrees share goes with the first.
    let index_for = |lock: &Path| {
        let holding = worktrees.iter().enumerate().filter(|(_, w)| lock.starts_with(&w.git_dir));
        holding.max_by_key(|(_, w)| w.git_dir.as_os_str().len()).map_or(0, |(index, _)| index)
    };
    for (index, record) in records.iter_mut().enumerate() {
        let own = |all: &[PathBuf]| {
            all.iter().filter(|l| index_for(l) == index).map(|l| recordable(l)).collect()
        };
        (record.locks_removed, record.stale_locks) = (own(&locks.removed), own(&locks.stale));
    }
    records
}

/// Any other runner may work anywhere, but the built-in one never touches the owner's checkouts.
fn worktrees_to_record(home: &Home, repo: &Repo, cards: &BTreeMap<String, Card>) -> Vec<Worktree> {
    let mut worktrees = repo.worktrees();
    // Git lists one whose folder was deleted, until it is pruned.
    worktrees.retain(|worktree| worktree.path.exists());
    if Launch::read(home).ok().flatten().is_some_and(|launch| launch.is_built_in()) {
        let unshipped = cards.iter().filter(|(_, card)| card.status != CardStatus::Shipped);
        let paths: Vec<_> = unshipped.map(|(id, _)| home.worktree(id)).collect();
        worktrees.retain(|worktree| paths.contains(&worktree.path));
    }
    worktrees
}

/// What it has learned before a failure stays in the record.
fn fill(record: &mut WorktreeRecord, worktree: &Worktree, name: String) -> Result<(), GitError> {
    let deadline = Instant::now() + TIME_PER_WORKTREE;
    let git = || worktree.git().until(deadline);
    record.operation = worktree.operation().map(str::to_owned);
    record.branch = worktree.branch()?;
    let status = status::read(git())?;
    record.head = status.head.clone();
    if status.changes.is_empty() {
        return Ok(());
    }
    record.porcelain = status::porcelain(git())?;
    let selection = save::select(worktree, &status.changes, BYTES_PER_WORKTREE);
    record.left_out = selection.left_out.iter().map(|path| path.display().to_string()).collect();
    save::commit(worktree, &status, &selection, &name, deadline)?;
    record.saved_as = Some(name);
    Ok(())
}
