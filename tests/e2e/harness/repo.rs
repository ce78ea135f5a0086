//! A scratch repository or worktree, used as its owner would use it: from outside the campaign.

use std::fs;
use std::path::{Path, PathBuf};

use super::invocation::{Outcome, Words};
use super::sandbox::Sandbox;

pub struct Repo<'a> {
    pub(super) sandbox: &'a Sandbox,
    pub(super) path: PathBuf,
}

impl Repo<'_> {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn join(&self, file: impl AsRef<Path>) -> PathBuf {
        self.path.join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.sandbox.write(self.join(file), content)
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.join(file)).expect(file)
    }

    #[track_caller]
    pub fn try_git(&self, args: impl Words) -> Outcome {
        self.sandbox.brief_program("git", args).cwd(&self.path).run()
    }

    /// Runs a git that must succeed, and returns its stdout without the final newline.
    #[track_caller]
    pub fn git(&self, args: impl Words) -> String {
        self.try_git(args).exits(0).stdout.trim_end_matches('\n').to_owned()
    }

    /// Commits all that has changed, even if that is nothing, and returns the sha.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git("add --all");
        self.git(["commit", "--allow-empty", "--message", message]);
        self.head()
    }

    #[track_caller]
    pub fn head(&self) -> String {
        self.git("rev-parse HEAD")
    }

    /// The subjects of the commits in a range, oldest first.
    #[track_caller]
    pub fn subjects(&self, range: &str) -> Vec<String> {
        let log = self.git(["log", "--reverse", "--format=%s", range, "--"]);
        log.lines().map(str::to_owned).collect()
    }

    /// Exactly what `git status --porcelain` prints.
    #[track_caller]
    pub fn porcelain(&self) -> String {
        self.try_git("--no-optional-locks status --porcelain").exits(0).stdout
    }
}
