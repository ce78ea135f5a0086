//! A card's worktree.

mod checkout;
pub mod cited;
mod copies;
mod differences;
mod dirt;
mod furnish;
mod go_back;
pub mod hook_dirt;
mod lost;
pub mod retire;
mod save;
mod setup;
mod sorting;
mod submodules;
mod transfer;
pub mod wanted;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use copies::Copies;
pub use differences::differences;
pub use dirt::{Dirt, DirtSource, UncommittedFiles, changed_at};
pub use lost::{OldWork, forget, move_aside};
pub use save::SavedWorktree;

use super::error::CardError;
use crate::git::status::{self, WorktreeStatus};
use crate::git::{Git, GitError, History, Repo, Worktree, index};
use crate::home::cards::Card;
use crate::home::{Home, file, folder};
use crate::ids::CardId;

/// A checkout may fetch large files.
const TIMEOUT: Duration = Duration::from_secs(3600);

/// A file's name, size and time of change. A missing file has neither.
type Stamp = (String, Option<(u64, i64, i64)>);

pub struct CardWorktree {
    worktree: Worktree,
    home: Home,
    repo: Repo,
    id: CardId,
    /// Where in it the card's commands start, if not at the top.
    folder: Option<PathBuf>,
}

/// What a worktree is made from.
pub struct CardStart<'a> {
    pub card: &'a Card,
    pub plan: &'a str,
    pub branch: &'a str,
    pub base: &'a str,
}

impl CardWorktree {
    /// None if the card has no folder. One that is no worktree of this repository is an error.
    pub fn find(home: &Home, repo: &Repo, id: &CardId) -> Result<Option<Self>, GitError> {
        let path = home.worktree(id);
        if matches!(path.try_exists(), Ok(false)) {
            return Ok(None);
        }
        let worktree = repo.worktree_at(&path)?;
        let (home, repo, id) = (home.clone(), repo.clone(), id.to_owned());
        Ok(Some(Self { worktree, home, repo, id, folder: None }))
    }

    /// Makes the branch and the worktree, as far as they are missing, and puts back what a pause
    /// saved of a worktree that was lost. If `--setup` is still to run, that waits for
    /// [`Self::note_set_up`], so that the setup can neither overwrite the work nor pass for its author.
    pub fn ensure(
        home: &Home,
        repo: &Repo,
        has_setup: bool,
        history: &History,
        id: &CardId,
        start: &CardStart,
    ) -> Result<Self, CardError> {
        let (path, branch) = (home.worktree(id), start.branch);
        let tip = history.branch_tip(branch)?;
        let mut copies = Copies::read(home, history, id)?;
        let unfinished = home.checkout_marker(id);
        let was_cut_short = unfinished.exists();
        if was_cut_short {
            folder::remove(&path).map_err(file::unwritable(&path))?;
        } else {
            lost::mend(home, repo, id, &copies, tip.as_ref())?;
        }

        if matches!(path.try_exists(), Ok(false)) {
            copies.note_new_worktree(tip.as_ref())?;
            let mut lost = Vec::new();
            if was_cut_short || tip.is_some() || copies.was_begun() {
                let OldWork { refs, files } = forget(home, repo, id)?;
                for kept in refs.into_iter().chain(files.iter().map(ToString::to_string)) {
                    tracing::warn!("{id}: of its deleted worktree, kept {kept}");
                }
                lost.extend(files.into_iter().map(|it| it.path));
            }
            let parent = home.worktrees_dir();
            file::create_folder(&parent).map_err(file::unwritable(&parent))?;
            fs::write(&unfinished, "").map_err(file::unwritable(&unfinished))?;
            // If the branch was deleted too, the copy still has its commits.
            let base = copies.parent_of_due().unwrap_or(start.base);
            checkout::add(repo, &path, branch, tip.is_none().then_some(base))?;
            if let Some(card) = Self::find(home, repo, id)? {
                Dirt::note(
                    &card.worktree,
                    DirtSource::Checkout,
                    &UncommittedFiles::default(),
                    None,
                )?;
                card.furnish(start, &lost)?;
                card.sync_what_git_cannot_restore()?;
            }
            crate::crash_point::reach("checked out");
            file::remove(&unfinished)?;
        }
        let Ok(Some(mut card)) = Self::find(home, repo, id) else {
            return Err(CardError::Question(format!(
                "{} is not a worktree of this repository\n\nMove it aside, or if the repository \
                 has moved, run `git worktree repair` there. Then answer.",
                path.display()
            )));
        };
        card.folder = start.card.folder.as_ref().map(PathBuf::from);
        if !has_setup || card.is_set_up() {
            copies.put_back(&card)?;
        }
        copies.compare_with(&card)?;
        Ok(card)
    }

    pub fn worktree(&self) -> &Worktree {
        &self.worktree
    }

    pub fn path(&self) -> &Path {
        &self.worktree.path
    }

    /// Leaves out dirt, and what is still as it was copied or as `--setup` left it.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>, GitError> {
        let mut files = self.changed_since_setup(&status::read(&self.worktree)?);
        Dirt::leave_out(&self.worktree, &mut files)?;
        Ok(files)
    }

    fn changed_since_setup(&self, status: &WorktreeStatus) -> Vec<PathBuf> {
        // With no record to excuse it, every change counts.
        let set_up: BTreeSet<Stamp> = file::read_or_log(&self.setup_record()).unwrap_or_default();
        let paths = status.changes.iter().map(|change| change.path.clone());
        let copies = self.unchanged_copies();
        paths.filter(|path| !set_up.contains(&self.stamp(path)) && !copies.contains(path)).collect()
    }

    /// Without its link, git in the folder would work on whatever repository lies above it.
    pub fn is_intact(&self) -> bool {
        self.path().join(".git").exists()
    }

    /// Why a commit that is made here would not land on the branch, if it would not.
    pub fn why_off_branch(&self, branch: &str) -> Result<Option<String>, GitError> {
        if let Some(operation) = self.worktree.operation() {
            return Ok(Some(format!("a {operation} is unfinished in the worktree")));
        }
        let has_left = self.worktree.branch()?.as_deref() != Some(branch);
        Ok(has_left.then(|| format!("the worktree is not on the branch {branch}")))
    }

    /// Why the card cannot ship from this worktree, if it cannot. An edit to a file that is marked
    /// skip-worktree or assume-unchanged is no reason: like an ignored file, it is meant to stay
    /// here, and an agent that was sent back for it would commit it or undo it.
    pub fn why_unclean(&self, branch: &str) -> Result<Option<String>, CardError> {
        if let Some(reason) = self.why_off_branch(branch)? {
            return Ok(Some(reason));
        }
        let status = status::read(&self.worktree)?;
        let mut files = self.changed_since_setup(&status);
        let setup = self.setup_files()?;
        files.retain(|path| !status.hidden.contains(path) && !setup.has_made(path));
        Dirt::leave_out(&self.worktree, &mut files)?;
        Ok(name_uncommitted(&files))
    }

    /// The tracked files that `why_unclean` passes over and that a check would see, apart from what
    /// the checkout or the setup made of them.
    pub fn differing_from_the_commit(&self) -> Result<Vec<String>, CardError> {
        let (status, setup) = (status::read(&self.worktree)?, self.setup_files()?);
        let hidden = status.hidden.iter().map(|path| path.to_string_lossy().into_owned());
        let hidden = hidden.filter(|path| !setup.edited.contains_key(path));
        Ok(hidden.chain(Dirt::tracked_from_checks(&self.worktree)?).collect())
    }

    /// Why the branch is not all the work that there is in this worktree, if it is not.
    pub fn work_off_branch(&self, branch: &str) -> Result<Option<String>, GitError> {
        match self.why_off_branch(branch)? {
            Some(reason) => Ok(Some(reason)),
            None => Ok(name_uncommitted(&self.uncommitted()?)),
        }
    }

    /// Why removing it would lose work in a submodule, whose repository goes with it, if it would.
    pub fn work_in_submodules(&self) -> Result<Option<String>, GitError> {
        for submodule in submodules(&self.worktree)? {
            let name =
                submodule.path.strip_prefix(self.path()).unwrap_or(&submodule.path).display();
            let own = ["HEAD", "--branches", "--glob=refs/stas[h]", "--not", "--remotes", "--tags"];
            let inherited = format!("--glob={}/*", submodules::INHERITED);
            if !submodule.git().args(["rev-list", "-1"]).args(own).arg(inherited).text()?.is_empty()
            {
                return Ok(Some(format!("the submodule {name} has commits that are nowhere else")));
            }
            if let Some(file) = status::read(&submodule)?.hidden.first() {
                let file = file.display();
                return Ok(Some(format!("the submodule {name} has an uncommitted edit to {file}")));
            }
        }
        Ok(None)
    }

    /// Whether its owner has asked git to keep it, with `git worktree lock`.
    pub fn is_locked(&self) -> bool {
        self.worktree.git_dir.join("locked").exists()
    }

    /// It is among git's files for this worktree, so it goes when the worktree does.
    fn setup_record(&self) -> PathBuf {
        self.worktree.git_dir.join("tribe-setup.json")
    }

    fn stamp(&self, path: &Path) -> Stamp {
        let found = self.path().join(path).symlink_metadata().ok();
        (path.display().to_string(), found.map(|it| (it.len(), it.ctime(), it.ctime_nsec())))
    }
}

fn name_uncommitted(files: &[PathBuf]) -> Option<String> {
    (!files.is_empty()).then(|| format!("these files are uncommitted: {}", list(files)))
}

/// Each path that is not as it was committed, with the two letters of `git status`.
fn listing(git: Git) -> Result<BTreeMap<String, String>, GitError> {
    let status = ["status", "--porcelain", "-z", "-uall", "--ignored=matching", "--no-renames"];
    let listing = git.deadline(TIMEOUT).args(status).arg("--ignore-submodules").text()?;
    let entry = |record: &str| Some((record.get(3..)?.to_owned(), record.get(..2)?.to_owned()));
    Ok(listing.split('\0').filter_map(entry).collect())
}

/// Those that are checked out, at any depth. `git submodule foreach` would fail on one that
/// `.gitmodules` does not list.
fn submodules(worktree: &Worktree) -> Result<Vec<Worktree>, GitError> {
    let mut all = Vec::new();
    for entry in index::entries(worktree.git())?.into_iter().filter(|it| it.is_submodule) {
        if let Some(submodule) = Repo::with_top(&worktree.path.join(entry.path))? {
            all.push(submodule.worktree().clone());
            all.extend(submodules(submodule.worktree())?);
        }
    }
    Ok(all)
}

pub fn list(files: &[impl AsRef<Path>]) -> String {
    const SHOWN: usize = 20;
    crate::text::some_of(files.iter().map(|path| path.as_ref().display()), SHOWN)
}
