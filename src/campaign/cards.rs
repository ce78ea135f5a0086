//! Each card's progress, as its branch tells it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::CampaignSummary;
use super::card_reader::CardReader;
use super::now::CurrentStep;
use super::remarks::{self, Remark, RemarkKind};
use super::resting::RestingCards;
use super::standing::{MergeConflict, RefsNow, WorkExtent};
use super::tasks::{self, TaskDetail};
use crate::cards::escalation;
use crate::cards::memo::CardMemo;
use crate::cards::merged::MovedBranch;
use crate::cards::plan::Plan;
use crate::cards::steering::messages::{self, OwnersMessage};
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::git::progress::{BranchProgress, Diffstat};
use crate::git::{Commit, Repo};
use crate::home::Home;
use crate::home::cards::{Card, CardStatus, ReviewTotals};
use crate::ids::{CardId, Sha, TaskId, TaskIds};
use crate::outside::{self, OutsideReport};
use crate::refusal::Refusal;

const REMARKS_NOTIFIED: usize = 10;

/// How much is read of each card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CardDepth {
    /// Its progress, with no search of its work, for a reader that must not wait.
    Glance,
    /// Enough for its remarks.
    Cautions,
    /// All but `tasks`.
    Progress,
    /// Its whole ledger too.
    Tasks,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CardDetail {
    pub id: CardId,
    pub status: CardStatus,
    pub branch: Option<String>,
    pub base_sha: Option<Sha>,
    pub tasks_done: usize,
    pub tasks_total: Option<u32>,
    pub last_commit: Option<LastCommit>,
    /// It costs a run of git for each card, so it is left out while the campaign is at work.
    pub diffstat: Option<Diffstat>,
    pub merged: bool,
    /// An address where it is known, or else a number.
    pub pull_request: Option<String>,
    pub question: Option<Question>,
    /// Whether it popped or applied an entry of the owner's stash.
    pub took_stash: bool,
    pub checked_sha: Option<Sha>,
    pub tasks: Vec<TaskDetail>,
    /// Those that have no commit although a later one has.
    pub missing_tasks: Vec<TaskId>,
    #[serde(skip_deserializing)]
    pub now: Option<CurrentStep>,
    /// The gravest first.
    pub remarks: Vec<Remark>,
    /// Into what the owner has checked out. None once it is merged, or if git cannot tell.
    pub merges_cleanly: Option<bool>,
    /// Those of its agent's latest turn that had any.
    pub last_words: Option<String>,
    pub messages: Vec<OwnersMessage>,
    pub review: Option<ReviewTotals>,
    #[serde(skip)]
    pub skipped: Vec<TaskId>,
    #[serde(skip)]
    pub moved: Option<MovedBranch>,
    /// Only of a card that has shipped.
    #[serde(skip)]
    pub changes_no_file: bool,
    #[serde(skip)]
    pub is_unchecked: bool,
    #[serde(skip)]
    pub conflict: Option<MergeConflict>,
    #[serde(skip)]
    pub task_ids: TaskIds,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastCommit {
    pub sha: Sha,
    pub subject: String,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub summary: String,
    pub file: PathBuf,
}

impl From<&Commit> for LastCommit {
    fn from(commit: &Commit) -> Self {
        let at = Time::from_millis(commit.committed_at.saturating_mul(1000));
        Self { sha: commit.sha.clone(), subject: commit.subject(), at }
    }
}

/// A card whose branch cannot be read is shown as its file has it, and the error is returned too.
pub fn read<'a>(
    summary: &CampaignSummary,
    cards: impl Iterator<Item = (&'a CardId, &'a Card)>,
    (repo, outside): (Option<&Repo>, &OutsideReport),
    depth: CardDepth,
) -> (Vec<CardDetail>, Option<Refusal>) {
    let (reader, mut resting) =
        (CardReader::new(summary, repo, depth), RestingCards::open(summary, depth));
    let (mut errors, mut details) = (Vec::new(), Vec::new());
    for (id, card) in cards {
        let mut detail = reader.read((id, card), resting.as_mut(), &mut errors);
        detail.diffstat.take_if(|_| summary.condition.is_watched());
        detail.remarks.extend(remarks::of_breaches(&summary.breaches, id));
        detail.took_stash = outside.took_the_stash.contains(id);
        remarks::complete(&mut detail, outside);
        details.push(detail);
    }
    resting.into_iter().for_each(RestingCards::save);
    (details, errors.into_iter().next())
}

/// None if one of them cannot be read.
pub fn running(summary: &CampaignSummary) -> Option<Vec<CardDetail>> {
    let repo = summary.repository();
    let running = summary.cards.in_order().filter(|(_, card)| card.status == CardStatus::Running);
    let (details, error) =
        read(summary, running, (repo.as_ref(), &OutsideReport::default()), CardDepth::Glance);
    error.is_none().then_some(details)
}

/// The wanted cards that the owner has not merged, for a notification or a pull request.
pub fn unmerged(home: &Home, is_wanted: impl Fn(&CardId, &Card) -> bool) -> Vec<CardDetail> {
    let summary = CampaignSummary::take(home);
    let cards = summary.cards.in_order().filter(|(id, card)| is_wanted(id, card));
    let mut cards = cards.filter(|(_, card)| card.base_sha.is_some()).peekable();
    let repo = cards.peek().and_then(|_| summary.repository());
    let outside = repo.as_ref().and_then(|it| outside::report(home, it).or_log("look outside"));
    let around = (repo.as_ref(), &outside.unwrap_or_default());
    let (mut details, error) = read(&summary, cards, around, CardDepth::Cautions);
    error.map_or(Ok(()), Err).or_log("read a card's branch");
    details.retain(|card| !card.merged);
    details
}

/// Whether one of them has something to tell that is worth a notification of its own.
pub fn are_notable(cards: &[CardDetail]) -> bool {
    let is_news = |it: &Remark| {
        !matches!(it.kind, RemarkKind::Unchecked | RemarkKind::OutsideChange | RemarkKind::Ceiling)
    };
    cards.iter().any(|card| card.remarks.iter().any(is_news))
}

/// In tribe's own words, for a notification.
pub fn in_brief(cards: &[CardDetail]) -> Option<String> {
    let all = remarks::sentences(cards, |remark| Some(remark.own_words()));
    let named = all.iter().take(REMARKS_NOTIFIED).map(|sentence| format!("Card {sentence}"));
    let more = all.len().checked_sub(REMARKS_NOTIFIED).filter(|&more| more > 0);
    let more = more.map(|more| format!("And {more} more"));
    Some(Vec::from_iter(named.chain(more)).join(". ")).filter(|all| !all.is_empty())
}

impl CardDetail {
    pub(super) fn from_files(summary: &CampaignSummary, id: &CardId, card: &Card) -> Self {
        let asked =
            (card.status == CardStatus::Escalated).then(|| escalation::headline(&summary.home, id));
        let file = escalation::question_file(&summary.home, id);
        let question = asked.flatten().map(|summary| Question { summary, file });
        let pull_request = card.unknown.get("prUrl").or(card.pr.as_ref());
        Self {
            id: id.to_owned(),
            status: card.status,
            branch: card.branch.clone(),
            base_sha: card.base_sha.clone(),
            tasks_done: card.ticked.len(),
            tasks_total: card.tasks,
            merged: card.merge_sha.is_some(),
            pull_request: pull_request
                .map(|pr| pr.as_str().map_or_else(|| format!("#{pr}"), str::to_owned)),
            question,
            review: card.review.clone(),
            messages: messages::all(&summary.home, id),
            skipped: card.skipped.iter().map(|&it| card.task_ids.id_of(it)).collect(),
            task_ids: card.task_ids.clone(),
            checked_sha: card.checked_sha.clone().filter(|_| card.status == CardStatus::Shipped),
            ..Self::default()
        }
    }

    /// Returns the card's own work: what was checked, if that is known, and otherwise its branch.
    pub(super) fn read_branch(
        &mut self,
        summary: &CampaignSummary,
        RefsNow { repo, targets, .. }: &RefsNow,
        ledger: &[tasks::LedgerFigures],
        (depth, counts_lines): (CardDepth, bool),
    ) -> Result<(BranchProgress, WorkExtent), Refusal> {
        let card = &summary.cards.cards[&self.id];
        let (Some(branch), Some(base)) = (&card.branch, &card.base_sha) else {
            return Ok(Default::default());
        };
        let is_a_card = |id: &str| summary.cards.cards.contains_key(id);
        let (history, names) = (&targets.history, (&*self.id, &card.task_ids));
        let at = history.branch_tip(branch)?;
        let commits = at.as_ref().map_or(Ok(Vec::new()), |it| history.commits(it, [base]))?;
        let tip = commits.last().map(|commit| commit.sha.clone());
        let checked = self.checked_sha.as_ref().filter(|&checked| Some(checked) != tip.as_ref());
        let checked = checked.and_then(|it| history.commits(it, [base]).or_log("read a commit"));
        let extent = WorkExtent {
            branch: at,
            tip,
            has_left_its_check: checked.is_some(),
            commits: checked.as_ref().unwrap_or(&commits).iter().map(|it| it.sha.clone()).collect(),
        };
        let tip = extent.tip.as_ref();
        let progress = BranchProgress::of(names, &commits, is_a_card);
        let checked = checked.map(|commits| BranchProgress::of(names, &commits, is_a_card));

        // Another runner keeps no copy of a plan, and its trailers are all that there is.
        let plan = Plan::kept(&summary.home, &self.id, card)?;
        let counted =
            plan.as_ref().map(|it| it.progress(&progress)).filter(|it| it.total.is_some());
        let has_shipped = self.status == CardStatus::Shipped;
        if let Some((plan, counted)) = plan.as_ref().zip(counted.as_ref()).filter(|_| !has_shipped)
        {
            self.missing_tasks = plan.gaps(counted).iter().map(|&it| plan.id_of(it)).collect();
        }
        let is_gone = has_shipped && tip.is_none();
        self.tasks_done =
            counted.filter(|_| !is_gone).map_or(progress.done.len(), |it| it.done.len());
        self.skipped.retain(|id| {
            card.task_ids.number_of(id).is_none_or(|number| !progress.done.contains(&number))
        });
        self.tasks_total = self.tasks_total.or(progress.total);
        self.last_commit = progress.last_commit.as_ref().map(LastCommit::from);
        if self.status == CardStatus::Running && summary.is_at_work() {
            self.now = plan.and_then(|it| CurrentStep::read(summary, &self.id, &it, &progress));
        }

        if has_shipped {
            self.changes_no_file = match &checked.as_ref().unwrap_or(&progress).last_commit {
                Some(last) => history.latest(base, 1)?.iter().any(|base| base.tree == last.tree),
                // Every task was ticked in its plan.
                None => card.tasks.is_some_and(|all| all as usize == card.ticked.len()),
            };
        }
        let memo = &mut CardMemo::open(&summary.home, &self.id);
        if tip.is_some() && counts_lines {
            let read = || Diffstat::read(repo, base, branch);
            self.diffstat = Some(memo.recall("diffstat", (base, tip), read)?);
        }
        let work = checked.unwrap_or(progress);
        if depth != CardDepth::Glance {
            self.search_work(summary, (repo, targets), (&work, ledger), memo)?;
        }
        Ok((work, extent))
    }

    pub(super) fn read_tasks(
        &mut self,
        summary: &CampaignSummary,
        repo: Option<&Repo>,
        work: &BranchProgress,
        ledger: &[tasks::LedgerFigures],
    ) -> Result<(), Refusal> {
        let (home, card) = (&summary.home, &summary.cards.cards[&self.id]);
        // A card that was written by hand has no copy until it starts, and may name no file yet.
        let unstarted = repo.filter(|_| card.base_sha.is_none());
        let original = || Plan::of(home, unstarted?.root(), &self.id, card).or_log("read a plan");
        let plan = Plan::kept(home, &self.id, card)?.or_else(original);
        self.tasks = tasks::list(plan.as_ref(), work, self.status == CardStatus::Shipped);
        if plan.is_some() {
            tasks::add_figures(&mut self.tasks, ledger, self.now.as_ref().and_then(|it| it.task));
        }
        Ok(())
    }

    /// Where its work ends, as git takes it: its branch, unless that has moved since its check.
    pub fn end(&self) -> Option<&str> {
        self.moved.as_ref().map(|moved| &*moved.checked).or(self.branch.as_deref())
    }

    /// What has been done to its branch since its check, as `git diff` takes it.
    pub fn since_check(&self) -> Option<String> {
        Some(format!("{:.12}..{}", self.moved.as_ref()?.checked, self.branch.as_ref()?))
    }

    /// Whether its `end` is the owner's to merge, in their own checkout, and does not conflict.
    pub fn awaits_a_merge(&self) -> bool {
        self.is_left_to_the_owner() && self.conflict.is_none()
    }

    pub(super) fn is_left_to_the_owner(&self) -> bool {
        self.status == CardStatus::Shipped
            && !(self.merged || self.is_dealt_with())
            && self.pull_request.is_none()
    }

    /// Whether it has shipped, and all of its branch is merged or gone.
    pub fn is_dealt_with(&self) -> bool {
        let is_gone = self.status == CardStatus::Shipped && self.last_commit.is_none();
        (self.merged || is_gone) && self.moved.is_none()
    }
}
