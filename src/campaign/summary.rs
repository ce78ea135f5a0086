//! All that can be known of a campaign from a few small files and the kernel, with no git and no logs.

use std::path::PathBuf;
use std::time::Duration;

use super::condition::{Condition, Presence, judge};
use crate::agent::Usage;
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::git::Repo;
use crate::home::Home;
use crate::home::absences::{Absence, Absences};
use crate::home::breaches::Breach;
use crate::home::cards::{CardStatus, Cards};
use crate::home::file::FileError;
use crate::home::launch::Launch;
use crate::home::meter_file::MeterFile;
use crate::home::outcome::{CampaignOutcome, ExitCode, NeedsHumanReason};
use crate::home::pause_record::{PauseRecord, Request};
use crate::home::resources::ResourceRecord;
use crate::home::status::{PublicState, RecoveryState, Stall, Status};
use crate::home::watchdog_state::{Phase, WaitCause};
use crate::text;
use crate::tree::foreign;

#[derive(Clone, Debug)]
pub struct CampaignSummary {
    pub home: Home,
    pub now: Time,
    pub condition: Condition,
    pub repo: Option<PathBuf>,
    pub status: Option<Status>,
    pub launch: Option<Launch>,
    /// A request that waits for its commit.
    pub armed: Option<Request>,
    pub has_stop_file: bool,
    pub watchdog_alive: bool,
    pub presence: Presence,
    pub cards: Cards,
    pub usage: Usage,
    /// The time that `--max-time` counts, and when it was last counted.
    pub(super) elapsed: (Duration, Time),
    pub resources: ResourceRecord,
    /// Every breach of a ceiling in this home, oldest first.
    pub breaches: Vec<Breach>,
    pub payer: Option<String>,
    pub agents_out: Vec<(String, Absence)>,
    /// The files that could not be read, and why.
    pub problems: Vec<String>,
}

impl CampaignSummary {
    pub fn take(home: &Home) -> Self {
        let mut problems = Vec::new();
        // Asked on both sides of the read, so that a watchdog that is just leaving or just arriving
        // is not taken for a dead one.
        let was_held = home.watchdog().is_some();
        let status = noting(&mut problems, Status::read(home));
        let is_damaged = !problems.is_empty();
        let is_foreign = status.as_ref().is_some_and(|status| status.memory.is_none());
        let watchdog_alive = was_held
            || home.watchdog().is_some()
            || (is_foreign && foreign::watchdog(home).is_some());

        let outcome = status.as_ref().and_then(Status::outcome);
        let has_ended =
            outcome.is_some_and(|outcome| !matches!(outcome, CampaignOutcome::Running(_)));
        let presence = match (!watchdog_alive).then(|| presence(home)) {
            Some(Presence::Elsewhere(_)) if has_ended => Presence::Accounted,
            presence => presence.unwrap_or(Presence::Accounted),
        };
        let launch = noting(&mut problems, Launch::read(home));
        let recorded = noting(&mut problems, home.repo_record()).map(|record| record.folder);
        let repo = launch.as_ref().map(|launch| launch.repo.clone()).or(recorded);
        let meter_file = noting(&mut problems, MeterFile::read(home).map(Some)).unwrap_or_default();
        let now = Time::now();
        let mut usage = meter_file.meter.totals();
        if usage.quota_resets_at.is_some_and(|reset| reset <= now.timestamp()) {
            (usage.quota_used, usage.quota_resets_at) = (None, None);
        }
        let runner = launch.as_ref().filter(|it| it.is_built_in()).map(|it| &it.options.runner);
        let mut absences = Absences::read(home);
        if let Some(wake) = status.as_ref().and_then(|status| status.next_wake_at) {
            absences.end_guesses(wake);
        }
        let mut agents_out = Vec::from_iter(absences.agents);
        agents_out.retain(|(name, it)| it.lasts(now) && runner.is_some_and(|it| it.tells_of(name)));
        Self {
            home: home.clone(),
            agents_out,
            now,
            condition: match is_damaged {
                true => Condition::Unknown,
                false => judge(status.as_ref(), watchdog_alive, &presence),
            },
            repo: repo.clone().filter(|it| it.is_dir()).or_else(|| home.main_checkout()).or(repo),
            armed: noting(&mut problems, Request::read(home)).filter(Request::is_waiting),
            has_stop_file: home.stop_file().exists(),
            payer: payer(launch.as_ref(), meter_file.meter.key_source),
            resources: meter_file.resources,
            breaches: Breach::all(home),
            elapsed: (meter_file.elapsed, meter_file.saved_at),
            launch,
            cards: noting(&mut problems, Cards::read(home)).unwrap_or_default(),
            status,
            watchdog_alive,
            presence,
            usage,
            problems,
        }
    }

    /// Those that have a watchdog come first, and then the most recent.
    pub fn of_all(homes: &[Home]) -> Vec<CampaignSummary> {
        let mut summaries: Vec<_> = homes.iter().map(CampaignSummary::take).collect();
        let recency = |summary: &CampaignSummary| match summary.watchdog_alive {
            true => (true, summary.status.as_ref().map(|status| status.started_at)),
            false => (false, summary.updated_at()),
        };
        summaries.sort_by_key(|summary| std::cmp::Reverse(recency(summary)));
        summaries
    }

    /// None outside git, and if it cannot be read.
    pub fn repository(&self) -> Option<Repo> {
        Repo::discover(self.repo.as_ref()?).or_log("find the repository")?
    }

    /// The state in plain words, to follow the condition's name.
    pub fn explanation(&self) -> String {
        let status = self.status.as_ref();
        let recorded = status.and_then(Status::outcome).map_or("", CampaignOutcome::explanation);
        let wake = status.and_then(|status| status.next_wake_at).map(|at| self.countdown(at));
        let wake = wake.map(|countdown| format!("; next try {countdown}")).unwrap_or_default();
        let left = match &self.presence {
            Presence::Accounted => String::new(),
            Presence::Processes(0) => "; no process is running".to_owned(),
            Presence::Processes(n) => format!("; {} still running", text::count(*n, "process")),
            Presence::Elsewhere(whereabouts) => whereabouts.clone(),
        };
        let offline = status.and_then(|status| status.offline);
        let offline =
            offline.map(|it| format!("offline since {}", text::clock(it.since, self.now)));
        let waits_for = |cause| {
            let phase = self.memory().map(|memory| memory.standing.phase);
            matches!(phase, Some(Phase::Waiting(wait)) if wait.cause == cause)
        };
        match self.condition {
            Condition::Waiting | Condition::Unwatched if waits_for(WaitCause::Start) => {
                let start = status.and_then(|status| status.next_wake_at).unwrap_or(self.now);
                format!("its --start-at {}{left}", self.due(start))
            }
            Condition::Waiting | Condition::Unwatched if waits_for(WaitCause::Unavailable) => {
                format!("a program cannot be started for now{wake}{left}")
            }
            Condition::Waiting | Condition::Unwatched if waits_for(WaitCause::Offline) => {
                format!("{}{wake}{left}", offline.as_deref().unwrap_or("offline"))
            }
            Condition::Running if offline.is_some() => {
                format!("the runner is trying again, after being {}", offline.unwrap_or_default())
            }
            Condition::NotStarted => "nothing has been launched yet".to_owned(),
            Condition::Starting => "the runner is being launched".to_owned(),
            Condition::Running if self.home.idle_marker().exists() => {
                "the runner is idle until there is something to do".to_owned()
            }
            Condition::Running
                if self.memory().is_some_and(|it| it.standing.rounds.is_until_due) =>
            {
                "a round has ended, and --until is running".to_owned()
            }
            Condition::Running => "the runner is at work".to_owned(),
            Condition::Stalled => {
                let stall = status.and_then(|status| status.stall.as_ref());
                let silent = || match stall.and_then(|stall| stall.last_mtime) {
                    Some(last) => format!("the last output was {}", text::ago(last, self.now)),
                    None => "the runner shows no sign of life".to_owned(),
                };
                stall.and_then(Stall::repeating).unwrap_or_else(silent)
            }
            Condition::Waiting if status.is_some_and(|it| it.state == PublicState::QuotaWait) => {
                format!("the usage limit was reached{wake}")
            }
            Condition::Waiting => format!("the model's service is overloaded{wake}"),
            Condition::Stopping => "its processes are being stopped".to_owned(),
            Condition::NeedsHuman
                if self.ended_on_questions() && !self.cards.has_any(CardStatus::Escalated) =>
            {
                "its questions are answered, and it waits to be resumed".to_owned()
            }
            Condition::Done | Condition::Paused | Condition::NeedsHuman => recorded.to_owned(),
            Condition::Unwatched if recorded.is_empty() => format!("no watchdog is on it{left}"),
            Condition::Unwatched => format!("at the last look, {recorded}{wake}{left}"),
            Condition::Dead => format!("the watchdog has died{left}"),
            Condition::Elsewhere => format!("it was last running {left}"),
            Condition::Unknown => format!("its status file cannot be read{left}"),
        }
    }

    /// Whether the built-in runner ended because only escalated cards were left.
    pub fn ended_on_questions(&self) -> bool {
        let outcome = self.status.as_ref().and_then(Status::outcome);
        outcome == Some(CampaignOutcome::NeedsHuman(NeedsHumanReason::EscalationsPending))
            && self.cards.is_ours()
    }

    pub fn countdown(&self, at: Time) -> String {
        let clock = text::clock(at, self.now);
        if at <= self.now {
            return format!("is due since {clock}");
        }
        format!("in {}, at {clock}", text::duration(at.since(self.now)))
    }

    /// The same, with a verb.
    pub fn due(&self, at: Time) -> String {
        format!("{}{}", if at > self.now { "is " } else { "" }, self.countdown(at))
    }

    pub fn pause_record(&self) -> Option<&PauseRecord> {
        self.status.as_ref()?.pause.as_ref()?.record()
    }

    pub fn memory(&self) -> Option<&RecoveryState> {
        self.status.as_ref()?.memory.as_ref()
    }

    /// Those since the campaign last began afresh.
    pub fn recent_breaches(&self) -> &[Breach] {
        let earlier = self.breaches.iter().take_while(|it| it.at < self.resources.since).count();
        &self.breaches[earlier..]
    }

    pub fn lapsed(&self) -> Option<&Request> {
        self.memory()?.lapsed.as_ref()
    }

    /// Whether a runner is alive, with or without a watchdog.
    pub fn is_at_work(&self) -> bool {
        matches!(self.condition, Condition::Running | Condition::Stalled)
            || matches!(self.presence, Presence::Processes(1..))
    }

    /// Whether it has a watchdog or a process, here or on another machine.
    pub fn is_live(&self) -> bool {
        self.watchdog_alive || self.is_at_work() || self.condition == Condition::Elsewhere
    }

    /// Whether it is at work or waiting, and nobody would see a pause through.
    pub fn lacks_a_watchdog(&self) -> bool {
        let is_waiting = self.status.as_ref().is_some_and(|status| status.next_wake_at.is_some());
        self.home.watchdog().is_none() && (is_waiting || self.is_live())
    }

    /// None while it goes on. The next visit of `--once` may end one that has no watchdog.
    pub fn exit_code(&self) -> Option<ExitCode> {
        match self.status.as_ref().and_then(Status::outcome) {
            _ if self.watchdog_alive => None,
            Some(CampaignOutcome::Running(_)) => None,
            Some(outcome) => Some(outcome.exit_code()),
            None if self.condition == Condition::Elsewhere => Some(ExitCode::CannotTell),
            None => Some(ExitCode::NeedsHuman),
        }
    }

    pub fn runs_cards(&self) -> bool {
        self.launch.as_ref().is_some_and(Launch::is_built_in)
    }

    pub fn cards_shipped(&self) -> usize {
        self.cards.cards.values().filter(|card| card.status == CardStatus::Shipped).count()
    }

    pub fn updated_at(&self) -> Option<Time> {
        self.status.as_ref().map(|status| status.updated_at)
    }
}

fn noting<T>(problems: &mut Vec<String>, read: Result<Option<T>, FileError>) -> Option<T> {
    read.map_err(|error| problems.push(error.to_string())).ok()?
}

/// What the agent says of its key outranks what its variables suggested, unless there are several
/// agents: then it is not known whose key that is.
fn payer(launch: Option<&Launch>, key_source: Option<String>) -> Option<String> {
    let expected = launch.and_then(|launch| launch.payer.clone());
    let runner = launch.filter(|it| it.is_built_in()).map(|it| &it.options.runner);
    let agents = runner.map_or(1, |it| it.agents_in_use().len() + it.executor.iter().len());
    match key_source.filter(|_| agents == 1) {
        Some(source) if !expected.as_ref().is_some_and(|it| it.starts_with(&source)) => {
            Some(format!("{source}: the account of that API key, and not a subscription"))
        }
        _ => expected,
    }
}

fn presence(home: &Home) -> Presence {
    match foreign::campaign_tree(home) {
        Ok(tree) => match tree.entries() {
            Ok(members) => Presence::Processes(members.len()),
            Err(error) => Presence::Elsewhere(format!("; its processes cannot be listed: {error}")),
        },
        Err(elsewhere) => Presence::Elsewhere(elsewhere.whereabouts),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_an_agent_names_is_the_payer_only_if_there_is_no_other_agent() {
        let mut launch = Launch::new("/repo".into(), None, Default::default());
        launch.payer = Some("a plan".into());
        let told = |launch: &Launch| payer(Some(launch), Some("A_KEY".into())).unwrap();
        assert!(told(&launch).starts_with("A_KEY: "));
        launch.options.runner.review = Some("codex".parse().unwrap());
        assert_eq!(told(&launch), "a plan");
    }
}
