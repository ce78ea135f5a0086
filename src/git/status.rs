//! What is uncommitted in a worktree. It always comes from the git program: libgit2 reports the
//! absent files of a sparse checkout as deleted.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::index::{self, PrivateIndex};
use super::{Git, GitError, Worktree};
use crate::ids::Sha;

const TIMEOUT: Duration = Duration::from_secs(600);

/// It prints what [`head`] and [`lines`] read.
pub const COMMAND: [&str; 6] =
    ["status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorktreeStatus {
    /// None on an unborn branch.
    pub head: Option<Sha>,
    /// Every file that differs from HEAD or the index.
    pub changes: Vec<FileChange>,
    /// Those of them that `git status` omits, being marked skip-worktree or assume-unchanged.
    pub hidden: BTreeSet<PathBuf>,
    /// What git said of a place that it could not look into, and then passed over.
    pub unreadable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    pub path: PathBuf,
    pub kind: ChangeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    /// The index has it exactly as the worktree does.
    Staged,
    /// New, modified or in conflict.
    Written,
    Deleted,
    /// A submodule with changes inside it, or an untracked repository.
    Nested,
}

/// All that is uncommitted, each untracked file included.
pub fn read(worktree: &Worktree) -> Result<WorktreeStatus, GitError> {
    let deadline = Instant::now() + TIMEOUT;
    let mut status = run(worktree.git().until(deadline), "-uall")?;
    let marked = index::marked(worktree, deadline)?;
    if !marked.is_empty() {
        let index = PrivateIndex::copy_of(worktree, deadline)?;
        index.unmark(&marked)?;
        let shown = std::mem::replace(&mut status, run(index.git(), "-uall")?);
        status.note_hidden(&shown);
    }
    Ok(status)
}

/// The changes to tracked files, and an index in which none of them is hidden.
pub(super) fn read_tracked(
    worktree: &Worktree,
    deadline: Instant,
) -> Result<(WorktreeStatus, PrivateIndex), GitError> {
    let index = PrivateIndex::copy_of(worktree, deadline)?;
    // Few indexes have a marked file, so the changes are read without waiting to learn of one.
    let (marked, shown) = std::thread::scope(|scope| {
        let listing = std::thread::Builder::new()
            .spawn_scoped(scope, || index::marked(worktree, deadline))
            .map_err(|source| GitError::Run { command: "ls-files".to_owned(), source })?;
        let shown = run(index.git(), "-uno");
        let marked = listing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok::<_, GitError>((marked?, shown?))
    })?;
    if marked.is_empty() {
        return Ok((shown, index));
    }
    index.unmark(&marked)?;
    let mut status = run(index.git(), "-uno")?;
    status.note_hidden(&shown);
    Ok((status, index))
}

/// The files that this index lacks and that are not ignored.
pub(super) fn read_untracked(index: &PrivateIndex) -> Result<WorktreeStatus, GitError> {
    let (listing, unreadable) = list(index.git(), &["ls-files", "-zo", "--exclude-standard"])?;
    let paths = listing.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    let changes = paths.map(|path| change(StatusLine { path, ..StatusLine::default() })).collect();
    Ok(WorktreeStatus { changes, unreadable, ..WorktreeStatus::default() })
}

impl WorktreeStatus {
    fn note_hidden(&mut self, shown: &Self) {
        self.hidden = self.changes.iter().map(|change| change.path.clone()).collect();
        for change in &shown.changes {
            self.hidden.remove(&change.path);
        }
    }
}

fn run(git: Git, untracked: &str) -> Result<WorktreeStatus, GitError> {
    let (listing, unreadable) = list(git, &[&COMMAND[..], &[untracked]].concat())?;
    let changes = lines(&listing).map(change).collect();
    Ok(WorktreeStatus { head: head(&listing), changes, unreadable, hidden: BTreeSet::new() })
}

/// What the command prints, and its first complaint of a place that it could not read. Such a
/// complaint does not make it fail.
fn list(git: Git, words: &[&str]) -> Result<(Vec<u8>, Option<String>), GitError> {
    let output = git.env("LC_ALL", "C").args(words).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    if !output.status.success() {
        return Err(GitError::Failed { command: words.join(" "), stderr });
    }
    // A warning of what it is "unable to access" is about a file of its own settings.
    let is_complaint = |line: &&str| {
        line.contains("could not open directory")
            || (line.ends_with("Permission denied") && !line.contains("unable to access"))
    };
    let complaint = stderr.lines().find(is_complaint);
    Ok((output.stdout, complaint.map(|line| line.trim_start_matches("warning: ").to_owned())))
}

/// Exactly what `git status --porcelain` prints.
pub fn porcelain(git: Git) -> Result<String, GitError> {
    Ok(String::from_utf8_lossy(&git.args(["status", "--porcelain"]).bytes()?).into_owned())
}

/// None on an unborn branch.
pub fn head(listing: &[u8]) -> Option<Sha> {
    let id = listing.split(|&byte| byte == 0).find_map(|it| it.strip_prefix(b"# branch.oid "))?;
    (id != b"(initial)").then(|| String::from_utf8_lossy(id).as_ref().into())
}

/// What `git status` says of a file. An untracked one has only its path.
#[derive(Default)]
pub struct StatusLine<'a> {
    /// A letter for the index and one for the worktree, or `.` where it is unchanged.
    pub states: &'a [u8],
    pub submodule: &'a [u8],
    /// The mode and the blob in the index. None in a conflict.
    pub staged: Option<[&'a [u8]; 2]>,
    pub path: &'a [u8],
}

pub fn lines(listing: &[u8]) -> impl Iterator<Item = StatusLine<'_>> {
    listing.split(|&byte| byte == 0).filter_map(|record| {
        let count = [(b'?', 2), (b'1', 9), (b'u', 11)]
            .into_iter()
            .find(|it| record.starts_with(&[it.0]))?
            .1;
        Some(match record.splitn(count, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [_, path] => StatusLine { path, ..StatusLine::default() },
            [_, states, submodule, _, mode, _, _, blob, path] => {
                StatusLine { states, submodule, staged: Some([mode, blob]), path }
            }
            [_, states, submodule, .., path] => {
                StatusLine { states, submodule, staged: None, path }
            }
            _ => return None,
        })
    })
}

fn change(line: StatusLine) -> FileChange {
    let kind = match (line.states, line.submodule) {
        ([], _) if line.path.ends_with(b"/") => ChangeKind::Nested,
        (_, [b'S', _, b'M', _] | [b'S', _, _, b'U']) => ChangeKind::Nested,
        ([_, b'.'], _) => ChangeKind::Staged,
        ([_, b'D'], _) if line.staged.is_some() => ChangeKind::Deleted,
        _ => ChangeKind::Written,
    };
    FileChange { path: OsStr::from_bytes(line.path).into(), kind }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn each_kind_of_change_is_told_apart() {
        let scratch = Scratch::new();
        assert_eq!(read(scratch.repo().worktree()).unwrap(), WorktreeStatus::default());
        for file in ["edited file", "gone", "staged"] {
            scratch.write(file, "old");
        }
        let head = scratch.commit("Start");
        for file in ["edited file", "staged", "new/one\ntwo"] {
            scratch.write(file, "new");
        }
        scratch.git("add staged");
        scratch.git("init inner");
        std::fs::remove_file(scratch.path().join("gone")).unwrap();

        let changes = [
            ("edited file", ChangeKind::Written),
            ("gone", ChangeKind::Deleted),
            ("staged", ChangeKind::Staged),
            ("inner/", ChangeKind::Nested),
            ("new/one\ntwo", ChangeKind::Written),
        ];
        let changes = changes.map(|(path, kind)| FileChange { path: path.into(), kind }).into();
        let expected = WorktreeStatus { head: Some(head), changes, ..WorktreeStatus::default() };
        assert_eq!(read(scratch.repo().worktree()).unwrap(), expected);
    }

    #[test]
    fn a_marked_file_counts_if_it_was_edited_and_not_if_a_sparse_checkout_omits_it() {
        let scratch = Scratch::new();
        for file in ["assumed", "both", "skipped", "untouched", "far/absent"] {
            scratch.write(file, "old");
        }
        scratch.commit("Start");
        scratch.git("update-index --assume-unchanged assumed both");
        scratch.git("update-index --skip-worktree both skipped untouched far/absent");
        std::fs::remove_dir_all(scratch.path().join("far")).unwrap();
        let edited = ["assumed", "both", "skipped"];
        edited.iter().for_each(|file| scratch.write(file, "newer"));

        let status = read(scratch.repo().worktree()).unwrap();
        assert_eq!(
            status.changes,
            edited.map(|it| FileChange { path: it.into(), kind: ChangeKind::Written })
        );
        assert_eq!(status.hidden, edited.map(PathBuf::from).into());
        assert_eq!(scratch.git("status --porcelain"), "");
    }
}
