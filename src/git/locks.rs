//! The lock files by which git claims an index, a ref or its config.

use std::fs;
use std::path::{Path, PathBuf};

/// Folders that can be huge and hold no lock that would stop a later git.
const PASSED_OVER: [&str; 3] = ["hooks", "lfs", "rr-cache"];

/// Every lock in the repository, its worktrees and its submodules.
pub fn find(common_dir: &Path) -> Vec<PathBuf> {
    let mut locks = Vec::new();
    search(common_dir, &mut locks);
    locks.sort();
    locks
}

fn search(folder: &Path, locks: &mut Vec<PathBuf>) {
    // A branch may have any name, so names mean something only in a git dir.
    let is_git_dir = || folder.join("HEAD").is_file() && folder.join("config").is_file();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            // Git creates `packed-refs.new` exclusively too, and fails if one is left.
            if path.extension().is_some_and(|e| e == "lock") || name == "packed-refs.new" {
                locks.push(path);
            }
        } else if name == "objects" && is_git_dir() {
            locks.extend(Some(path.join("maintenance.lock")).filter(|lock| lock.exists()));
        } else if !(PASSED_OVER.iter().any(|passed| name == *passed) && is_git_dir()) {
            search(&path, locks);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn locks_are_found_wherever_git_takes_them() {
        let scratch = Scratch::new();
        let common_dir = scratch.path().join(".git");
        let locks = [
            "index.lock",
            "objects/maintenance.lock",
            "packed-refs.new",
            "refs/heads/hooks/x.lock",
            "worktrees/side/HEAD.lock",
        ];
        for file in locks.iter().chain(&["hooks/Gemfile.lock", "worktrees/side/locked"]) {
            scratch.write(&format!(".git/{file}"), "");
        }
        assert_eq!(find(&common_dir), locks.map(|lock| common_dir.join(lock)));
    }
}
