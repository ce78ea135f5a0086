//! Reading what a card's next step depends on.

use std::cell::OnceCell;

use super::choice::AgentFacts;
use super::step::{CardFacts, CardPolicy};
use super::{CardRun, CardStage};
use crate::cards::error::CardError;
use crate::cards::plan::TaskProgress;
use crate::cards::state;
use crate::cards::steering::{CourseRequest, messages};
use crate::clock::Time;
use crate::config::options::Delivery;
use crate::diagnostics::LogError;
use crate::git::GitError;
use crate::git::progress::BranchProgress;
use crate::home::absences::Absences;
use crate::ids::Sha;
use crate::runner::context::RunContext;
use crate::{queue, waits};

impl CardRun<'_> {
    pub(super) fn observe(
        &mut self,
        policy: &CardPolicy,
        stage: CardStage,
    ) -> Result<CardFacts, CardError> {
        let (context, has_question) = (self.context, self.has_a_question()?);
        self.ledger.take_in_answers()?;
        self.take_in_the_plan()?;
        let mut facts = CardFacts { stage, has_question, ..CardFacts::default() };
        facts.has_a_message = messages::take_in(&context.home, self.id, &mut self.ledger)?;
        facts.has_a_request = !CourseRequest::pending(&context.home, self.id).is_empty();
        facts.is_withdrawn = facts.has_a_request && self.is_withdrawn();
        if !has_question && stage.reads_the_branch(self.worktree.is_intact()) {
            let (branch, history) = (self.branch_progress()?, self.ledger.history());
            let progress = self.started.plan.progress(&branch);
            let may_ship = history.may_ship(&progress);
            facts.committed = Vec::from_iter(&progress.done - &self.started.plan.ticked());
            (facts.progress, facts.tip) = (Some(progress), branch.last_commit.map(|it| it.sha));
            let is_judged = may_ship
                || policy.due_check(history, &facts).is_some()
                || policy.due_review(history, &facts).is_some();
            facts.objection = match is_judged {
                // What the check itself has left in the worktree is no objection.
                true if stage == CardStage::Checked => None,
                true => self.why_not_shippable()?,
                false => self.worktree.why_off_branch(&self.started.branch)?,
            };
        }
        facts.is_a_goal = self.started.plan.count().is_none();
        let (absences, turned_away) = (Absences::read(&context.home), self.turned_away.clone());
        facts.agents = AgentFacts { now: Time::now(), absences, turned_away };
        facts.may_begin = context.may_begin() && context.is_cleared(self.id, &self.started.card);
        Ok(facts)
    }

    pub fn progress(&self) -> Result<TaskProgress, GitError> {
        Ok(self.started.plan.progress(&self.branch_progress()?))
    }

    /// A turn asks many times, and the trailers are read only when the branch has moved.
    pub fn branch_progress(&self) -> Result<BranchProgress, GitError> {
        let card = &self.started.card;
        let Some(tip) = self.tip()? else { return Ok(BranchProgress::default()) };
        if let Some((at, ids, progress)) = &*self.last_progress.borrow()
            && (at, ids) == (&tip, &card.task_ids)
        {
            return Ok(progress.clone());
        }
        let cards = OnceCell::new();
        let is_a_card = |id: &str| {
            let cards =
                cards.get_or_init(|| state::read(&self.context.home).or_log("read the cards"));
            cards.as_ref().is_some_and(|it| it.cards.contains_key(id))
        };
        let mut branch = self.commits.borrow_mut();
        let commits = branch.commits(&self.history, &tip)?;
        let progress = BranchProgress::of((self.id, &card.task_ids), commits, is_a_card);
        // An answer that rests on which cards there are can change while the branch stands still.
        if cards.get().is_none() {
            self.last_progress.replace(Some((tip, card.task_ids.clone(), progress.clone())));
        }
        Ok(progress)
    }

    pub fn tip(&self) -> Result<Option<Sha>, GitError> {
        self.history.branch_tip(&self.started.branch)
    }

    pub fn has_a_question(&self) -> Result<bool, CardError> {
        Ok(!waits::open_questions(&self.context.home, self.id)?.is_empty())
    }

    /// Why what is committed is not ready for its check, if it is not.
    fn why_not_shippable(&self) -> Result<Option<String>, CardError> {
        let RunContext { home, repo, options, .. } = self.context;
        self.worktree.show_edits_to_setup_files()?;
        let unclean = self.worktree.why_unclean(&self.started.branch)?;
        if unclean.is_some() || options.delivery() != Delivery::Pr {
            return Ok(unclean);
        }
        let tip = format!("refs/heads/{}", self.started.branch);
        let secret = queue::secret_in(home, repo, self.id, &self.started.base, &tip)?;
        Ok(secret.map(|secret| format!("{secret}. Rewrite the commits so that none holds it")))
    }
}
