//! `tribe diff`

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use super::shared::print;
use super::shared::select::{Intent, Selection};
use crate::campaign::cards::{CardDepth, CardDetail};
use crate::campaign::diffs::{self, CommitRun};
use crate::campaign::{CampaignSnapshot, CampaignSummary};
use crate::git::{Git, REPOSITORY_VARIABLES, Repo};
use crate::home::outcome::ExitCode;
use crate::ids::CardId;
use crate::refusal::{OrRefuse, Refusal};
use crate::text::quoted;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The card, if more than one could be meant
    #[arg(long, value_name = "ID")]
    card: Option<CardId>,
    /// Only this task, by its id in the plan or its number
    #[arg(long, value_name = "TASK")]
    task: Option<String>,
    /// Options and paths for `git diff`, such as --stat
    #[arg(last = true, value_name = "GIT-DIFF-OPTIONS")]
    options: Vec<OsString>,
}

pub fn run(args: DiffArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Read)?.home;
    let cards = crate::cards::state::read(&home)?;
    args.card.iter().try_for_each(|id| cards.refuse_unknown(&home, id))?;
    let snapshot = CampaignSnapshot::take_to(&home, CardDepth::Glance);
    let (summary, status) = (&snapshot.summary, format!("see `{}`", home.command("status")));
    if snapshot.cards.is_empty() {
        return Err(Refusal::new("this campaign has no cards", "use `git log -p` in its folder"));
    }
    let repo = summary.repo.as_ref().map(Repo::discover).transpose()?.flatten();
    let repo = repo.ok_or_else(|| Refusal::new("the campaign's repository has gone", &status))?;

    let mut meant = Vec::new();
    for card in snapshot.cards.iter().filter(|it| args.card.as_ref().is_none_or(|id| *id == it.id))
    {
        let runs = args.wanted(summary, card, &repo)?;
        meant.extend((!runs.is_empty()).then_some((card, runs)));
    }
    if meant.iter().any(|it| !it.0.merged) {
        meant.retain(|it| !it.0.merged);
    }
    match &meant[..] {
        [] => Err(Refusal::new(args.nothing_found(), status)),
        [(card, runs)] => {
            if let Some(range) = card.since_check() {
                print::warning(format_args!(
                    "this is what passed its check. For what came after: git diff {}",
                    quoted(&range)
                ));
            }
            show(&repo, runs, &args.options).or_refuse("cannot run git", "see that it is on PATH")
        }
        _ => {
            let ids = Vec::from_iter(meant.iter().map(|it| &*it.0.id)).join(", ");
            Err(Refusal::new("more than one card could be meant", format!("give --card: {ids}")))
        }
    }
}

impl DiffArgs {
    fn wanted(
        &self,
        summary: &CampaignSummary,
        card: &CardDetail,
        repo: &Repo,
    ) -> Result<Vec<CommitRun>, Refusal> {
        let mut runs = diffs::runs(summary, card, repo)?;
        let Some(task) = &self.task else {
            let ends = card.base_sha.clone().zip(runs.pop());
            let whole = ends.map(|(from, last)| CommitRun { tasks: BTreeSet::new(), from, ..last });
            return Ok(Vec::from_iter(whole));
        };
        let number = card.task_ids.number_of(task);
        runs.retain(|run| number.is_some_and(|it| run.tasks.contains(&it)));
        Ok(runs)
    }

    fn nothing_found(&self) -> String {
        let what = self.task.as_ref().map_or(String::new(), |task| format!(" of task {task}"));
        match &self.card {
            Some(id) => format!("card {id} has no commit{what}"),
            None => format!("no card has a commit{what}"),
        }
    }
}

/// It becomes the last git, whose pager lasts as long as its owner likes. A task has several runs
/// if it was taken up again after a later one.
fn show(repo: &Repo, runs: &[CommitRun], options: &[OsString]) -> std::io::Result<ExitCode> {
    // Paths are read from the current folder, as git reads them.
    let here = std::env::current_dir().ok().filter(|it| it.starts_with(repo.root()));
    let folder = here.as_deref().unwrap_or(repo.root());
    for (index, run) in runs.iter().enumerate() {
        if runs.len() > 1 || run.tasks.len() > 1 {
            let shared = if run.tasks.len() > 1 { ", which other tasks share" } else { "" };
            print::note(format_args!("Commits {:.12}..{:.12}{shared}", run.from, run.to));
        }
        let mut git = Command::new("git");
        git.current_dir(folder).args(["diff", &run.from, &run.to]);
        git.args(with_paths_marked(options, |word| is_a_path(folder, run, word)));
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
        if index + 1 == runs.len() {
            return Err(git.exec());
        }
        git.status()?;
    }
    Ok(ExitCode::Done)
}

/// Git takes a bare word for a path only if the checkout has it, and the card's new files are not there.
fn with_paths_marked(words: &[OsString], is_a_path: impl Fn(&OsString) -> bool) -> Vec<OsString> {
    let mut words = words.to_vec();
    let paths = words.iter().rev().take_while(|it| is_a_path(it)).count();
    if paths > 0 && !words.iter().any(|it| it == "--") {
        words.insert(words.len() - paths, "--".into());
    }
    words
}

fn is_a_path(folder: &Path, run: &CommitRun, word: &OsString) -> bool {
    let listed = |tree: &str| {
        let git = Git::at(folder).args(["ls-tree", "--name-only", tree, "--"]);
        git.arg(word).text().is_ok_and(|it| !it.is_empty())
    };
    listed(&run.to) || listed(&run.from)
}
