//! One turn of the executor, from its entry in the ledger to its ending there.

use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use super::idle_timer::IdleTimer;
use crate::cards::error::CardError;
use crate::cards::ledger::{LedgerEntry, TurnEnding, TurnFacts};
use crate::cards::outcome::{End, TurnOutcome};
use crate::cards::state;
use crate::cards::steering::messages;
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::breaches::{Telling, UntoldBreaches};
use crate::home::cards::Cards;
use crate::home::file;
use crate::ids::CardId;
use crate::refusal::Refusal;
use crate::runner::brief::{feedback, ranges};
use crate::runner::card::CardRun;
use crate::runner::contained::ContainedCommand;
use crate::runner::context::RunContext;
use crate::runner::executor::Call;
use crate::runner::turn_output::TurnOutput;
use crate::tree::unstarted::TIME_TO_START;
use crate::waits;

/// The wait for the cards' lock, which must not keep a turn's deadline from being seen.
const TIME_TO_SAVE_A_SESSION: Duration = Duration::from_secs(2);

/// A turn that is over, and still open in the ledger.
pub struct Turn {
    pub outcome: TurnOutcome,
    pub output: TurnOutput,
    pub took: Duration,
    /// Whether it left a wait flagged, and whether that renews the one that it was woken from.
    pub flagged: bool,
    pub renewed: bool,
}

impl CardRun<'_> {
    pub fn turn(&mut self, feedback: &[String], woken: bool) -> Result<Turn, CardError> {
        let progress = &self.progress()?;
        let deadline = self.deadline().saturating_sub(self.attempt.time_worked);
        let RunContext { home, repo, options, .. } = self.context;
        let start = self.turn_start(woken)?;
        let next = start.task.unwrap_or(progress.next());
        // A script does each task from the next to the last, so these stop short of a skipped one.
        let skipped = self.started.card.skipped.range(next..).next();
        let last = progress.left.iter().rfind(|&it| skipped.is_none_or(|skipped| it < skipped));
        let last = start.task.or(last.or(progress.done.last()).copied());
        let mut told = messages::all(home, self.id);
        let brief = home.card_dir(self.id).join("brief.md");
        let breaches = UntoldBreaches::read(home, Some(self.id), Telling::Brief);
        let feedback = Vec::from_iter(feedback.iter().cloned().chain(breaches.in_words()));
        let text = self.brief(progress, &feedback, &start, &told)?;
        told.retain(|message| message.delivered_at.is_none());
        fs::write(&brief, text).map_err(file::unwritable(&brief))?;
        // One agent's model means nothing to another.
        let model = std::env::var("TRIBE_MODEL").ok();
        let model = model.filter(|model| !model.is_empty() && self.attempt.agent == 0);
        let git_dir = &self.worktree.worktree().git_dir;
        let command = self.executor().command(&Call {
            session: start.session.as_deref(),
            resumes: start.resumed,
            model: model.as_deref(),
            dollars: self.dollars_left()?,
            settings: &self.claude_settings(self.executor(), waits::hook_settings())?,
            top: self.started.card.folder.as_ref().map(|_| self.worktree.path()),
            writable: &[repo.common_dir(), git_dir, &waits::writable_folder(home)?],
        });
        let hooks = self.worktree.setting_to_watch_hooks().or_log("watch the hooks").flatten();
        let mut environment = self.environment(hooks);
        environment.extend(self.executor().environment(options, model.as_deref())?);
        let variables = [
            ("TRIBE_TASKS", Some(progress.total.unwrap_or(0).to_string())),
            ("TRIBE_NEXT_TASK", Some(next.to_string())),
            ("TRIBE_LAST_TASK", Some(last.unwrap_or(0).to_string())),
            ("TRIBE_SESSION", start.session.clone()),
        ];
        environment.extend(variables.map(|(name, value)| (name.into(), value.map(Into::into))));

        let (context, id) = (self.context, self.id);
        let mut linger = waits::LingerWatch::new(&command);
        let mut idle = IdleTimer::new(context);
        // The ledger has a later task's session, and its start need not wait for a second sync.
        if !self.attempt.is_a_hand_over {
            save_session(context, id, &mut self.started.card.session_id, start.session.as_deref());
        }
        self.ledger.record(LedgerEntry::Opened(start.clone()))?;
        messages::mark_delivered(home, id, &told)?;
        breaches.mark_told();
        self.attempt.told = told;
        if progress.total.is_some_and(|total| next > total) {
            tracing::info!("{id}: attempt {} begins, with every task committed", start.attempt);
        } else {
            tracing::info!("{id}: attempt {} begins at task {next}", start.attempt);
        }
        let mut output = TurnOutput::new(&start, self.ledger.history(), options);
        output.prepare_for_cuts();
        let (attempt, folder, log) = (start.attempt, &self.worktree.folder(), &start.log);
        let job =
            ContainedCommand { attempt, command, folder, stdin: Some(&brief), log, environment };
        let running = match self.trees.start(job) {
            Ok(running) => running,
            Err(refusal) => {
                let outcome =
                    if context.is_halted() { TurnOutcome::Paused } else { TurnOutcome::NotStarted };
                let took = Duration::ZERO;
                self.close(Turn { outcome, output, took, flagged: false, renewed: false })?;
                let may_pass = refusal.may_pass && self.has_executor_run();
                return Err(Refusal { may_pass, ..refusal }.into());
            }
        };
        let begun = Instant::now();
        // The `since` of the last wait on which the agent went idle with work left to do.
        let mut idled_on = None;
        let mut keeps_rising = false;
        let end = running.follow(|| {
            output.listen();
            if begun.elapsed() >= TIME_TO_START {
                self.note_that_executor_ran();
            }
            let session = output.session().or(start.session.as_deref());
            save_session(context, id, &mut self.started.card.session_id, session);
            if output.lingers() || self.over_its_quota_budget(&output).is_some() {
                return Break(End::Lingered);
            }
            if self.is_withdrawn() {
                return Break(End::Withdrawn);
            }
            let count = self.task_count().or_log("read the branch").flatten();
            keeps_rising = count.is_some_and(|count| count.keeps_rising());
            if keeps_rising || linger.lingers(home, Some(id), output.log()) {
                return Break(End::Dismissed);
            }
            // A sandboxed agent can neither record its question nor tell anyone of it.
            waits::open_questions(home, id).or_log("record a question");
            let wait = output.idle_since().and_then(|_| self.flagged_wait());
            let is_live =
                wait.as_ref().is_some_and(|it| it.has_a_live_job(output.background_tasks()));
            if idle.note(output.idle_since(), is_live) {
                if !is_live && wait.as_ref().is_some_and(|wait| Some(wait.since) == idled_on) {
                    self.attempt.spent_wait = idled_on;
                }
                if matches!(output.outcome(End::Dismissed), TurnOutcome::Asked { .. })
                    || self.is_finished().or_log("read the branch") == Some(true)
                {
                    return Break(End::Dismissed);
                }
                if wait.is_some()
                    && self.is_all_committed().or_log("read the branch") == Some(false)
                {
                    idled_on = wait.as_ref().map(|wait| wait.since);
                }
            }
            if idle.is_stale() || idle.has_waited_too_long() {
                return Break(End::Dismissed);
            }
            Continue(deadline.saturating_add(idle.excused()))
        });
        let took = begun.elapsed().saturating_sub(idle.excused());
        // If the card is finished now, the agent woke itself from this wait to finish it.
        if let Some(wait) = self.flagged_wait()
            && Some(wait.since) == idled_on
            && !wait.has_a_live_process()
            && !idle.has_waited_too_long()
        {
            self.attempt.spent_wait = idled_on;
        }
        let (wait, outcome) = (self.flagged_wait(), output.outcome(end));
        let turn = Turn { outcome, output, took, flagged: wait.is_some(), renewed: false };
        if let Some(refusal) = self.why_unstarted(start.at, end, &turn) {
            self.close(Turn { outcome: TurnOutcome::NotStarted, ..turn })?;
            return Err(refusal.into());
        }
        if end == End::Dismissed {
            self.trees.sweep()?;
            if keeps_rising {
                self.close(turn)?;
                return Err(CardError::Question(feedback::rising_count(self.ledger.history())));
            }
            if let Some(wait) = wait
                && idle.has_waited_too_long()
            {
                self.close(turn)?;
                let waited = options.limits.max_job_wait.0;
                let question = waits::overlong_wait_question(&wait.flag.reason, waited);
                return Err(CardError::Question(question));
            }
        }
        Ok(turn)
    }

    /// Its processes go first, so that the branch is read as they finally leave it.
    pub fn close(&mut self, turn: Turn) -> Result<(), CardError> {
        let noted = self.note_agents_standing(&turn);
        let swept = if turn.outcome == TurnOutcome::Waiting { Ok(()) } else { self.trees.sweep() };
        self.record(turn).and(swept).and(noted)
    }

    pub fn record(&mut self, turn: Turn) -> Result<(), CardError> {
        let Turn { mut outcome, mut output, took, flagged, renewed } = turn;
        output.listen();
        self.ledger.take_in_answers()?;
        let strays = self.mend_turn(&outcome, flagged);
        let task_count = self.task_count()?;
        let history = self.ledger.history();
        let ticked = self.started.plan.ticked();
        let new_tasks = &(&self.progress()?.done - &ticked) - &history.ever_done;
        let attempt = history.attempts;
        let (id, finished) = (self.id, ranges(&new_tasks));
        let duration_ms = u64::try_from(took.as_millis()).unwrap_or(u64::MAX);
        let breach = self.trees.breaches().pop().filter(|breach| breach.attempt == attempt);
        let facts = TurnFacts {
            breach: breach.map(|breach| breach.to_string()),
            duration_ms,
            new_tasks,
            task_count,
            flagged,
            renewed,
            strays,
            ..output.into_facts()
        };
        let is_a_question = matches!(outcome, TurnOutcome::Asked { .. });
        let would_count = facts.new_tasks.is_empty() && outcome.counts(false) && !is_a_question;
        let room =
            if would_count { self.context.blame_the_disk(&facts.last_words) } else { Ok(()) };
        if room.is_err() {
            outcome = TurnOutcome::DiskFull;
        }
        let told = std::mem::take(&mut self.attempt.told);
        if outcome.cause().is_some() && !outcome.was_a_turn() {
            messages::mark_undelivered(&self.context.home, id, &told)?;
        }
        tracing::info!("{id}: attempt {attempt} {outcome}; new tasks: {finished}");
        let ending = TurnEnding { attempt, at: Time::now(), outcome, facts };
        self.ledger.record(LedgerEntry::Closed(Box::new(ending)))?;
        let session = self.ledger.history().session.as_deref();
        save_session(self.context, self.id, &mut self.started.card.session_id, session);
        Ok(room?)
    }
}

/// For people and other tools. The runner goes by the ledger and the log, so a failure here is
/// tried again and stops nothing.
fn save_session(
    context: &RunContext,
    id: &CardId,
    saved: &mut Option<String>,
    session: Option<&str>,
) {
    let Some(session) = session.filter(|&session| saved.as_deref() != Some(session)) else {
        return;
    };
    let save =
        |cards: &mut _| state::card(cards, id).map(|it| it.session_id = Some(session.into()));
    if Cards::update_within(&context.home, TIME_TO_SAVE_A_SESSION, save)
        .or_log("save a session's id")
        .is_some()
    {
        *saved = Some(session.to_owned());
    }
}
