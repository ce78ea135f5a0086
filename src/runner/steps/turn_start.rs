//! What a turn begins with: its session, its brief, its settings and what it may spend.

use serde_json::Value;

use crate::cards::error::CardError;
use crate::cards::escalation;
use crate::cards::ledger::TurnStart;
use crate::cards::outcome::TurnOutcome;
use crate::cards::plan::TaskProgress;
use crate::cards::steering::messages::{self, OwnersMessage};
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::file;
use crate::home::meter_file::MeterFile;
use crate::runner::brief::{Brief, feedback};
use crate::runner::card::CardRun;
use crate::runner::claude_settings;
use crate::runner::context::RunContext;
use crate::runner::executor::Executor;

impl CardRun<'_> {
    /// As of the watchdog's last look.
    pub(super) fn dollars_left(&self) -> Result<Option<f64>, CardError> {
        let RunContext { home, options, .. } = self.context;
        if options.limits.max_cost.is_none() {
            return Ok(None);
        }
        Ok(MeterFile::read(home)?.dollars_left(&options.limits))
    }

    /// The owner's may hold secrets, which a command line would show to everyone.
    pub(super) fn claude_settings(
        &self,
        executor: Executor,
        hooks: Value,
    ) -> Result<String, CardError> {
        let given = executor.own_settings();
        let (folder, owners) = (self.worktree.folder(), self.context.repo.root());
        let launched_in = owners.join(self.started.card.folder.as_deref().unwrap_or_default());
        let folders = [&*folder, &launched_in, self.worktree.path(), owners];
        let settings = claude_settings::merged(&given, &folders, hooks)?;
        if given.is_empty() {
            return Ok(settings.to_string());
        }
        let path = self.context.home.card_dir(self.id).join("settings.json");
        file::write(&path, &settings)?;
        Ok(path.to_string_lossy().into_owned())
    }

    pub(super) fn turn_start(&self, woken: bool) -> Result<TurnStart, CardError> {
        let history = self.ledger.history();
        let is_own = !self.was_anothers();
        let unused =
            self.started.card.session_id.clone().filter(|_| is_own && history.last.is_none());
        let kept = history.session.clone().filter(|_| is_own && !self.attempt.is_a_hand_over);
        let resumed = kept.is_some();
        let session = kept.or(unused).or_else(|| self.executor().new_session());
        let attempt = history.attempts + 1;
        // Renaming the log once the id is known would have the watchdog read it twice.
        let name = session.clone().unwrap_or_else(|| format!("new{attempt}"));
        let log = self.context.logs.join(format!("{}-{name}.log", self.id));
        let offset = crate::cut_log::length_of(&log);
        let (task, tip, agent) = (self.attempt.task, self.tip()?, self.executor().name());
        Ok(TurnStart {
            attempt,
            at: Time::now(),
            session,
            resumed,
            woken,
            log,
            offset,
            task,
            tip,
            head_moves: self
                .worktree
                .worktree()
                .head_log()
                .or_log("read where HEAD has been")
                .map(|it| it.len()),
            agent,
        })
    }

    pub(super) fn brief(
        &self,
        progress: &TaskProgress,
        feedback: &[String],
        start: &TurnStart,
        told: &[OwnersMessage],
    ) -> Result<String, CardError> {
        let RunContext { home, options, .. } = self.context;
        let answers = self.ledger.history().new_answers.iter().map(feedback::answer);
        let changes = feedback::course_changes(self.ledger.history(), &self.started.card.skipped);
        let answers = answers.chain(changes).chain(messages::in_words(told));
        let feedback: Vec<_> =
            self.worktree.briefing().into_iter().chain(feedback.to_vec()).chain(answers).collect();
        let feedback = [feedback, self.name_owners_changes()].concat();
        // One task after another in one session, the plan would be paid for each time.
        let has_just_read_it =
            start.task.is_some() && self.ledger.history().unanswered() == Some(&TurnOutcome::Ended);
        let brief = Brief {
            campaign: &self.started.campaign,
            card: self.id,
            branch: &self.started.branch,
            spec: self.started.card.spec.as_deref(),
            plan: &self.started.plan,
            progress,
            task: start.task,
            notes: self.has_a_session_for_each_task().then_some(&self.ledger.history().tasks.notes),
            check: options.runner.check.as_deref(),
            task_check: options.runner.task_check.as_deref(),
            setup_files: &self.worktree.name_setup_files()?,
            rulings: &escalation::rulings(home)?,
            feedback: &feedback,
            knows_the_plan: start.resumed
                && self.executor().remembers()
                && self.ledger.history().owner.untold.is_empty()
                && (start.woken || has_just_read_it),
        };
        Ok(brief.to_string())
    }
}
