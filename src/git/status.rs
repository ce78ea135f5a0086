//! What is uncommitted in a worktree. It always comes from the git program: libgit2 reports the
//! absent files of a sparse checkout as deleted.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Git, GitError, Sha};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// None on an unborn branch.
    pub head: Option<Sha>,
    /// Every file that differs from HEAD or the index, each untracked one included.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The index has it exactly as the worktree does.
    Staged,
    /// New, modified or in conflict.
    Written,
    Deleted,
    /// A submodule with changes inside it, or an untracked repository.
    Nested,
}

pub fn read(git: Git) -> Result<Status, GitError> {
    let options =
        ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"];
    Ok(parse(&git.arg("status").args(options).bytes()?))
}

/// Exactly what `git status --porcelain` prints.
pub fn porcelain(git: Git) -> Result<String, GitError> {
    Ok(String::from_utf8_lossy(&git.args(["status", "--porcelain"]).bytes()?).into_owned())
}

fn parse(listing: &[u8]) -> Status {
    let records = || listing.split(|&byte| byte == 0);
    let head = records().find_map(|record| record.strip_prefix(b"# branch.oid "));
    let head = head.filter(|id| *id != b"(initial)").map(|id| String::from_utf8_lossy(id).into());
    Status { head, changes: records().filter_map(change).collect() }
}

fn change(record: &[u8]) -> Option<Change> {
    let fields_before_path = match record.first()? {
        b'?' => 1,
        b'1' => 8,
        b'u' => 10,
        _ => return None,
    };
    let path = record.splitn(fields_before_path + 1, |&byte| byte == b' ').last()?;
    // After the type come the states in the index and the worktree, then four submodule flags.
    let kind = match record {
        [b'?', .., b'/'] => Kind::Nested,
        [b'?', ..] => Kind::Written,
        [_, _, _, _, _, b'S', _, b'M', ..] | [_, _, _, _, _, b'S', _, _, b'U', ..] => Kind::Nested,
        [b'1', _, _, b'.', ..] => Kind::Staged,
        [b'1', _, _, b'D', ..] => Kind::Deleted,
        _ => Kind::Written,
    };
    Some(Change { path: OsStr::from_bytes(path).into(), kind })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn each_kind_of_change_is_told_apart() {
        let scratch = Scratch::new();
        assert_eq!(read(scratch.repo().git()).unwrap(), Status::default());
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
            ("edited file", Kind::Written),
            ("gone", Kind::Deleted),
            ("staged", Kind::Staged),
            ("inner/", Kind::Nested),
            ("new/one\ntwo", Kind::Written),
        ];
        let changes = changes.map(|(path, kind)| Change { path: path.into(), kind }).into();
        assert_eq!(read(scratch.repo().git()).unwrap(), Status { head: Some(head), changes });
    }
}
