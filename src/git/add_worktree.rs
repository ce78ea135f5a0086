//! Adding a worktree on a new branch, at a cost that does not grow with the number of worktrees.
//!
//! `git worktree add` reads every other worktree, and can fail on one that is half added. Where a
//! worktree is only the three files of gitrepository-layout(5), they are put in place in one step,
//! and git is left the checkout.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GitError, Repo, Worktree};

/// The settings under which `git worktree add` writes other files, or runs the owner's hooks.
const SPECIAL_SETTINGS: &str =
    r"^(extensions\.|worktree\.|hook\.|core\.(sparsecheckout|worktree|hookspath|sharedrepository))";

/// A repository in which `git worktree add` would do no more than [`Plain::add_worktree`] does.
pub struct Plain(Repo);

impl Plain {
    pub fn of(repo: &Repo) -> Option<Self> {
        let special = repo.git().args(["config", "--get-regexp", SPECIAL_SETTINGS]);
        let has_hook = repo.common_dir().join("hooks/post-checkout").exists();
        (!has_hook && matches!(special.text_if_found(), Ok(None))).then(|| Self(repo.clone()))
    }

    /// Neither the folder nor the branch exists. `path` is absolute.
    pub fn add_worktree(
        &self,
        path: &Path,
        branch: &str,
        base: &str,
        deadline: Duration,
    ) -> Result<(), GitError> {
        let git_dir = self.link(path, branch).map_err(GitError::at(path))?;
        let git = Worktree { path: path.to_owned(), git_dir }.git().deadline(deadline);
        git.args(["reset", "--hard", "--quiet", "--no-recurse-submodules", base, "--"]).run()
    }

    fn link(&self, path: &Path, branch: &str) -> io::Result<PathBuf> {
        let line =
            |key: &str, path: &Path| [key.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat();
        let (common_dir, dot_git) = (self.0.common_dir(), path.join(".git"));
        let draft = tempfile::TempDir::with_prefix_in("tribe-worktree-", common_dir)?;
        fs::write(draft.path().join("gitdir"), line("", &dot_git))?;
        fs::write(draft.path().join("commondir"), "../..\n")?;
        fs::write(draft.path().join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        fs::create_dir_all(path)?;
        fs::create_dir_all(common_dir.join("worktrees"))?;

        let name = path.file_name().unwrap_or_default().display();
        let (mut git_dir, mut number) = (common_dir.join(format!("worktrees/{name}")), 0);
        loop {
            // First, or a prune would take the entry for that of a worktree that was deleted.
            fs::write(&dot_git, line("gitdir: ", &git_dir))?;
            match fs::rename(draft.path(), &git_dir) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists
                    ) =>
                {
                    number += 1;
                    git_dir.set_file_name(format!("{name}{number}"));
                }
                moved => return moved.map(|()| git_dir),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Git;
    use crate::git::scratch::Scratch;

    #[test]
    fn git_takes_it_for_one_of_its_own() {
        let scratch = Scratch::new();
        scratch.write("file", "text");
        let base = scratch.commit("Start");
        scratch.git("worktree add -b theirs ../theirs/side");
        let path = scratch.path().with_file_name("our folder").join("side");
        let plain = Plain::of(&scratch.repo()).unwrap();
        plain.add_worktree(&path, "a/b", &base, Duration::from_secs(600)).unwrap();

        scratch.git("worktree prune");
        scratch.git("fsck");
        let entry = format!("worktree {}\nHEAD {base}\nbranch refs/heads/a/b", path.display());
        let listed = scratch.git("worktree list --porcelain");
        assert!(listed.contains(&entry) && listed.contains("refs/heads/theirs"), "{listed}");
        assert_eq!(fs::read(path.join("file")).unwrap(), b"text");
        Git::at(scratch.path()).args(["worktree", "remove"]).arg(&path).run().unwrap();
    }

    #[test]
    fn a_hook_or_a_sparse_checkout_is_left_to_git() {
        let (hooked, sparse) = (Scratch::new(), Scratch::new());
        hooked.write(".git/hooks/post-checkout", "");
        sparse.git("sparse-checkout set docs");
        assert!(Plain::of(&hooked.repo()).is_none() && Plain::of(&sparse.repo()).is_none());
    }
}
