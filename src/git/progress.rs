//! How far a card has got. Its branch is the authority, and nothing else is asked.

use std::collections::BTreeSet;
use std::fmt;

use super::trailers::TaskTrailer;
use super::{Commit, GitError, History, Repo, trailers};
use crate::ids::{Sha, TaskIds};
use crate::text;

/// No plan is this long, and a trailer such as `1-4000000000/9` must not fill the memory.
pub const MOST_TASKS: u32 = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BranchProgress {
    /// The tasks that have a commit.
    pub done: BTreeSet<u32>,
    /// The count in the newest trailer that gives one.
    pub total: Option<u32>,
    /// The card's own trailers, oldest first.
    pub trailers: Vec<TaskTrailer>,
    /// The commit of each of those trailers.
    pub trailer_commits: Vec<Sha>,
    /// The branch's newest commit beyond its base.
    pub last_commit: Option<Commit>,
}

impl BranchProgress {
    /// A branch that does not exist has made none.
    pub fn read(
        history: &History,
        (card, ids): (&str, &TaskIds),
        base: &Sha,
        branch: &str,
        is_a_card: impl Fn(&str) -> bool,
    ) -> Result<Self, GitError> {
        let Some(tip) = history.branch_tip(branch)? else {
            return Ok(Self::default());
        };
        Ok(Self::of((card, ids), &history.commits(&tip, [base])?, is_a_card))
    }

    /// `commits` come parents first. One that names only other cards was merged in, and is theirs.
    /// `api-2` names the card `api`, unless it `is_a_card` itself.
    pub fn of(
        (card, ids): (&str, &TaskIds),
        commits: &[Commit],
        is_a_card: impl Fn(&str) -> bool,
    ) -> Self {
        let names_it =
            |value: &str| value == card || (trailers::names_card(value, card) && !is_a_card(value));
        let is_own = |commit: &&Commit| {
            let mut named = commit.trailers(trailers::CARD).peekable();
            named.peek().is_none() || named.any(names_it)
        };
        let (mut ranges, mut total) = (BTreeSet::new(), None);
        let own = commits.iter().filter(is_own);
        let (trailers, trailer_commits): (Vec<_>, _) = own
            .flat_map(|own| {
                trailers::tasks_by_id(&own.message, ids).map(|it| (it, own.sha.clone()))
            })
            .unzip();
        for task in &trailers {
            ranges.extend(task.first.zip(task.last));
            total = task.total.filter(|count| (1..=MOST_TASKS).contains(count)).or(total);
        }
        // Taken in order, overlapping ranges cost each number once.
        let mut done = BTreeSet::new();
        for (first, last) in ranges {
            let unseen = done.last().map_or(first, |highest| first.max(highest + 1));
            done.extend(unseen..=last.min(MOST_TASKS));
        }
        Self { done, total, trailers, trailer_commits, last_commit: commits.last().cloned() }
    }

    /// The newest that names it.
    pub fn commit_of(&self, task: u32) -> Option<&Sha> {
        let task = Some(*self.done.get(&task)?);
        let at = self.trailers.iter().rposition(|it| it.first <= task && task <= it.last)?;
        self.trailer_commits.get(at)
    }
}

/// What a branch changes, from where it left its base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Diffstat {
    pub files: u64,
    pub insertions: u64,
    pub deletions: u64,
}

impl Diffstat {
    pub fn read(repo: &Repo, base: &str, branch: &str) -> Result<Self, GitError> {
        let options = ["diff", "--numstat", "--no-ext-diff", "--no-textconv", "--end-of-options"];
        let range = format!("{base}...refs/heads/{branch}");
        let mut stat = Self::default();
        for line in repo.git().args(options).args([&range, "--"]).text()?.lines() {
            // A binary file has `-` for both counts.
            let mut counts = line.split('\t').map(|count| count.parse::<u64>().unwrap_or(0));
            stat.files += 1;
            stat.insertions += counts.next().unwrap_or(0);
            stat.deletions += counts.next().unwrap_or(0);
        }
        Ok(stat)
    }
}

impl fmt::Display for Diffstat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { files, insertions, deletions } = self;
        write!(f, "{}, +{insertions} -{deletions}", text::count(*files as usize, "file"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::scratch::Scratch;

    fn progress(bodies: &[&str]) -> (Vec<u32>, Option<u32>) {
        let commit = |body| Commit { message: format!("Subject\n\n{body}"), ..Commit::default() };
        let progress = BranchProgress::of(
            ("A1", &TaskIds::default()),
            &Vec::from_iter(bodies.iter().map(commit)),
            |_| false,
        );
        (progress.done.into_iter().collect(), progress.total)
    }

    #[test]
    fn tasks_are_read_as_agents_write_them() {
        let bodies =
            ["Tribe-Task: 1-2/6", "Tribe-Task: fix/9", "tribe-task: 5b/7", "Tribe-Task: 6"];
        assert_eq!(progress(&bodies), (vec![1, 2, 5, 6], Some(7)));
    }

    #[test]
    fn another_cards_tasks_do_not_count() {
        let bodies = ["Tribe-Card: a1-slug\nTribe-Task: 1/2", "Tribe-Card: B2\nTribe-Task: 2/9"];
        assert_eq!(progress(&bodies), (vec![1], Some(2)));
    }

    #[test]
    fn an_absurd_range_is_cut_short() {
        let (done, total) = progress(&["Tribe-Task: 1-4000000000/4000000000"]);
        assert_eq!((done.len(), total), (MOST_TASKS as usize, None));
    }

    #[test]
    fn overlapping_ranges_are_not_walked_again() {
        let ranges = (3..100_000).rev().map(|n| format!("Tribe-Task: {}-{n}\n", 3 + n % 7));
        let (done, _) = progress(&[&ranges.collect::<String>(), "Tribe-Task: 1"]);
        assert!(done.into_iter().eq([1].into_iter().chain(3..=MOST_TASKS)));
    }

    #[test]
    fn only_what_lies_beyond_the_base_counts() {
        for scratch in Scratch::of_each_format() {
            let base = scratch.commit("Earlier\n\nTribe-Task: 1/3");
            scratch.git("checkout -b work");
            scratch.write("text", "one\ntwo\n");
            scratch.write("binary", [0, 1]);
            let tip = scratch.commit("Later\n\nTribe-Task: 2/3");

            let repo = scratch.repo();
            let progress = BranchProgress::read(
                &repo.history(),
                ("A1", &TaskIds::default()),
                &base,
                "work",
                |_| false,
            )
            .unwrap();
            assert_eq!((progress.done, progress.last_commit.unwrap().sha), ([2].into(), tip));
            assert_eq!(Diffstat::read(&repo, &base, "work").unwrap().to_string(), "2 files, +2 -0");
            assert_eq!(
                BranchProgress::read(
                    &repo.history(),
                    ("A1", &TaskIds::default()),
                    &base,
                    "gone",
                    |_| false
                )
                .unwrap(),
                BranchProgress::default()
            );
        }
    }
}
