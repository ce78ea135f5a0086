//! What each task changed, in bounded memory.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::cards::CardDetail;
use super::{CampaignSummary, attribution};
use crate::cards::branch;
use crate::diagnostics::LogError;
use crate::git::progress::{BranchProgress, Diffstat};
use crate::git::{Git, GitError, Repo};
use crate::home::file;
use crate::ids::Sha;
use crate::text;
use crate::waits;

const MOST_FILES: usize = 40;
const LONGEST_LINE: usize = 400;
/// Git takes a larger file for a binary one, and prints none of it.
const LARGEST_FILE: &str = "core.bigFileThreshold=1m";
const MOST_REMEMBERED: usize = 2000;

/// Commits in a row that belong to the same tasks.
#[derive(Clone, Debug)]
pub struct CommitRun {
    /// Empty for those that follow the last task's.
    pub tasks: BTreeSet<u32>,
    pub from: Sha,
    pub to: Sha,
}

#[derive(Debug, Default)]
pub struct BoundedDiff {
    pub stat: Diffstat,
    /// At most `MOST_FILES`.
    pub files: Vec<FileDiff>,
}

#[derive(Debug)]
pub struct FileDiff {
    pub path: String,
    pub renamed_from: Option<String>,
    /// Lines added and removed. None for a file that is binary, or very large.
    pub counts: Option<(u64, u64)>,
    /// From its first hunk on, after any line on its mode.
    pub lines: Vec<String>,
    /// The added and removed lines that `lines` lacks.
    pub left_out: u64,
}

/// It remembers what it has read, since a commit never changes.
pub struct DiffReader {
    /// For a whole campaign, and for one run of commits.
    most_lines: (usize, usize),
    known: HashMap<(Sha, Sha, usize), Arc<BoundedDiff>>,
}

impl DiffReader {
    pub fn for_a_page() -> Self {
        Self { most_lines: (15_000, 600), known: HashMap::new() }
    }

    pub fn for_a_terminal() -> Self {
        Self { most_lines: (600, 40), known: HashMap::new() }
    }

    /// `run` gets its share of the lines, as one of `among`.
    pub fn diff(
        &mut self,
        repo: &Repo,
        run: &CommitRun,
        among: usize,
    ) -> Result<Arc<BoundedDiff>, GitError> {
        let lines = (self.most_lines.0 / among.next_power_of_two()).min(self.most_lines.1);
        let key = (run.from.clone(), run.to.clone(), lines);
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        if self.known.len() >= MOST_REMEMBERED.max(2 * among) {
            self.known.clear();
        }
        let diff = Arc::new(read(repo, run, lines)?);
        self.known.insert(key, diff.clone());
        Ok(diff)
    }
}

/// Together they are all that a merge of the card would bring.
pub fn runs(
    summary: &CampaignSummary,
    card: &CardDetail,
    repo: &Repo,
) -> Result<Vec<CommitRun>, GitError> {
    let (history, cards) = (repo.history(), &summary.cards.cards);
    let end = match &card.checked_sha {
        Some(checked) => history.resolve(checked)?,
        None => branch::tip(&history, &cards[&card.id])?,
    };
    let (Some(base), Some(end)) = (&card.base_sha, end) else { return Ok(Vec::new()) };
    let commits = history.commits(&end, [base])?;
    let parents: HashMap<_, _> = commits.iter().map(|it| (&it.sha, it.parents.first())).collect();
    let names = (&*card.id, &cards[&card.id].task_ids);
    let progress = BranchProgress::of(names, &commits, |id| cards.contains_key(id));
    let ledger = file::read_lines(&waits::ledger_file(&summary.home, &card.id));
    let ledger = ledger.or_log("read a ledger").unwrap_or_default();
    let mut named = attribution::tasks_of(&commits, &progress, &ledger);

    let (mut runs, mut to) = (Vec::<CommitRun>::new(), end);
    while let Some(parent) = parents.get(&to) {
        let from = parent.unwrap_or(base).clone();
        let tasks = named.remove(&to).unwrap_or_default();
        match runs.last_mut() {
            Some(later) if tasks == later.tasks => later.from = from.clone(),
            _ => runs.push(CommitRun { tasks, from: from.clone(), to }),
        }
        to = from;
    }
    runs.reverse();
    Ok(runs)
}

fn read(repo: &Repo, run: &CommitRun, most_lines: usize) -> Result<BoundedDiff, GitError> {
    let git = |form: &[&str]| -> Git {
        let git = repo.git().config(LARGEST_FILE).config("diff.suppressBlankEmpty=false");
        let git = git.args([
            "--literal-pathspecs",
            "diff-tree",
            "-r",
            "-M",
            "--no-ext-diff",
            "--no-textconv",
        ]);
        git.args(form).args([&*run.from, &*run.to, "--"])
    };
    let mut diff = counted(&git(&["--numstat", "-z"]).text()?);
    if diff.files.is_empty() || most_lines == 0 {
        return Ok(diff);
    }
    let paths = diff.files.iter().flat_map(|it| it.renamed_from.iter().chain([&it.path]));
    let listed = git(&["--numstat", "-z", "--patch"]).args(paths).text()?;
    // A path can match more or less than its own file, so the patches go by this second list.
    let (names, patches) = listed.split_once("\0\0").unwrap_or_default();
    let mut patches = Vec::from_iter(patches.split("\ndiff --git "));
    // A change of type, as from a file to a link, has two patches under one heading.
    fn heading(patch: &str) -> Option<&str> {
        patch.trim_start_matches("diff --git ").lines().next()
    }
    patches.dedup_by_key(|it| heading(it));
    let mut wanted: Vec<_> =
        counted(names).files.into_iter().map(|it| it.path).zip(patches).collect();
    // The small ones first, so that a lock file does not take the room of all others.
    wanted.sort_by_key(|(_, patch)| patch.len());
    let (mut room, all) = (most_lines, wanted.len());
    for (index, (path, patch)) in wanted.into_iter().enumerate() {
        let Some(file) = diff.files.iter_mut().find(|it| it.path == path) else { continue };
        let modes = patch.lines().take_while(|it| !it.starts_with("@@")).filter(|it| {
            ["new ", "old ", "deleted "].iter().any(|start| it.starts_with(start))
                && *it != "new file mode 100644"
        });
        let lines = modes.chain(patch.lines().skip_while(|it| !it.starts_with("@@")));
        let shown = lines.take(room.div_ceil(all - index));
        file.lines = shown.map(|line| text::clipped(line, LONGEST_LINE)).collect();
        let changed = file.lines.iter().filter(|it| it.starts_with(['+', '-'])).count();
        file.left_out = file.left_out.saturating_sub(changed as u64);
        room -= file.lines.len();
    }
    Ok(diff)
}

/// From `--numstat -z`, with every line left out.
fn counted(numstat: &str) -> BoundedDiff {
    let (mut diff, mut fields) = (BoundedDiff::default(), numstat.split('\0'));
    while let Some([added, removed, path]) =
        fields.next().and_then(|it| <[_; 3]>::try_from(Vec::from_iter(it.splitn(3, '\t'))).ok())
    {
        let renamed_from = path.is_empty().then(|| fields.next()).flatten().map(str::to_owned);
        let path = if path.is_empty() { fields.next().unwrap_or_default() } else { path };
        let counts = added.parse::<u64>().ok().zip(removed.parse::<u64>().ok());
        let (added, removed) = counts.unwrap_or_default();
        diff.stat.files += 1;
        diff.stat.insertions += added;
        diff.stat.deletions += removed;
        if diff.files.len() < MOST_FILES {
            let (path, left_out) = (path.to_owned(), added + removed);
            diff.files.push(FileDiff { path, renamed_from, counts, lines: Vec::new(), left_out });
        }
    }
    diff
}
