//! What a worktree's index lists, and an index of our own to work on in its place.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::TempDir;

use super::{Git, GitError, Worktree};
use crate::ids::Sha;

pub(super) const SUBMODULE_MODE: &str = "160000";
/// More files than this are stored as one pack, for which git waits on the disk only once.
const MOST_LOOSE_OBJECTS: usize = 100;

/// One file of an index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    pub path: PathBuf,
    pub blob: Sha,
    pub is_submodule: bool,
    skips_worktree: bool,
    is_assumed_unchanged: bool,
}

pub fn entries(git: Git) -> Result<Vec<IndexEntry>, GitError> {
    let listing = git.args(["ls-files", "--stage", "-v", "-z"]).bytes()?;
    Ok(listing.split(|&byte| byte == 0).filter_map(entry).collect())
}

/// `<tag> <mode> <blob> <stage>\t<path>`
fn entry(record: &[u8]) -> Option<IndexEntry> {
    let tab = record.iter().position(|&byte| byte == b'\t')?;
    let mut fields = str::from_utf8(&record[..tab]).ok()?.split(' ');
    let (tag, mode, blob) = (fields.next()?, fields.next()?, fields.next()?);
    Some(IndexEntry {
        path: OsStr::from_bytes(&record[tab + 1..]).into(),
        blob: blob.into(),
        is_submodule: mode == SUBMODULE_MODE,
        skips_worktree: matches!(tag, "S" | "s"),
        is_assumed_unchanged: matches!(tag, "h" | "s"),
    })
}

/// When each file had been written as git last read it, in seconds and nanoseconds.
pub(super) fn times(git: Git) -> Result<BTreeMap<PathBuf, (i64, i64)>, GitError> {
    let listing = git.args(["ls-files", "--debug", "-z"]).bytes()?;
    // After each path come five lines about it, and then at once the next path.
    let mut records = listing.split(|&byte| byte == 0);
    let (mut path, mut times) = (records.next().unwrap_or_default(), BTreeMap::new());
    for record in records {
        let parts = Vec::from_iter(record.splitn(6, |&byte| byte == b'\n'));
        let time = || {
            let time = str::from_utf8(parts.get(1)?).ok()?.strip_prefix("  mtime: ")?;
            let (seconds, nanoseconds) = time.split_once(':')?;
            seconds.parse().ok().zip(nanoseconds.parse().ok())
        };
        times.extend(time().map(|time| (OsStr::from_bytes(path).into(), time)));
        path = parts.get(5).copied().unwrap_or_default();
    }
    Ok(times)
}

/// The files at which git has been told not to look. One that is marked skip-worktree and absent
/// is not among them, since that is how a sparse checkout leaves it.
pub(super) fn marked(worktree: &Worktree, deadline: Instant) -> Result<Vec<PathBuf>, GitError> {
    let is_marked = |entry: &IndexEntry| {
        if entry.skips_worktree {
            return worktree.path.join(&entry.path).symlink_metadata().is_ok();
        }
        entry.is_assumed_unchanged
    };
    let all = entries(worktree.git().until(deadline))?;
    Ok(all.into_iter().filter(is_marked).map(|entry| entry.path).collect())
}

/// A temporary index, through which git sees a folder while the real index stays untouched.
pub(super) struct PrivateIndex {
    worktree: Worktree,
    folder: TempDir,
    pub deadline: Instant,
}

impl PrivateIndex {
    pub fn empty(worktree: &Worktree, deadline: Instant) -> Result<Self, GitError> {
        let folder = TempDir::with_prefix_in("tribe-index-", &worktree.git_dir);
        let folder = folder.map_err(GitError::at(&worktree.git_dir))?;
        Ok(Self { worktree: worktree.clone(), folder, deadline })
    }

    pub fn copy_of(worktree: &Worktree, deadline: Instant) -> Result<Self, GitError> {
        let index = Self::empty(worktree, deadline)?;
        let real = worktree.git_dir.join("index");
        copy(&real, &index.file()).map_err(GitError::at(&real))?;
        Ok(index)
    }

    /// Makes the [`marked`] files like any other.
    pub fn unmark(&self, marked: &[PathBuf]) -> Result<(), GitError> {
        // Given both options at once, git heeds only one.
        self.update(&["--no-assume-unchanged"], marked)?;
        self.update(&["--no-skip-worktree"], marked)
    }

    pub fn git(&self) -> Git {
        self.worktree
            .git()
            .without_hooks()
            .config("core.splitIndex=false")
            .config("core.safecrlf=false")
            .config("core.ignoreStat=false")
            .env("GIT_DIR", &self.worktree.git_dir)
            .env("GIT_WORK_TREE", &self.worktree.path)
            .env("GIT_INDEX_FILE", self.file())
            .until(self.deadline)
    }

    /// `git update-index` of these paths, if there are any.
    pub fn update(&self, options: &[&str], paths: &[impl AsRef<Path>]) -> Result<(), GitError> {
        if paths.is_empty() {
            return Ok(());
        }
        if Instant::now() >= self.deadline {
            let command = "update-index".to_owned();
            return Err(GitError::Run { command, source: ErrorKind::TimedOut.into() });
        }
        let ended = paths.iter().flat_map(|it| [it.as_ref().as_os_str().as_bytes(), b"\0"]);
        let mut git = self.git();
        if paths.len() > MOST_LOOSE_OBJECTS {
            git = git.config("core.bigFileThreshold=0");
        }
        let update = git.arg("update-index").args(options).args(["-z", "--stdin"]);
        update.stdin(ended.flatten().copied().collect::<Vec<_>>()).run()
    }

    /// A git that was killed at its deadline leaves its lock, and nobody else uses this index.
    pub fn unlock(&self) -> Result<(), GitError> {
        let lock = self.file().with_extension("lock");
        match std::fs::remove_file(&lock) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(GitError::at(&lock)),
        }
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("index")
    }
}

/// Git distrusts the cached `stat` of a file that is as new as the index. A copy with a later time
/// would make it miss an edit that kept the size and came in the same tick as the `git add`.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}
