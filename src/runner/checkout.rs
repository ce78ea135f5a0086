//! A card's worktree.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use super::setback::Setback;
use super::shift::Shift;
use crate::git::{Git, GitError, History, Repo, Worktree, status};
use crate::home::Home;
use crate::home::file::{self, FileError};

/// A checkout may fetch large files, and a removal may meet a million small ones.
const PATIENCE: Duration = Duration::from_secs(3600);

/// A file's name, size and time of change. A missing file has neither.
type Stamp = (String, Option<(u64, i64, i64)>);

pub struct Checkout(Worktree);

impl Checkout {
    /// None unless the card's folder is a worktree of this repository.
    pub fn find(home: &Home, repo: &Repo, id: &str) -> Option<Self> {
        let path = home.worktree(id);
        let found = path.join(".git").exists().then(|| Repo::discover(&path).ok()?)??;
        (found.common_dir() == repo.common_dir()).then(|| Self(found.worktree().clone()))
    }

    /// Makes the branch and the worktree, as far as they are missing.
    pub fn ensure(
        shift: &Shift,
        history: &History,
        id: &str,
        branch: &str,
        base: &str,
    ) -> Result<Self, Setback> {
        let Shift { home, repo, .. } = shift;
        let path = home.worktree(id);
        // It proves that what a crash left in the folder is half a checkout, and nobody's work.
        let unfinished = home.attempt_dir(id).join("checking-out");
        let was_cut_short = unfinished.exists();
        if was_cut_short && path.exists() {
            fs::remove_dir_all(&path).map_err(file::unwritable(&path))?;
        }
        if !path.exists() {
            fs::write(&unfinished, "").map_err(file::unwritable(&unfinished))?;
            let tip = history.resolve(&format!("refs/heads/{branch}"))?;
            if was_cut_short || tip.is_some() {
                Self::forget(home, repo, id);
            }
            let add = repo.git().deadline(PATIENCE).args(["worktree", "add", "--quiet"]);
            match (tip, &shift.plain) {
                (None, Some(plain)) => plain.add_worktree(&path, branch, base, PATIENCE)?,
                (None, None) => alone(add.args(["-b", branch, "--"]).arg(&path).arg(base))?,
                (Some(_), _) => alone(add.arg("--").arg(&path).arg(branch))?,
            }
            crate::crash_point::reach("checked out");
            file::remove(&unfinished)?;
        }
        Self::find(home, repo, id).ok_or_else(|| {
            Setback::Question(format!(
                "{} is not a worktree of this repository\n\nMove it aside, or if the repository \
                 has moved, run `git worktree repair` there. Then answer.",
                path.display()
            ))
        })
    }

    /// Git goes on listing a folder that was deleted, and would neither make it again nor let go of
    /// its branch.
    pub fn forget(home: &Home, repo: &Repo, id: &str) {
        if !home.worktree(id).exists() {
            let _ = repo.git().args(["worktree", "remove", "-ff"]).arg(home.worktree(id)).run();
        }
    }

    pub fn worktree(&self) -> &Worktree {
        &self.0
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    pub fn is_set_up(&self) -> bool {
        self.setup_record().exists()
    }

    /// What `--setup` left uncommitted, such as a copied `.env`, is not the agent's to commit.
    pub fn note_set_up(&self) -> Result<(), Setback> {
        let changes = status::read(self.0.git())?.changes;
        let stamps: Vec<_> = changes.iter().map(|change| self.stamp(&change.path)).collect();
        Ok(file::write(&self.setup_record(), &stamps)?)
    }

    /// Leaves out what is still as `--setup` left it.
    pub fn uncommitted(&self) -> Result<Vec<PathBuf>, GitError> {
        let set_up: Result<Option<BTreeSet<Stamp>>, FileError> = file::read(&self.setup_record());
        let set_up = set_up.ok().flatten().unwrap_or_default();
        let paths = status::read(self.0.git())?.changes.into_iter().map(|change| change.path);
        Ok(paths.filter(|path| !set_up.contains(&self.stamp(path))).collect())
    }

    /// Without its link, git in the folder would work on whatever repository lies above it.
    pub fn is_intact(&self) -> bool {
        self.path().join(".git").exists()
    }

    /// Why a commit that is made here would not land on the branch, if it would not.
    pub fn detour(&self, branch: &str) -> Result<Option<String>, GitError> {
        if let Some(operation) = self.0.operation() {
            return Ok(Some(format!("a {operation} is unfinished in the worktree")));
        }
        let has_left = self.0.branch()?.as_deref() != Some(branch);
        Ok(has_left.then(|| format!("the worktree is not on the branch {branch}")))
    }

    /// Why the branch is not all that there is to this worktree, if it is not.
    pub fn loose_ends(&self, branch: &str) -> Result<Option<String>, GitError> {
        if let Some(detour) = self.detour(branch)? {
            return Ok(Some(detour));
        }
        let files = self.uncommitted()?;
        Ok((!files.is_empty()).then(|| format!("these files are uncommitted: {}", list(&files))))
    }

    /// Why removing it would lose commits, if it would: its submodules' repositories go with it.
    pub fn unshared_commits(&self) -> Result<Option<String>, GitError> {
        let ahead = submodule_ahead(&self.0)?;
        let name = ahead.as_ref().and_then(|folder| folder.strip_prefix(self.path()).ok());
        Ok(name
            .map(|it| format!("the submodule {} has commits that are nowhere else", it.display())))
    }

    /// The caller has saved whatever is worth keeping. One that its owner has locked stays.
    pub fn remove(self, repo: &Repo) -> Result<(), GitError> {
        repo.git().deadline(PATIENCE).args(["worktree", "remove", "--force"]).arg(self.path()).run()
    }

    /// It is among git's files for this worktree, so it goes when the worktree does.
    fn setup_record(&self) -> PathBuf {
        self.0.git_dir.join("tribe-setup.json")
    }

    fn stamp(&self, path: &Path) -> Stamp {
        let found = self.path().join(path).symlink_metadata().ok();
        (path.display().to_string(), found.map(|it| (it.len(), it.ctime(), it.ctime_nsec())))
    }
}

/// `git submodule foreach` would fail on one that `.gitmodules` does not list.
fn submodule_ahead(worktree: &Worktree) -> Result<Option<PathBuf>, GitError> {
    let index = worktree.git().args(["ls-files", "--stage", "-z"]).text()?;
    let links = index.split('\0').filter_map(|it| it.strip_prefix("160000 ")?.split_once('\t'));
    for folder in links.map(|(_, name)| worktree.path.join(name)) {
        let found = Repo::discover(&folder).ok().flatten();
        let Some(submodule) = found.filter(|it| it.root() == folder) else { continue };
        let unpushed = ["rev-list", "-1", "HEAD", "--branches", "--not", "--remotes", "--tags"];
        if !submodule.git().args(unpushed).text()?.is_empty() {
            return Ok(Some(folder));
        }
        if let Some(nested) = submodule_ahead(submodule.worktree())? {
            return Ok(Some(nested));
        }
    }
    Ok(None)
}

/// One `git worktree add` can fail on the half-written files of another.
fn alone(add: Git) -> Result<(), GitError> {
    static ADDING: Mutex<()> = Mutex::new(());
    let _turn = ADDING.lock();
    add.run()
}

pub fn list(files: &[impl AsRef<Path>]) -> String {
    const SHOWN: usize = 20;
    let names = files.iter().take(SHOWN).map(|path| path.as_ref().display().to_string());
    let more = (files.len() > SHOWN).then(|| format!("and {} more", files.len() - SHOWN));
    names.chain(more).collect::<Vec<_>>().join(", ")
}
