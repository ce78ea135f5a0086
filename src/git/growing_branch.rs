//! A branch's commits beyond its base, for whoever asks again after each new one.

use super::{Commit, GitError, History};
use crate::ids::Sha;

pub struct GrowingBranch {
    base: Sha,
    /// Parents first, as they were last read.
    commits: Vec<Commit>,
}

impl GrowingBranch {
    pub fn beyond(base: Sha) -> Self {
        Self { base, commits: Vec::new() }
    }

    /// As [`History::commits`]. If the branch has only gone straight on, only what is new is read.
    pub fn commits(&mut self, history: &History, tip: &Sha) -> Result<&[Commit], GitError> {
        match self.added(history, tip)? {
            Some(added) => self.commits.extend(added),
            None => self.commits = history.commits(tip, [&self.base])?,
        }
        Ok(&self.commits)
    }

    fn added(&self, history: &History, tip: &Sha) -> Result<Option<Vec<Commit>>, GitError> {
        let Some(last) = self.commits.last() else { return Ok(None) };
        let added = history.commits(tip, [&last.sha])?;
        let mut pairs = std::iter::once(last).chain(&added).zip(&added);
        let is_straight = pairs.all(|(parent, commit)| commit.parents == [&*parent.sha]);
        let reaches_the_tip = added.last().unwrap_or(last).sha == *tip;
        Ok((is_straight && reaches_the_tip).then_some(added))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    #[test]
    fn it_agrees_with_a_fresh_reading_however_the_branch_moves() {
        let scratch = Scratch::new();
        let base = scratch.commit("Base");
        scratch.git("branch side");
        let (history, mut branch) = (scratch.repo().history(), GrowingBranch::beyond(base.clone()));
        for step in [
            "status",
            "commit --allow-empty -m one",
            "commit --allow-empty -m two",
            "status",
            "commit --allow-empty --amend -m three",
            "reset --hard HEAD~1",
            "checkout side",
            "commit --allow-empty -m four",
            "merge --no-edit main",
            "commit --allow-empty -m five",
        ] {
            scratch.git(step);
            let tip = history.resolve("HEAD").unwrap().unwrap();
            let fresh = history.commits(&tip, [&base]).unwrap();
            assert_eq!(branch.commits(&history, &tip).unwrap(), fresh, "{step}");
        }
    }
}
