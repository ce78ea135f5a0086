//! What a ledger comes to.

use std::collections::BTreeSet;

use super::{CheckResult, Escalation, LedgerEntry, TurnEnding, TurnStart};
use crate::cards::outcome::{EndingCause, MOST_DEAD_SESSIONS, TurnOutcome};
use crate::cards::owner_changes::{ChangeSubject, OwnerChange, OwnerChanges};
use crate::cards::plan::TaskProgress;
use crate::cards::review::ReviewHistory;
use crate::cards::task_history::TaskHistory;
use crate::clock::Time;
use crate::git::TaskCount;
use crate::home::Home;
use crate::home::file::{self, FileError};
use crate::ids::CardId;
use crate::waits::{self, Answer, Reply};

const MOST_CRASHES: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CardHistory {
    pub attempts: u32,
    /// Attempts in a row that counted, and finished no new task.
    pub fruitless: u32,
    /// Sessions lost and turns cut off, since a turn last counted or finished a task.
    dead_sessions: u32,
    crashes: u32,
    /// A task that is undone and done again is not new.
    pub ever_done: BTreeSet<u32>,
    pub task_count: TaskCount,
    pub session: Option<String>,
    /// Whose that session is. None for a script's, and in a ledger that names no agents.
    pub agent: Option<String>,
    pub open: Option<TurnStart>,
    pub last: Option<TurnEnding>,
    /// The latest, however much has changed since.
    pub check: Option<CheckResult>,
    pub tasks: TaskHistory,
    pub review: ReviewHistory,
    pub owner: OwnerChanges,
    /// The files of a check that are as the base has them, for now.
    pub swapped: Vec<String>,
    /// Those whose change the owner has let through.
    pub accepted: BTreeSet<String>,
    /// The agent's last words in a session that could be heard.
    pub last_words: String,
    /// Whether the owner has freed the card since `last`.
    pub is_freed: bool,
    /// Whether the agent has asked something or flagged a wait, and has had no turn since.
    is_unwoken: bool,
    /// The answers that the agent has yet to act on, and how many of them the open turn was given.
    pub new_answers: Vec<Answer>,
    answers_in_brief: usize,
    answer_ids: BTreeSet<String>,
    /// Those of the owner's messages, skips and rewinds.
    pub steering_ids: BTreeSet<String>,
    /// The `task` of the latest turn, unless the owner has since skipped what it worked on.
    pub last_given: Option<Option<u32>>,
    /// The task that it was last rewound to.
    pub rewound_to: Option<u32>,
    pub escalation: Option<Escalation>,
    /// The escalation whose command is being run again, until an agent has a turn.
    pub retried: Option<Escalation>,
}

impl CardHistory {
    /// It creates nothing. A card that has no ledger has an empty history.
    pub fn read(home: &Home, card: &CardId) -> Result<Self, FileError> {
        let mut history = Self::default();
        for entry in file::read_lines(&waits::ledger_file(home, card))? {
            history.apply(entry);
        }
        Ok(history)
    }

    pub fn apply(&mut self, entry: LedgerEntry) {
        match entry {
            LedgerEntry::Opened(start) => {
                self.attempts = self.attempts.max(start.attempt);
                self.session = start.session.clone();
                self.agent = start.agent.clone();
                self.tasks.note_start(&start);
                self.last_given = Some(start.task);
                self.owner.note_start(start.at);
                self.open = Some(start);
                self.retried = None;
                self.answers_in_brief = self.new_answers.len();
            }
            LedgerEntry::Began { at, .. } => self.owner.account(at),
            LedgerEntry::Changed(change) => self.take_in_change(&change),
            LedgerEntry::Mended { .. } => {
                self.escalation = None;
                self.is_freed = true;
                self.is_unwoken = false;
            }
            // Only an answer lets a changed check through.
            LedgerEntry::Redirected { at } => {
                self.check = None;
                self.is_unwoken = false;
                self.apply(LedgerEntry::Freed { at });
            }
            LedgerEntry::Swapped { files, .. } => self.swapped = files,
            LedgerEntry::Checked(result) => {
                if self.tasks.note_check(&result) {
                    self.fruitless = 0;
                }
                self.check = Some(result);
            }
            LedgerEntry::Reviewed(result) => {
                // The rounds have a bound of their own.
                if result.verdict.is_some() {
                    self.fruitless = 0;
                }
                self.review.note(*result);
            }
            LedgerEntry::Answered(answer) => self.take_in(answer),
            LedgerEntry::Closed(ending) => self.close(*ending),
            LedgerEntry::Escalated(escalation) => {
                self.owner.note_escalation();
                self.escalation = Some(escalation);
            }
            LedgerEntry::Retried { .. } => {
                self.retried = self.escalation.take();
                self.review.without_verdict.clear();
            }
            LedgerEntry::Freed { .. } => {
                self.accepted.extend(self.check.take().into_iter().flat_map(|it| it.altered));
                self.retried = None;
                self.task_count.setbacks = 0;
                self.review.forget_rounds();
                self.dead_sessions = 0;
                self.crashes = 0;
                self.fruitless = 0;
                self.escalation = None;
                self.is_freed = true;
            }
            LedgerEntry::Steered { id, .. } => {
                self.steering_ids.insert(id);
                self.fruitless = 0;
            }
            LedgerEntry::Skipped { id, at, in_hand, .. } => {
                self.steering_ids.insert(id);
                if in_hand {
                    self.check = None;
                    self.last_given = None;
                    self.is_unwoken = false;
                    self.new_answers = Vec::new();
                    self.answers_in_brief = 0;
                    self.owner.account(at);
                    self.apply(LedgerEntry::Freed { at });
                }
            }
            LedgerEntry::Rewound { id, at, task, kept, .. } => {
                let old = self.start_over(at);
                self.steering_ids.insert(id);
                self.tasks = old.tasks.keeping(&kept);
                self.accepted = old.accepted;
                self.review = old.review.keeping(|task| kept.contains(task));
                self.ever_done = kept;
                self.rewound_to = Some(task);
            }
            LedgerEntry::Reset { at } => {
                self.review = self.start_over(at).review.keeping(|_| false)
            }
        }
    }

    /// Returns what is forgotten.
    fn start_over(&mut self, at: Time) -> Self {
        let (attempts, owner) = (self.attempts, self.owner.after_reset(at));
        let (answer_ids, steering_ids) = (self.answer_ids.clone(), self.steering_ids.clone());
        let fresh = Self { attempts, answer_ids, steering_ids, owner, ..Self::default() };
        std::mem::replace(self, fresh)
    }

    /// A person's answer gives a fresh set of attempts, as it does to an escalated card.
    pub(super) fn take_in(&mut self, answer: Answer) {
        if !self.answer_ids.insert(answer.id.clone()) {
            return;
        }
        if answer.reply != Reply::Lapsed {
            self.fruitless = 0;
            self.dead_sessions = 0;
            self.crashes = 0;
        }
        self.new_answers.push(answer);
    }

    pub(super) fn take_in_change(&mut self, change: &OwnerChange) {
        match (self.owner.take_in(change), &change.subject) {
            (true, ChangeSubject::Plan { .. }) => self.fruitless = 0,
            (true, ChangeSubject::Session { session: Some(id), agent }) => {
                self.session = Some(id.clone());
                self.agent = agent.clone().or(self.agent.take());
            }
            _ => {}
        }
    }

    fn close(&mut self, ending: TurnEnding) {
        self.owner.note_end(&ending);
        let TurnEnding { outcome, facts, .. } = &ending;
        let TurnStart { woken, resumed, task, agent, .. } = self.open.take().unwrap_or_default();
        if let (Some(task), TurnOutcome::Ended) = (task, outcome) {
            self.tasks.hand_over(task, &facts.last_words);
        }
        let never_began = *outcome == TurnOutcome::NotStarted && !resumed;
        let was_answered_meanwhile =
            self.new_answers[self.answers_in_brief..].iter().any(|it| it.reply != Reply::Lapsed);
        let needs_a_session = outcome.cause() == Some(EndingCause::Session);
        let counts = outcome.counts(woken) && !facts.renewed && !was_answered_meanwhile;
        self.dead_sessions += u32::from(needs_a_session);
        self.crashes += u32::from(*outcome == TurnOutcome::Crashed);
        if counts || !facts.new_tasks.is_empty() {
            self.dead_sessions = 0;
            self.crashes = 0;
        }
        if facts.new_tasks.is_empty() {
            self.fruitless += u32::from(counts);
        } else {
            self.fruitless = 0;
        }
        self.ever_done.extend(&facts.new_tasks);
        self.task_count = facts.task_count.unwrap_or(self.task_count);
        let answers_in_brief = std::mem::take(&mut self.answers_in_brief);
        if outcome.was_a_turn() {
            self.is_unwoken = matches!(outcome, TurnOutcome::Asked { .. });
            self.new_answers.drain(..answers_in_brief);
            self.review.is_answered = true;
        }
        self.is_unwoken |= facts.flagged;
        let is_usable = !needs_a_session && !never_began;
        // Before this turn was closed, a takeover may have opened another agent's session.
        if agent.is_none() || agent == self.agent {
            self.session =
                if is_usable { facts.session.clone().or(self.session.take()) } else { None };
        }
        if is_usable && !facts.last_words.is_empty() {
            self.last_words.clone_from(&facts.last_words);
        }
        self.last = Some(ending);
        self.is_freed = false;
    }

    /// Whether the card was last in other hands than this agent's. If the ledger names nobody, it was
    /// in those of the first.
    pub fn was_anothers(&self, agent: Option<&str>, is_first: bool) -> bool {
        self.agent.as_deref().map_or(!is_first, |last| Some(last) != agent)
    }

    /// What has come too often to be tried again, though it spent no attempt, and how often.
    pub fn spent_retries(&self, max_attempts: u32) -> Option<(EndingCause, u32)> {
        let counts = [
            (EndingCause::Session, self.dead_sessions, MOST_DEAD_SESSIONS),
            (EndingCause::Machine, self.crashes, MOST_CRASHES),
        ];
        let spent = counts.into_iter().find(|(_, count, most)| *count >= max_attempts.max(*most));
        spent.map(|(cause, count, _)| (cause, count))
    }

    /// Whether the agent must have another turn before the card can ship.
    pub fn owes_a_turn(&self) -> bool {
        self.is_unwoken || !self.new_answers.is_empty() || !self.owner.outdated.is_empty()
    }

    /// As far as the agent's part goes.
    pub fn may_ship(&self, progress: &TaskProgress) -> bool {
        progress.is_complete() && !self.owes_a_turn()
    }

    /// The last outcome, unless the owner has dealt with it.
    pub fn unanswered(&self) -> Option<&TurnOutcome> {
        if self.is_freed { None } else { self.last.as_ref().map(|ending| &ending.outcome) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each attempt is its outcome as the file has it, whether it was woken, and its new tasks.
    fn history(attempts: &[(&str, bool, &[u32])]) -> CardHistory {
        let mut history = CardHistory::default();
        for (outcome, woken, tasks) in attempts {
            let closed = serde_json::json!({
                "event": "closed", "attempt": 1, "at": Time::default(),
                "outcome": outcome, "newTasks": tasks, "session": "s",
            });
            history.apply(LedgerEntry::Opened(TurnStart { woken: *woken, ..TurnStart::default() }));
            history.apply(serde_json::from_value(closed).unwrap());
        }
        history
    }

    #[test]
    fn only_a_new_task_resets_the_count() {
        let failures =
            [("ended", false, &[][..]), ("timed_out", false, &[]), ("ended", false, &[])];
        assert_eq!(history(&failures).fruitless, 3);
        assert_eq!(history(&[failures[0], ("paused", false, &[1]), failures[1]]).fruitless, 1);
    }

    #[test]
    fn what_is_no_fault_of_the_agent_neither_counts_nor_resets() {
        for outcome in [
            "paused",
            "usage_limit",
            "overloaded",
            "offline",
            "session_lost",
            "session_dead",
            "crashed",
            "waiting",
        ] {
            assert_eq!(history(&[("ended", false, &[]), (outcome, false, &[])]).fruitless, 1);
        }
    }

    #[test]
    fn a_woken_turn_counts_even_if_it_waits_again() {
        assert_eq!(history(&[("waiting", false, &[]), ("waiting", true, &[])]).fruitless, 1);
    }

    #[test]
    fn a_lost_session_is_forgotten() {
        assert_eq!(history(&[("ended", false, &[])]).session.as_deref(), Some("s"));
        assert_eq!(history(&[("ended", false, &[]), ("session_lost", false, &[])]).session, None);
    }

    #[test]
    fn an_outcome_from_a_later_version_is_not_dropped() {
        assert_eq!(
            history(&[("teleported", false, &[])]).unanswered(),
            Some(&TurnOutcome::Unknown)
        );
    }
}
