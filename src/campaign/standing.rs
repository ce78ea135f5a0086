//! How a card's work stands to the owner's branches: merged, moved since its check, or in conflict.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::cards::CardDetail;
use crate::cards::base::{self, Merge};
use crate::cards::memo::CardMemo;
use crate::cards::merged::{MergeTargets, MovedBranch};
use crate::diagnostics::LogError;
use crate::git::{self, GitError, Repo, Tips};
use crate::home::Home;
use crate::home::cards::{Card, CardStatus};
use crate::home::launch::Launch;
use crate::ids::{CardId, Sha};
use crate::refusal::Refusal;
use crate::text;

/// The repository's refs, read once for all the cards.
pub struct RefsNow<'a> {
    pub repo: &'a Repo,
    pub targets: MergeTargets<'a>,
    head: Option<Sha>,
    checked_out: Option<String>,
    card_branches: Tips,
    /// It changes with all that a [`Standing`] takes from the owner's side.
    pub digest: u64,
}

/// Where a card's branch and its work end.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WorkExtent {
    /// Where the branch points, if it exists.
    pub branch: Option<Sha>,
    /// The same, if that is beyond its base.
    pub tip: Option<Sha>,
    pub has_left_its_check: bool,
    /// Those of the work, parents first: what was checked, if that is known, or else the branch.
    pub commits: Vec<Sha>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    moved: Option<MovedBranch>,
    is_merged: bool,
    conflict: Option<MergeConflict>,
    merges_cleanly: Option<bool>,
    /// Git failed, so it is worth asking again.
    #[serde(skip)]
    pub is_in_doubt: bool,
}

/// Between a card's `end` and what the owner has checked out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeConflict {
    /// A branch, or else a commit.
    pub target: String,
    pub files: Vec<String>,
    /// Whether the card's branch has since moved to a commit that merges.
    pub is_resolved: bool,
    /// The card's, if it is still there.
    #[serde(skip)]
    pub worktree: Option<PathBuf>,
}

impl<'a> RefsNow<'a> {
    pub fn read(launch: Option<&Launch>, repo: &'a Repo) -> Result<Self, Refusal> {
        let targets = MergeTargets::of(launch, repo)?;
        let (head, checked_out) = (targets.history.resolve("HEAD")?, repo.current_branch()?);
        let card_branches = targets.history.tips(&format!("refs/heads/{}/", git::CARD_BRANCHES))?;
        let digest = git::digest([format!("{:?}", (&targets.tips, &head, &checked_out))]);
        Ok(Self { repo, targets, head, checked_out, card_branches, digest })
    }

    pub fn tip_of(&self, branch: &str) -> Result<Option<Sha>, GitError> {
        match branch.split_once('/') {
            Some((git::CARD_BRANCHES, name)) => Ok(self.card_branches.get(name).cloned()),
            _ => self.targets.history.branch_tip(branch),
        }
    }
}

impl Standing {
    /// No checkout, index or ref is touched.
    pub fn read(
        home: &Home,
        refs: &RefsNow,
        (id, card): (&CardId, &Card),
        work: &WorkExtent,
        tries_a_merge: bool,
    ) -> Result<Self, GitError> {
        let targets = &refs.targets;
        let moved = if work.branch == card.checked_sha { None } else { targets.moved(card)? };
        let holds = |tip: &Sha| match targets.plainly_holds(tip) {
            Some(is_held) => Ok(is_held),
            None => CardMemo::open(home, id)
                .recall("merged", (tip, &targets.tips), || targets.holds(tip)),
        };
        let is_merged = match (&moved, work.tip.as_ref().zip(card.base_sha.as_ref())) {
            (Some(moved), _) => moved.is_checked_merged,
            (None, Some((tip, base))) if card.status == CardStatus::Shipped => {
                // A branch that has left its checked commit and is no alarm has been merged.
                work.has_left_its_check
                    || targets.count_reached(base, std::slice::from_ref(tip))? > 0
                    || holds(tip)?
            }
            _ => false,
        };
        let is_merged = is_merged || card.merge_sha.is_some();
        let mut standing = Self { moved, is_merged, ..Self::default() };
        if let Some(end) = work.commits.last().filter(|_| tries_a_merge && !is_merged) {
            let tried = standing.try_merge(home, refs, (id, card), end);
            standing.is_in_doubt = tried.or_log("try a merge").is_none();
        }
        Ok(standing)
    }

    fn try_merge(
        &mut self,
        home: &Home,
        refs: &RefsNow,
        (id, card): (&CardId, &Card),
        end: &Sha,
    ) -> Result<(), GitError> {
        let Some(head) = &refs.head else { return Ok(()) };
        let conflicts = |question, commit: &Sha| {
            if card.base_sha == refs.head || refs.targets.plain_merge(head, commit).is_some() {
                return Ok::<_, GitError>(None);
            }
            CardMemo::open(home, id).recall(question, (head, commit), || {
                Ok(match base::merge(refs.repo, head, commit)? {
                    Merge::Tree(_) => None,
                    Merge::Conflict(files) => Some(files),
                })
            })
        };
        if let Some(files) = conflicts("conflicts", end)? {
            let later = self.moved.as_ref().map(|it| conflicts("laterConflicts", &it.tip));
            let is_resolved = later.transpose()? == Some(None);
            let target = refs.checked_out.clone().unwrap_or_else(|| text::short_sha(head).into());
            self.conflict = Some(MergeConflict { target, files, is_resolved, worktree: None });
        }
        self.merges_cleanly = Some(self.conflict.as_ref().is_none_or(|it| it.is_resolved));
        Ok(())
    }

    pub fn add_to(self, card: &mut CardDetail, home: &Home) {
        let worktree = || Some(home.worktree(&card.id)).filter(|it| it.is_dir());
        card.conflict = self.conflict.map(|it| MergeConflict { worktree: worktree(), ..it });
        card.moved = self.moved;
        card.merged = self.is_merged;
        card.merges_cleanly = self.merges_cleanly;
    }
}
