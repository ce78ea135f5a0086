//! Where a card stands, as far as a skip or a rewind depends on it.

use std::collections::BTreeSet;

use super::{CourseChange, CourseRequest};
use crate::cards::ledger::CardHistory;
use crate::cards::plan::Plan;
use crate::git::progress::BranchProgress;
use crate::git::{Commit, Repo};
use crate::home::Home;
use crate::home::cards::{Card, Cards};
use crate::ids::{CardId, Sha};
use crate::plan;
use crate::refusal::Refusal;

pub struct CardPosition {
    id: CardId,
    pub card: Card,
    plan: Plan,
    history: CardHistory,
    /// Parents first.
    commits: Vec<Commit>,
    branch: BranchProgress,
    /// The skips that no attempt has been told of.
    unsettled: BTreeSet<u32>,
}

impl CardPosition {
    pub fn read(home: &Home, repo: &Repo, cards: &Cards, id: &CardId) -> Result<Self, Refusal> {
        cards.refuse_unknown(home, id)?;
        let card = cards.cards[id].clone();
        let commits = match (&card.base_sha, &card.branch) {
            (Some(base), Some(name)) => repo.commits(Some(base), &format!("refs/heads/{name}"))?,
            _ => Vec::new(),
        };
        let is_a_card = |id: &str| cards.cards.contains_key(id);
        let branch = BranchProgress::of((id, &card.task_ids), &commits, is_a_card);
        let skipped = |request: CourseRequest| match request.change {
            CourseChange::Skip(task) => Some(task),
            CourseChange::RewindTo(_) => None,
        };
        let unsettled = CourseRequest::pending(home, id).into_iter().filter_map(skipped).collect();
        let (plan, history) =
            (Plan::of(home, repo.root(), id, &card)?, CardHistory::read(home, id)?);
        Ok(Self { id: id.clone(), card, plan, history, commits, branch, unsettled })
    }

    pub fn number_of(&self, name: &str) -> Result<u32, Refusal> {
        let is_known = |&it: &u32| self.plan.tasks.is_empty() || self.plan.task(it).is_some();
        plan::ids(&self.plan.tasks).number_of(name).filter(is_known).ok_or_else(|| {
            let cause = format!("card {} has no task {name:?}", self.id);
            Refusal::new(cause, "`tribe plan FILE` lists the tasks of a plan")
        })
    }

    /// The one that an executor has begun and not finished, if any.
    pub fn task_in_hand(&self) -> Option<u32> {
        let failed = self.history.check.as_ref().filter(|it| it.failure.is_some());
        let red = failed.and_then(|it| it.tasks.last().copied());
        let mut left = BTreeSet::from_iter(self.plan.progress(&self.branch).left);
        left.extend(&self.unsettled - &self.branch.done);
        red.or(match self.history.last_given? {
            Some(task) => left.take(&task),
            None => left.pop_first(),
        })
    }

    pub fn task_to_skip(&self, name: &str) -> Result<u32, Refusal> {
        if self.plan.tasks.is_empty() {
            let cause = format!("card {} is a goal, and only its agent knows its tasks", self.id);
            return Err(Refusal::new(cause, "say what to leave out with `tribe tell`"));
        }
        let task = self.number_of(name)?;
        let is_left = self.plan.progress(&self.branch).left.contains(&task);
        if is_left || self.card.skipped.contains(&task) || self.task_in_hand() == Some(task) {
            return Ok(task);
        }
        let cause = format!("task {} is finished already", self.plan.id_of(task));
        Err(Refusal::new(cause, "to drop its work, use `tribe rewind` first"))
    }

    /// The last commit of a task, with the repairs that its check needed, and the tasks that are
    /// done there. A task that needed no commit ends where the one before it does.
    pub fn commit_ending(&self, task: u32) -> Result<(Sha, BTreeSet<u32>), Refusal> {
        let is_finished = self.branch.done.contains(&task) || self.plan.ticked().contains(&task);
        let has_work = is_finished && !self.commits.is_empty();
        let (Some(base), true) = (&self.card.base_sha, has_work) else {
            let (id, task) = (&self.id, self.plan.id_of(task));
            return Err(Refusal::new(
                format!("task {task} has no commit on the branch of card {id}"),
                format!("name a task that is done; `tribe reset-card --card {id}` drops them all"),
            ));
        };
        let place = |sha: &Sha| self.commits.iter().position(|it| it.sha == *sha);
        let trailers = self.branch.trailers.iter().zip(&self.branch.trailer_commits);
        let named = trailers.filter_map(|(it, sha)| Some((it.first?..=it.last?, place(sha)?)));
        let named = Vec::from_iter(named);
        let own = named.iter().find(|(tasks, _)| tasks.contains(&task)).map(|it| it.1);
        let later = named.iter().find(|(tasks, at)| *tasks.start() > task && Some(*at) > own);
        let passed = self.history.tasks.passed_on.get(&task).and_then(place);
        let ends = named.iter().filter(|(tasks, _)| *tasks.start() <= task).map(|it| it.1);
        let end = ends.chain(passed).filter(|&at| later.is_none_or(|it| at < it.1)).max();
        let is_kept = |task: &u32| named.iter().any(|it| Some(it.1) <= end && it.0.contains(task));
        let kept = self.branch.done.iter().copied().filter(is_kept).collect();
        Ok((end.map_or(base, |at| &self.commits[at].sha).clone(), kept))
    }
}
