//! Noticing that refs have moved, without reading them.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::repo::linked_git_dirs;

/// Changes whenever a branch moves or a commit is made in any worktree, and also when refs are
/// merely packed. It only lists folders and calls `stat`.
pub fn fingerprint(common_dir: &Path) -> u64 {
    let mut total = stamp(&common_dir.join("packed-refs"));
    total ^= stamp_all_below(&common_dir.join("refs/heads"));
    for git_dir in linked_git_dirs(common_dir).iter().map(AsRef::as_ref).chain([common_dir]) {
        // The log grows even when two commits share a clock tick and a recycled inode.
        for file in ["HEAD", "logs/HEAD", "reftable/tables.list"] {
            total ^= stamp(&git_dir.join(file));
        }
    }
    total
}

fn stamp_all_below(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.fold(0, |total, entry| match entry.path() {
        path if entry.file_type().is_ok_and(|kind| kind.is_dir()) => total ^ stamp_all_below(&path),
        path if path.extension().is_some_and(|extension| extension == "lock") => total,
        path => total ^ stamp(&path),
    })
}

fn stamp(file: &Path) -> u64 {
    let Ok(found) = fs::metadata(file) else { return 0 };
    let mut hasher = DefaultHasher::new();
    (file, found.ino(), found.len(), found.mtime(), found.mtime_nsec()).hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn it_changes_with_each_move_of_a_ref_and_not_with_work_on_files() {
        for scratch in Scratch::of_each_format() {
            let common_dir = scratch.path().join(".git");
            let mut seen = fingerprint(&common_dir);
            for step in [
                "commit --allow-empty -m one",
                "commit --allow-empty -m two",
                "branch deep/side",
                "update-ref refs/heads/deep/side HEAD~1",
                "worktree add --detach ../loose",
                "-C ../loose commit --allow-empty -m three",
            ] {
                scratch.git(step);
                assert_ne!(std::mem::replace(&mut seen, fingerprint(&common_dir)), seen, "{step}");
            }
            scratch.write("file", "text");
            scratch.git("add file");
            assert_eq!(fingerprint(&common_dir), seen);
        }
    }
}
