//! Taking one card from its start to shipped or escalated: observe, choose a step, act.

mod act;
mod choice;
mod observe;
#[cfg(test)]
mod simulation;
mod step;

use std::cell::RefCell;
use std::ffi::OsString;
use std::time::Duration;

pub use step::{CardStage, DueCheck};

use super::contained::{Environment, Trees};
use super::context::{Place, RunContext};
use super::executor::Executor;
use super::steps::{Attempt, notice_work_by_hand};
use crate::cards::error::CardError;
use crate::cards::ledger::Ledger;
use crate::cards::plan::{Plan, PlanVersion};
use crate::cards::worktree::{CardStart, CardWorktree};
use crate::cards::{base, escalation, reset, state, steering};
use crate::git::progress::BranchProgress;
use crate::git::{self, GrowingBranch, History};
use crate::home::cards::{Card, CardStatus, Cards};
use crate::ids::{CardId, Sha, TaskIds};
use crate::refusal::Refusal;
use crate::{pause, queue, waits};

/// An error is one that no other card could get past either.
pub fn run(context: &RunContext, id: &CardId, place: Place) -> Result<(), Refusal> {
    let (home, repo) = (&context.home, &context.repo);
    match steering::settle(home, repo, id, || context.is_halted()) {
        Err(_) if context.is_halted() => return Ok(()),
        settled => settled?,
    }
    let Some(_lock) = steering::take_work_lock(home, id)? else { return Ok(()) };
    let ended = match CardRun::begin(context, id, place) {
        Ok(Some(mut card)) => {
            let (ended, swept) = (card.take_steps(), card.trees.sweep());
            card.leave_to_the_owner();
            ended.and(swept)
        }
        begun => begun.map(drop),
    };
    context.leave(id);
    let escalate = |question: &str, failed| {
        context.blame_the_disk("")?;
        waits::forget(&context.home, id);
        escalation::escalate(&context.home, id, question, failed)
    };
    match ended {
        Ok(()) | Err(CardError::Interrupted) => Ok(()),
        // A stop ends our gits and keepers too, which is no fault of the card's.
        Err(_) if context.is_halted() => Ok(()),
        Err(CardError::Question(_) | CardError::Failed(..))
            if steering::is_urgent(home, repo, id) =>
        {
            Ok(())
        }
        Err(CardError::Question(question)) => escalate(&question, None),
        Err(CardError::Failed(command, question)) => escalate(&question, Some(command)),
        Err(CardError::Fatal(refusal)) => Err(refusal),
    }
}

pub struct CardRun<'a> {
    pub context: &'a RunContext,
    pub id: &'a CardId,
    pub started: StartedCard,
    pub history: History,
    pub worktree: CardWorktree,
    pub ledger: Ledger,
    pub trees: Trees<'a>,
    pub place: Option<Place>,
    pub attempt: Attempt,
    /// As in `AgentFacts`.
    pub turned_away: Vec<String>,
    pub commits: RefCell<GrowingBranch>,
    /// With the tip and the tasks' ids that it was read for.
    last_progress: RefCell<Option<(Sha, TaskIds, BranchProgress)>>,
}

/// The card, as it was when it was marked as running.
pub struct StartedCard {
    pub campaign: String,
    pub card: Card,
    pub plan: Plan,
    pub plan_version: PlanVersion,
    pub branch: String,
    pub base: Sha,
}

impl<'a> CardRun<'a> {
    /// None if the card was changed after it was picked.
    fn begin(
        context: &'a RunContext,
        id: &'a CardId,
        place: Place,
    ) -> Result<Option<Self>, CardError> {
        let history = context.repo.history();
        let Some((started, mut ledger)) = StartedCard::take(context, &history, id)? else {
            return Ok(None);
        };
        let mut trees = Trees::new(context, id);
        trees.sweep()?;
        notice_work_by_hand(context, (id, &started.card), &mut ledger)?;
        let worktree = started.ensure_worktree(context, &history, id)?;
        let (place, attempt) = (Some(place), Attempt::default());
        Ok(Some(Self {
            commits: RefCell::new(GrowingBranch::beyond(started.base.clone())),
            context,
            id,
            started,
            history,
            worktree,
            ledger,
            trees,
            place,
            attempt,
            turned_away: Vec::new(),
            last_progress: RefCell::default(),
        }))
    }

    fn take_steps(&mut self) -> Result<(), CardError> {
        let max_attempts = self.context.options.limits.max_attempts.get();
        let options = &self.context.options.runner;
        let policy = step::CardPolicy {
            agents: options.workers(),
            max_attempts,
            check: options.check.clone(),
            task_check: options.task_check.clone(),
            reviewer: options.review.map(|agent| agent.name().to_owned()),
            reviews_each_task: options.reviews_each_task(),
        };
        let mut next = Some(CardStage::Taken);
        while let Some(stage) = next {
            let facts = self.observe(&policy, stage)?;
            let history = self.ledger.history();
            let step = step::step(&policy, history, &facts);
            let (id, fruitless, owes_a_turn) = (self.id, history.fruitless, history.owes_a_turn());
            let last = history.unanswered();
            tracing::debug!(?policy, fruitless, owes_a_turn, ?last, ?facts, "{id}: {step:?}");
            next = self.act(step)?;
        }
        Ok(())
    }

    /// Whether a skip or a rewind has made the step under way pointless.
    pub fn is_withdrawn(&self) -> bool {
        steering::is_urgent(&self.context.home, &self.context.repo, self.id)
    }

    pub fn deadline(&self) -> Duration {
        self.started.card.timeout.unwrap_or(self.context.options.limits.session_timeout).0
    }

    pub fn executor(&self) -> Executor<'a> {
        Executor::at(&self.context.options.runner, self.attempt.agent)
    }

    /// What each of the card's commands is given.
    pub fn environment(&self, git_setting: Option<OsString>) -> Environment {
        let mut environment = vec![
            ("TRIBE_CARD".into(), Some(self.id.into())),
            ("TRIBE_SLOT".into(), self.started.card.slot.map(|it| it.to_string().into())),
            ("TRIBE_REPO".into(), Some(self.context.repo.root().into())),
            (pause::GATE_VARIABLE.into(), Some(self.git_settings(git_setting))),
        ];
        // Git's would aim it at the owner's checkout, if tribe was started from a hook.
        let inherited = crate::agent::variables_to_unset().chain(git::REPOSITORY_VARIABLES);
        let inherited = inherited.filter(|&name| name != pause::GATE_VARIABLE);
        environment.extend(inherited.map(|name| (name.into(), None)));
        // Whatever these commands print is logged, and the queue's token must never be.
        if queue::is_used(&self.context.options) {
            environment.extend(queue::TOKEN_VARIABLES.map(|name| (name.into(), None)));
        }
        environment
    }

    /// The housekeeping that git detaches after a commit would pass for a job of the agent's, and be
    /// waited for or killed half way. The owner's next commit runs it.
    fn git_settings(&self, more: Option<OsString>) -> OsString {
        let mut settings = OsString::from("'maintenance.auto'='false' ");
        // Only the reflog shows which commits a turn has made.
        settings.push("'core.logAllRefUpdates'='true' ");
        settings.push(self.worktree.setting_to_hide_setup_files());
        // The gate's come last, so it runs first.
        let inherited = std::env::var_os(pause::GATE_VARIABLE).filter(|it| !it.is_empty());
        for setting in more.into_iter().chain(inherited) {
            settings.push(" ");
            settings.push(setting);
        }
        settings
    }
}

/// A card keeps its number through a pause or an escalation, since its setup may have written it down.
fn slot(cards: &Cards, id: &CardId, own: Option<u32>) -> u32 {
    let others = cards.cards.iter().filter(|it| it.0 != id && it.1.status != CardStatus::Shipped);
    let taken = Vec::from_iter(others.filter_map(|(_, card)| card.slot));
    own.into_iter().chain(0..).find(|number| !taken.contains(number)).unwrap_or_default()
}

impl StartedCard {
    pub fn ensure_worktree(
        &self,
        context: &RunContext,
        history: &History,
        id: &CardId,
    ) -> Result<CardWorktree, CardError> {
        let RunContext { home, repo, options, .. } = context;
        let has_setup = options.runner.setup.is_some();
        let Self { card, plan, branch, base, .. } = self;
        let start = CardStart { card, plan: &plan.text, branch, base };
        let worktree = CardWorktree::ensure(home, repo, has_setup, history, id, &start);
        if let Err(error) = &worktree {
            // Git removes a checkout that did not fit.
            context.blame_the_disk(&error.to_string())?;
        }
        worktree
    }

    /// The branch and the base are saved before either is used, and then never change.
    fn take(
        context: &RunContext,
        history: &History,
        id: &CardId,
    ) -> Result<Option<(Self, Ledger)>, CardError> {
        let RunContext { home, repo, options, .. } = context;
        let from = options.runner.base.as_deref().unwrap_or("HEAD");
        // A merge may wait for a signer, which must not keep everyone else from the cards.
        let seen = state::read(home)?;
        let merges = |card: &&Card| card.base_sha.is_none() && card.depends_on.len() > 1;
        let merged = seen.cards.get(id).filter(merges);
        let mut merged = merged.map(|card| base::commit(repo, history, from, &seen, card));
        let mut take = |cards: &mut Cards| -> Result<_, CardError> {
            let mut card = state::card(cards, id)?.clone();
            if !matches!(card.status, CardStatus::Staged | CardStatus::Running)
                || reset::holds_back(home, id, &card)
            {
                return Ok(None);
            }
            let ledger = Ledger::open(home, id)?;
            if let Some(unfinished) = &ledger.history().escalation {
                return Err(CardError::Question(unfinished.question.clone()));
            }
            let plan = Plan::of(home, repo.root(), id, &card).map_err(|it| {
                CardError::Question(format!("{it}\n\nTo go on, {}.", it.next_step))
            })?;
            if !Plan::is_kept(home, id) {
                plan.keep(home, id)?;
            }
            let is_as_seen = |it: &CardId| cards.cards.get(it) == seen.cards.get(it);
            let is_current = is_as_seen(id) && card.depends_on.iter().all(is_as_seen);
            let base = match (&card.base_sha, merged.take()) {
                (Some(base), _) => base::resolve(history, base)?,
                (None, Some(merged)) if is_current => merged?,
                (None, _) => base::commit(repo, history, from, cards, &card)?,
            };
            let branch = match card.branch.clone() {
                Some(branch) if !base::is_blocked(history, &branch)? => branch,
                _ => base::free_branch(home, history, id)?,
            };
            card.slot = Some(slot(cards, id, card.slot));

            (card.branch, card.base_sha) = (Some(branch.clone()), Some(base.clone()));
            let session = ledger.history().session.clone();
            card.session_id = session.or_else(|| Executor::of(&options.runner).new_session());
            plan.note_in(&mut card);
            state::mark(&mut card, CardStatus::Running);
            cards.cards.insert(id.to_owned(), card.clone());
            let campaign = Some(cards.campaign.clone()).filter(|name| !name.is_empty());
            let campaign = campaign.unwrap_or_else(|| home.name());
            let plan_version = PlanVersion::of(home, id, ledger.history());
            Ok(Some((Self { campaign, card, plan, plan_version, branch, base }, ledger)))
        };
        state::update(home, |cards| Ok(take(cards)))?
    }
}
