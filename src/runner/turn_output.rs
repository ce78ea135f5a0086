//! Following what an executor prints in one turn.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use platform::reap::Exit;

use super::executor::Executor;
use crate::agent::{
    self, Agent, DroppedPart, Ending, HarnessTask, LogReader, Meter, Reading, Usage,
};
use crate::cards::ledger::{CardHistory, TurnFacts, TurnStart};
use crate::cards::outcome::{End, TurnOutcome};
use crate::clock::Time;
use crate::config::options::Options;
use crate::cut_log;
use crate::diagnostics::LogError;
use crate::diagnostics::marks::Marker;

/// The silence after a usage limit that shows an executor to be lingering. One that has not ended
/// its turn gets longer, as it may be trying again.
const SILENCE_AFTER_A_TURN: Duration = Duration::from_secs(1);
const SILENCE_WITHIN_A_TURN: Duration = Duration::from_secs(5);
/// One look reads no more, so that a flood of output cannot put off the deadline.
const BYTES_AT_A_LOOK: u64 = 64 << 20;

pub struct TurnOutput {
    reader: LogReader,
    meter: Meter,
    limit_pattern: Option<regex::Regex>,
    last_heard: Instant,
    was_resumed: bool,
    has_failed: bool,
    /// Otherwise an agent that stops at a budget has stopped at one of its own, and has failed.
    has_our_budget: bool,
    agent: Option<Agent>,
    options: Options,
    marker: Marker,
}

impl TurnOutput {
    pub fn new(start: &TurnStart, history: &CardHistory, options: &Options) -> Self {
        let meter = history.last.as_ref().map(|ending| ending.facts.meter.clone());
        let mut meter = meter.unwrap_or_default();
        meter.restart_totals();
        let place = options.runner.workers().iter().position(|it| Some(it) == start.agent.as_ref());
        let executor = Executor::at(&options.runner, place.unwrap_or(0));
        let reader = LogReader::new(start.log.clone(), start.offset);
        Self { was_resumed: start.resumed, ..Self::of(reader, meter, executor, options) }
    }

    pub fn of_review(log: PathBuf, reviewer: Executor, options: &Options) -> Self {
        let mut reader = LogReader::new(log, 0);
        reader.keep_words(agent::MOST_WORDS_KEPT);
        Self::of(reader, Meter::default(), reviewer, options)
    }

    fn of(reader: LogReader, mut meter: Meter, executor: Executor, options: &Options) -> Self {
        meter.set_prices(&options.price);
        Self {
            marker: Marker::begin(reader.path()),
            reader,
            meter,
            limit_pattern: options.limit_pattern_of(executor.agent()),
            last_heard: Instant::now(),
            was_resumed: false,
            has_failed: false,
            has_our_budget: options.limits.max_cost.is_some() && executor.takes_a_budget(),
            agent: executor.agent(),
            options: options.clone(),
        }
    }

    /// To be called before the command is started.
    pub fn prepare_for_cuts(&self) {
        let known = self.meter.with_sessions(usize::from(self.was_resumed));
        DroppedPart::prepare(&self.reader, &known).or_log("note where a turn's output begins");
    }

    /// Whether more remains to be read.
    pub fn listen(&mut self) -> bool {
        self.marker.look();
        let before = self.reader.offset();
        let more = self.reader.advance(&mut self.meter, BYTES_AT_A_LOOK);
        if self.reader.offset() != before {
            self.last_heard = Instant::now();
        }
        let more = more.or_log("read a session's log") == Some(true);
        if !more {
            let variable = |name: &str| self.options.variable_of_executor(self.agent, name);
            let followed = self.reader.follow_record(variable, &mut self.meter);
            followed.or_log("read an agent's record of its session");
        }
        more
    }

    /// It becomes part of a file's name and of a command line.
    pub fn session(&self) -> Option<&str> {
        self.reader.session_id().filter(|id| crate::cards::graph::is_id(id))
    }

    pub fn lingers(&self) -> bool {
        let enough =
            if self.reader.turn_ended() { SILENCE_AFTER_A_TURN } else { SILENCE_WITHIN_A_TURN };
        self.last_heard.elapsed() >= enough && matches!(self.ending(), Ending::Quota { .. })
    }

    /// When it last spoke, if its turn is over and it lives on for its harness's background tasks.
    pub fn idle_since(&self) -> Option<Instant> {
        let is_idle = self.reader.turn_ended() && !self.reader.background_tasks().is_empty();
        is_idle.then_some(self.last_heard)
    }

    pub fn last_words(&self) -> Option<&str> {
        self.reader.last_message()
    }

    pub fn usage(&self) -> Usage {
        self.meter.totals()
    }

    pub fn log(&self) -> &LogReader {
        &self.reader
    }

    pub fn background_tasks(&self) -> &[HarnessTask] {
        self.reader.background_tasks()
    }

    pub fn outcome(&mut self, end: End) -> TurnOutcome {
        // A job that the executor left behind may write to the log for ever.
        let length = cut_log::length_of(self.reader.path());
        while self.listen() && self.reader.offset() < length {}
        self.has_failed = matches!(end, End::Exited(exit) if exit != Exit::Code(0));
        let last_words = self.reader.last_message().unwrap_or_default();
        TurnOutcome::of(end, &self.ending(), last_words, self.was_resumed)
    }

    pub fn into_facts(mut self) -> TurnFacts {
        self.listen();
        let usage = self.meter.totals();
        TurnFacts {
            cost_usd: usage.cost_usd,
            cost_is_estimate: usage.cost_is_estimate,
            tokens: usage.tokens,
            session: self.session().map(str::to_owned),
            last_words: self.reader.last_message().unwrap_or_default().to_owned(),
            denied: self.reader.permission_denials().to_vec(),
            repeated: self.reader.last_repeated().map(str::to_owned),
            meter: self.meter,
            ..TurnFacts::default()
        }
    }

    pub fn ending(&self) -> Ending {
        let (now, zone) = (Time::now().timestamp(), TimeZone::system());
        let reading = Reading { now, zone, limit_pattern: self.limit_pattern.clone() };
        match self.reader.ending(&reading, self.has_failed) {
            Ending::BudgetSpent if !self.has_our_budget => Ending::Clean,
            ending => ending,
        }
    }
}
