//! What is done next for a card. Pure.

use std::ops::ControlFlow::{self, Break, Continue};

use super::choice::{AgentFacts, choose_agent};
use crate::cards::ledger::{CardHistory, CheckResult, OwnersCommand};
use crate::cards::plan::TaskProgress;
use crate::cards::review::ReviewSubject;
use crate::ids::Sha;
use crate::runner::brief::{feedback, review};

#[derive(Debug)]
pub struct CardPolicy {
    /// In order of preference. A script has none.
    pub agents: Vec<String>,
    pub max_attempts: u32,
    pub check: Option<String>,
    pub task_check: Option<String>,
    pub reviewer: Option<String>,
    pub reviews_each_task: bool,
}

/// Where this runner's last step left the card. It is never saved, so the next runner starts over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CardStage {
    #[default]
    Taken,
    SetUp,
    BetweenAttempts,
    /// Only now does the ledger's check speak for the worktree.
    Checked,
    /// The agent has ended its turn, and left something to wait for.
    Waiting,
    Woken,
}

impl CardStage {
    /// A setup or a check that breaks the worktree would otherwise be run for ever.
    pub fn reads_the_branch(self, is_intact: bool) -> bool {
        matches!(self, Self::SetUp | Self::Checked) || (self == Self::BetweenAttempts && is_intact)
    }
}

#[derive(Debug, Default)]
pub struct CardFacts {
    pub stage: CardStage,
    pub has_question: bool,
    pub may_begin: bool,
    /// One of the owner's, which no agent has been given.
    pub has_a_message: bool,
    /// A skip or a rewind is waiting to be settled, and whether it ends the attempt.
    pub has_a_request: bool,
    pub is_withdrawn: bool,
    /// None within an attempt, with a question open, and while the worktree needs setting up.
    pub progress: Option<TaskProgress>,
    /// Those of its tasks that are done by a commit, in order.
    pub committed: Vec<u32>,
    pub tip: Option<Sha>,
    /// What git has against a check or against shipping.
    pub objection: Option<String>,
    pub is_a_goal: bool,
    pub agents: AgentFacts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DueCheck {
    pub script: String,
    /// Empty for the check of the whole card.
    pub tasks: Vec<u32>,
}

impl CardPolicy {
    /// The tasks come first, and the card once all of them have passed.
    pub fn due_check(&self, history: &CardHistory, facts: &CardFacts) -> Option<DueCheck> {
        let is_complete = facts.progress.as_ref()?.is_complete();
        let tasks = history.tasks.unchecked(&facts.committed, is_complete, facts.tip.as_ref());
        match self.task_check.clone().filter(|_| !tasks.is_empty()) {
            Some(script) => Some(DueCheck { script, tasks }),
            None => self
                .check
                .clone()
                .filter(|_| is_complete)
                .map(|script| DueCheck { script, tasks: Vec::new() }),
        }
    }

    /// It waits for every check that is due.
    pub fn due_review(&self, history: &CardHistory, facts: &CardFacts) -> Option<ReviewSubject> {
        let is_complete = self.reviewer.as_ref().and(facts.progress.as_ref())?.is_complete();
        let tip = facts.tip.as_ref()?;
        history.review.due(self.reviews_each_task, &facts.committed, is_complete, tip)
    }
}

#[derive(Debug, PartialEq)]
pub enum CardStep {
    /// Close the turn that a crash left open.
    Recover,
    Setup,
    Work {
        woken: bool,
        objection: Option<String>,
        /// The task that has its commit and has not passed its check, and so is worked on again.
        repair: Option<u32>,
        /// By its place in the order of preference.
        agent: usize,
    },
    /// End the run, since all of these are out.
    AwaitAgents(Vec<String>),
    Wait,
    AwaitAnswer,
    EndAttempt,
    Check(DueCheck),
    /// Once more, since it failed beside another card's command.
    CheckAlone(DueCheck),
    Review(ReviewSubject),
    /// With the commit that has passed, if there is a check.
    Ship(Option<Sha>),
    Escalate(String, Option<OwnersCommand>),
    /// Let go of the card, for the next runner or for a skip or a rewind to be settled.
    Yield,
}

pub fn step(policy: &CardPolicy, history: &CardHistory, facts: &CardFacts) -> CardStep {
    use CardStage::{BetweenAttempts, Checked, SetUp, Taken, Waiting, Woken};
    if facts.is_withdrawn || (facts.has_a_request && !matches!(facts.stage, Waiting | Woken)) {
        return CardStep::Yield;
    }
    let keeps_rising = history.task_count.keeps_rising();
    let is_out_of_attempts = history.fruitless >= policy.max_attempts || keeps_rising;
    let work = |woken, objection, repair, is_between_tasks| match choose_agent(
        &policy.agents,
        history,
        is_between_tasks,
        &facts.agents,
    ) {
        Some(agent) => CardStep::Work { woken, objection, repair, agent },
        None => CardStep::AwaitAgents(policy.agents.clone()),
    };
    let progress = match (facts.stage, feedback::question(history), &facts.progress) {
        (Taken, ..) if history.open.is_some() => return CardStep::Recover,
        (Taken, ..) => return CardStep::Setup,
        (Waiting | Woken, ..) if is_out_of_attempts && !facts.has_question => {
            return CardStep::EndAttempt;
        }
        (Waiting, ..) => return CardStep::Wait,
        (_, Some(question), _) => return CardStep::Escalate(question, None),
        _ if facts.has_question => return CardStep::AwaitAnswer,
        (Woken, ..) => return work(true, None, None, false),
        (SetUp | BetweenAttempts | Checked, _, None) => return CardStep::Setup,
        (SetUp | BetweenAttempts | Checked, _, Some(progress)) => progress,
    };
    let due = policy.due_check(history, facts);
    let unjudged = due.as_ref().map(|due| due.tasks.clone()).filter(|tasks| !tasks.is_empty());
    let unjudged = unjudged.or_else(|| Some(policy.due_review(history, facts)?.tasks));
    let mut fault = Fault {
        objection: facts.objection.clone(),
        repair: unjudged.and_then(|tasks| tasks.last().copied()),
        failed: None,
    };
    // No later brief would carry it.
    let must_be_told = facts.has_a_message && progress.is_complete();
    if !history.owes_a_turn() && fault.objection.is_none() && !must_be_told {
        match judge(policy, history, facts, due) {
            Break(step) => return step,
            Continue(found) => fault = found,
        }
    }
    let Fault { objection, repair, failed } = fault;
    if keeps_rising {
        return CardStep::Escalate(feedback::rising_count(history), None);
    } else if is_out_of_attempts {
        return CardStep::Escalate(feedback::out_of_attempts(history, progress, objection), failed);
    }
    if let Some((cause, count)) = history.spent_retries(policy.max_attempts) {
        return CardStep::Escalate(feedback::spent_retries(history, cause, count), None);
    }
    // A goal's session alone knows how it has split the work.
    let is_between_tasks = !facts.is_a_goal
        && repair.is_none()
        && !progress.is_complete()
        && !history.owes_a_turn()
        && history.tasks.in_hand.is_some_and(|task| task != progress.next());
    if facts.may_begin { work(false, objection, repair, is_between_tasks) } else { CardStep::Yield }
}

/// Why the worker must go back over what it has committed, if it must.
#[derive(Default)]
struct Fault {
    objection: Option<String>,
    repair: Option<u32>,
    failed: Option<OwnersCommand>,
}

/// What is committed gets its checks, then its review, and then ships if it is all there is.
fn judge(
    policy: &CardPolicy,
    history: &CardHistory,
    facts: &CardFacts,
    due: Option<DueCheck>,
) -> ControlFlow<CardStep, Fault> {
    let has_a_check = due.is_some() || policy.task_check.is_some();
    if let Some(due) = due {
        let is_the_result = |it: &&CheckResult| {
            let is_for_the_tip = it.failure.is_some() || it.sha == facts.tip;
            facts.stage == CardStage::Checked && is_for_the_tip && due.tasks == it.tasks
        };
        match history.check.as_ref().filter(is_the_result) {
            None => return Break(CardStep::Check(due)),
            Some(it) if it.may_be_anothers_fault() => return Break(CardStep::CheckAlone(due)),
            Some(CheckResult { failure: None, .. }) => {}
            Some(CheckResult { failure: Some(failure), altered, .. }) if !altered.is_empty() => {
                return Break(CardStep::Escalate(failure.clone(), None));
            }
            Some(CheckResult { failure, .. }) => {
                let repair = due.tasks.last().copied();
                let failed = Some(match repair {
                    Some(_) => OwnersCommand::TaskCheck(due.script),
                    None => OwnersCommand::Check(due.script),
                });
                return Continue(Fault { objection: failure.clone(), repair, failed });
            }
        }
    }
    if let Some((subject, name)) = policy.due_review(history, facts).zip(policy.reviewer.as_ref()) {
        let failed = Some(OwnersCommand::Review(name.clone()));
        let tries = &history.review.without_verdict;
        return match (history.review.unanswered(name, &subject), tries.last()) {
            (Some(last), _) if history.review.failures > policy.max_attempts => {
                Break(CardStep::Escalate(review::disagreement(last, history), failed))
            }
            (Some(last), _) => {
                let repair = subject.tasks.last().copied();
                Continue(Fault { objection: Some(review::objection(last)), repair, failed })
            }
            (None, Some(last)) if tries.len() >= policy.max_attempts as usize => {
                Break(CardStep::Escalate(review::no_verdict(last, history), failed))
            }
            (None, _) if facts.may_begin => Break(CardStep::Review(subject)),
            (None, _) => Break(CardStep::Yield),
        };
    }
    match facts.progress.as_ref().is_some_and(TaskProgress::is_complete) {
        true => Break(CardStep::Ship(facts.tip.clone().filter(|_| has_a_check))),
        false => Continue(Fault::default()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::CardStage::{BetweenAttempts, Checked, SetUp, Taken, Waiting, Woken};
    use super::*;
    use crate::clock::Time;

    fn policy() -> CardPolicy {
        CardPolicy {
            agents: Vec::new(),
            max_attempts: 2,
            check: Some("test".into()),
            task_check: None,
            reviewer: None,
            reviews_each_task: false,
        }
    }

    fn after(mut entry: Value) -> CardHistory {
        (entry["at"], entry["attempt"]) = (json!(Time::default()), json!(1));
        let mut history = CardHistory::default();
        history.apply(serde_json::from_value(entry).unwrap());
        history
    }

    fn complete(stage: CardStage) -> CardFacts {
        let progress = TaskProgress { done: [1].into(), left: Vec::new(), total: Some(1) };
        let (progress, tip) = (Some(progress), Some("tip".into()));
        CardFacts { stage, progress, tip, may_begin: true, ..CardFacts::default() }
    }

    #[test]
    fn the_branch_is_read_between_attempts_only_if_the_worktree_is_intact() {
        let stages = [Taken, SetUp, BetweenAttempts, Checked, Waiting, Woken];
        let reads = |is_intact| stages.map(|stage| stage.reads_the_branch(is_intact));
        assert_eq!(reads(true), [false, true, true, true, false, false]);
        assert_eq!(reads(false), [false, true, false, true, false, false]);
    }

    #[test]
    fn a_wait_is_cut_short_only_with_no_attempt_left_and_no_question_open() {
        let next = |fruitless, has_question| {
            let mut history = CardHistory::default();
            history.fruitless = fruitless;
            step(
                &policy(),
                &history,
                &CardFacts { stage: Waiting, has_question, ..Default::default() },
            )
        };
        assert_eq!([next(1, false), next(2, true)], [CardStep::Wait, CardStep::Wait]);
        assert_eq!(next(2, false), CardStep::EndAttempt);
    }

    #[test]
    fn an_agents_question_is_escalated_even_with_every_task_done() {
        let history = after(json!({ "event": "closed", "outcome": "asked", "question": "Which?" }));
        let next = step(&policy(), &history, &complete(BetweenAttempts));
        assert_eq!(next, CardStep::Escalate("Which?".into(), None));
    }

    #[test]
    fn a_check_speaks_for_the_tip_that_it_passed_and_for_any_that_it_failed() {
        let next = |sha, failure: Option<&str>, altered: &[&str]| {
            let checked =
                json!({ "event": "checked", "sha": sha, "failure": failure, "altered": altered });
            step(&policy(), &after(checked), &complete(Checked))
        };
        assert_eq!(next("tip", None, &[]), CardStep::Ship(Some("tip".into())));
        assert!(matches!(next("older", None, &[]), CardStep::Check(_)));
        assert!(matches!(next("older", Some("red"), &[]), CardStep::Work { .. }));
        assert_eq!(next("tip", Some("red"), &["test"]), CardStep::Escalate("red".into(), None));
    }
}
