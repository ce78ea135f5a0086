//! Work that is done and does not count: recording it where there is no doubt, and else naming it.

use std::collections::BTreeSet;

use crate::cards::error::CardError;
use crate::cards::ledger::{Strays, TurnStart};
use crate::cards::outcome::TurnOutcome;
use crate::cards::state;
use crate::diagnostics::LogError;
use crate::git::progress::BranchProgress;
use crate::git::{Commit, GitError, HeadLogEntry, NearMiss};
use crate::runner::card::CardRun;
use crate::text::{one_line, quoted, short_sha};

const MOST_NAMED: usize = 5;

impl CardRun<'_> {
    /// Before the open turn is judged. What cannot be mended is named later, so no failure is final.
    pub(super) fn mend_turn(&self, outcome: &TurnOutcome, flagged: bool) -> Strays {
        let Some(start) = &self.ledger.history().open else { return self.known_strays() };
        let moves = self.head_moves(start).or_log("read where HEAD has been").unwrap_or_default();
        let strays = self.strays_after(start, &moves).or_log("look for commits off the branch");
        let strays = strays.unwrap_or_else(|| self.known_strays());
        // A job may be at work in the worktree, and a pause leaves it as it is.
        if matches!(outcome, TurnOutcome::Waiting | TurnOutcome::Paused | TurnOutcome::Withdrawn)
            || !self.worktree.is_intact()
        {
            return strays;
        }
        let tip = || self.tip().or_log("read the branch");
        let before = tip();
        self.adopt(&strays).or_log("bring the branch to its commits");
        let left = self.still_astray(strays.clone()).or_log("read the branch").unwrap_or(strays);
        if *outcome == TurnOutcome::Ended && !flagged {
            self.record_garbled_task(start, &moves).or_log("mend a trailer");
        }
        if tip() != before {
            self.hold_for_a_pause();
        }
        left
    }

    /// For what a pause or a crash has left.
    pub(super) fn mend_earlier_turns(&self) {
        let strays = self.known_strays();
        if !strays.is_empty() {
            self.adopt(&strays).or_log("bring the branch to its commits");
            self.hold_for_a_pause();
        }
    }

    /// The trailers go into the branch itself, where everything else looks for them.
    fn record_garbled_task(
        &self,
        start: &TurnStart,
        moves: &[HeadLogEntry],
    ) -> Result<(), CardError> {
        let (Some(task), Some(tip)) = (start.task, self.tip()?) else { return Ok(()) };
        let progress = self.progress()?;
        if progress.done.contains(&task) {
            return Ok(());
        }
        let new = self.history.commits(&tip, &start.tip)?;
        let is_meant = |commit: &&Commit| {
            let is_plain = |it: NearMiss| {
                it.is_plain
                    && it.task == Some(task)
                    && it.total.zip(self.started.plan.count()).is_none_or(|(said, all)| said == all)
                    && it.total.or(progress.total).is_some()
            };
            moves.iter().any(|it| it.sha == commit.sha && it.made_it())
                && self.near_miss(commit).is_some_and(is_plain)
        };
        let Some(commit) = new.iter().rfind(is_meant) else { return Ok(()) };
        if self.has_a_question()? || self.worktree.why_unclean(&self.started.branch)?.is_some() {
            return Ok(());
        }
        let total = self.started.plan.count().or(self.near_miss(commit).and_then(|it| it.total));
        let trailers = self.trailers(task, total.or(progress.total)).join("\n");
        let amended = format!("{}\n\n{trailers}\n", commit.message.trim_end());
        let amended = Commit { message: amended, ..commit.clone() };
        let may_amend = commit.sha == tip
            && self.tasks_of(&amended).contains(&task)
            && !self.history.commits(&tip, &self.history.published()?)?.is_empty();
        let message = match may_amend {
            true => amended.message,
            false => format!(
                "Record task {task}, which {} finished\n\n{trailers}\n",
                short_sha(&commit.sha)
            ),
        };
        let git = self.worktree.worktree().git().without_hooks().stdin(message);
        let git = git.args([
            "commit",
            "--quiet",
            "--only",
            "--allow-empty",
            "--cleanup=whitespace",
            "--file=-",
        ]);
        git.args(may_amend.then_some("--amend")).run()?;
        crate::crash_point::reach("trailer mended");
        tracing::info!(
            "{}: task {task} is recorded, which {} was meant to finish",
            self.id,
            commit.sha
        );
        Ok(())
    }

    /// Paragraphs for a brief or a question. The first line of each can stand alone.
    pub fn name_near_misses(&self) -> Vec<String> {
        let name = || -> Result<_, GitError> {
            let (history, progress) = (self.ledger.history(), self.progress()?);
            if history.last.is_none() || progress.is_complete() {
                return Ok(Vec::new());
            }
            let is_stuck = history.tasks.in_hand.is_none_or(|task| task == progress.next());
            let mut named = self.name_strays(is_stuck)?;
            let Some(tip) = self.tip()? else { return Ok(named) };
            let commits = match history.tasks.base.as_ref().filter(|_| is_stuck) {
                Some(began) => self.history.commits(&tip, [&self.started.base, began])?,
                None => self.commits.borrow_mut().commits(&self.history, &tip)?.to_vec(),
            };
            let mut is_after_the_last_task = true;
            let mut told = BTreeSet::new();
            for commit in commits.iter().rev().filter(|it| it.parents.len() < 2) {
                is_after_the_last_task &= self.tasks_of(commit).is_empty();
                let miss = self.near_miss(commit);
                let is_left = |task: &u32| progress.left.contains(task) || progress.total.is_none();
                let meant = miss.as_ref().and_then(|it| it.task).filter(is_left);
                let task = meant.or((is_stuck && is_after_the_last_task).then(|| progress.next()));
                let Some(task) = task.filter(|&it| told.len() < MOST_NAMED && told.insert(it))
                else {
                    continue;
                };
                let total = progress.total.or(miss.as_ref().and_then(|it| it.total));
                let mistake = miss
                    .map_or("has no Tribe-Task trailer that names a task".into(), |it| it.mistake);
                let trailers =
                    self.trailers(task, total).map(|it| format!(" -m {}", quoted(&it))).concat();
                named.push(format!(
                    "Commit {} ({}) {mistake}, so it finishes no task.\nIf task {task} is complete, \
                     this records it:\n\n    git commit --only --allow-empty -m 'Finish task {task}'{trailers}",
                    short_sha(&commit.sha),
                    one_line(&commit.subject())
                ));
            }
            Ok(named)
        };
        name().or_log("look for work that does not count").unwrap_or_default()
    }

    fn trailers(&self, task: u32, total: Option<u32>) -> [String; 3] {
        [
            format!("Tribe-Card: {}", self.id),
            format!("Tribe-Task: {task}/{}", total.unwrap_or(task)),
            format!("Campaign: {}", self.started.campaign),
        ]
    }

    /// Those of the card's that the commit finishes.
    pub(super) fn tasks_of(&self, commit: &Commit) -> BTreeSet<u32> {
        let card = (&**self.id, &self.started.card.task_ids);
        let mut done =
            BranchProgress::of(card, std::slice::from_ref(commit), self.is_a_card()).done;
        let planned = &self.started.plan.tasks;
        done.retain(|&number| planned.is_empty() || planned.iter().any(|it| it.number == number));
        done
    }

    pub(super) fn near_miss(&self, commit: &Commit) -> Option<NearMiss> {
        let read = || {
            NearMiss::of(&commit.message, self.id, &self.started.card.task_ids, self.is_a_card())
        };
        self.tasks_of(commit).is_empty().then(read)?
    }

    fn is_a_card(&self) -> impl Fn(&str) -> bool {
        let cards =
            std::cell::LazyCell::new(|| state::read(&self.context.home).or_log("read the cards"));
        move |id| cards.as_ref().is_some_and(|it| it.cards.contains_key(id))
    }
}
