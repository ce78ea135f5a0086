//! Making a commit of a worktree's uncommitted work, without touching its index or its files.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use super::status::{Change, Kind, Status};
use super::{GitError, Worktree};

/// The changes to save, and those that are too large, unreadable or in another repository.
#[derive(Debug, Default)]
pub struct Selection<'a> {
    written: Vec<&'a Path>,
    deleted: Vec<&'a Path>,
    pub left_out: Vec<&'a Path>,
}

/// Takes the smallest files first, so that one huge artifact cannot crowd out the sources.
pub fn select<'a>(worktree: &Worktree, changes: &'a [Change], cap: u64) -> Selection<'a> {
    let mut selection = Selection::default();
    let mut sized = Vec::new();
    for Change { path, kind } in changes {
        match kind {
            Kind::Staged => {}
            Kind::Deleted => selection.deleted.push(path),
            Kind::Nested => selection.left_out.push(path),
            Kind::Written => match readable_size(&worktree.path.join(path)) {
                Ok(size) => sized.push((size, path)),
                Err(error) if error.kind() == ErrorKind::NotFound => selection.deleted.push(path),
                Err(_) => selection.left_out.push(path),
            },
        }
    }
    sized.sort();
    let mut total = 0_u64;
    for (size, path) in sized {
        total = total.saturating_add(size);
        if total <= cap { selection.written.push(path) } else { selection.left_out.push(path) }
    }
    selection.left_out.sort();
    selection
}

fn readable_size(path: &Path) -> io::Result<u64> {
    let found = path.symlink_metadata()?;
    if found.is_file() {
        File::open(path)?;
    } else if !found.is_symlink() && !found.is_dir() {
        return Err(ErrorKind::Unsupported.into());
    }
    Ok(found.len())
}

/// Commits the selection on top of HEAD, and creates the ref `name` for it.
pub fn commit(
    worktree: &Worktree,
    status: &Status,
    selection: &Selection,
    name: &str,
    deadline: Instant,
) -> Result<(), GitError> {
    let folder = tempfile::Builder::new().prefix("tribe-index-").tempdir_in(&worktree.git_dir);
    let folder = folder.map_err(GitError::at(&worktree.git_dir))?;
    let index = folder.path().join("index");
    copy_index(&worktree.git_dir.join("index"), &index).map_err(GitError::at(&index))?;
    let git = || {
        worktree
            .git()
            .without_hooks()
            .config("core.splitIndex=false")
            .config("core.safecrlf=false")
            .env("GIT_INDEX_FILE", &index)
            .until(deadline)
    };

    let updates = [
        (&["--force-remove"][..], &selection.deleted),
        (&["--add", "--remove", "--replace"], &selection.written),
    ];
    for (options, paths) in updates.into_iter().filter(|(_, paths)| !paths.is_empty()) {
        let paths = paths.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat());
        let update = git().arg("update-index").args(options).args(["-z", "--stdin"]);
        update.stdin(paths.collect::<Vec<_>>()).run()?;
    }
    let tree = git().arg("write-tree").text()?;

    let mut commit = git().args(["commit-tree", "--no-gpg-sign", &tree]);
    commit = commit.args(status.head.iter().flat_map(|head| ["-p", head]));
    for role in ["AUTHOR", "COMMITTER"] {
        commit = commit.env(&format!("GIT_{role}_NAME"), "tribe");
        commit = commit.env(&format!("GIT_{role}_EMAIL"), "tribe@localhost");
    }
    let message = format!("Uncommitted work in {}\n", worktree.path.display());
    let sha = commit.stdin(message).text()?;
    git().args(["update-ref", name, &sha, ""]).run()
}

/// Git distrusts the cached `stat` of a file that is as new as the index. A copy with a later time
/// would make it miss an edit that kept the size and came in the same tick as the `git add`.
fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = fs::File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    copy.set_modified(original.metadata()?.modified()?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::git::scratch::Scratch;
    use crate::git::status;

    /// Returns what was left out.
    fn save(scratch: &Scratch, cap: u64) -> Vec<String> {
        let worktree = &scratch.repo().worktrees()[0];
        let status = status::read(scratch.repo().git()).unwrap();
        let selection = select(worktree, &status.changes, cap);
        let deadline = Instant::now() + Duration::from_secs(600);
        commit(worktree, &status, &selection, "refs/tribe/saved", deadline).unwrap();
        selection.left_out.iter().map(|path| path.display().to_string()).collect()
    }

    fn saved_files(scratch: &Scratch) -> String {
        scratch.git("ls-tree -r --name-only refs/tribe/saved").replace('\n', " ")
    }

    #[test]
    fn the_commit_has_the_files_as_they_are_and_the_index_is_untouched() {
        for scratch in Scratch::of_each_format() {
            for file in ["edited", "gone", "kept", "was-folder/inner", "was-file"] {
                scratch.write(file, "old");
            }
            scratch.write(".gitignore", "ignored");
            let head = scratch.commit("Start");
            scratch.write("edited", "staged");
            scratch.git("add edited");
            fs::remove_file(scratch.path().join("gone")).unwrap();
            fs::remove_file(scratch.path().join("was-file")).unwrap();
            fs::remove_dir_all(scratch.path().join("was-folder")).unwrap();
            std::os::unix::fs::symlink(".", scratch.path().join("was-folder")).unwrap();
            for file in ["edited", "-new *", "ignored", "was-file/inner"] {
                scratch.write(file, "latest");
            }
            let index = fs::read(scratch.path().join(".git/index")).unwrap();

            assert_eq!(save(&scratch, 1000), [""; 0]);
            let expected = "-new * .gitignore edited kept was-file/inner was-folder";
            assert_eq!(saved_files(&scratch), expected);
            assert_eq!(scratch.git("show refs/tribe/saved:edited"), "latest");
            assert_eq!(scratch.git("rev-parse refs/tribe/saved^"), head);
            assert_eq!(fs::read(scratch.path().join(".git/index")).unwrap(), index);
        }
    }

    #[test]
    fn the_largest_files_and_other_repositories_are_left_out() {
        let scratch = Scratch::new();
        scratch.write("a-large", [0; 7]);
        scratch.write("b-medium", [0; 6]);
        scratch.write("c-small", [0; 4]);
        scratch.git("init inner");
        assert_eq!(save(&scratch, 10), ["a-large", "inner/"]);
        assert_eq!(saved_files(&scratch), "b-medium c-small");
    }

    #[test]
    fn a_conflict_is_saved_with_its_markers() {
        let scratch = Scratch::new();
        scratch.commit("Start");
        for branch in ["side", "main"] {
            scratch.git(&format!("checkout -B {branch} main"));
            scratch.write("file", branch);
            scratch.commit(branch);
        }
        assert!(scratch.command("merge side").run().is_err());
        save(&scratch, 1000);
        assert!(scratch.git("show refs/tribe/saved:file").starts_with("<<<<<<<"));
        assert_eq!(scratch.git("status --porcelain"), "AA file");
    }
}
