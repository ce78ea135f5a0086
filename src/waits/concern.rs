//! What a person should hear about jobs and waits, and what they can do about it.

use std::fmt;

use serde::Serialize;

use super::job::Job;
use super::wait::Wait;
use super::words::{bullets, one_line, subject};
use crate::home::Home;
use crate::home::file::FileError;
use crate::home::outbox::Notice;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Concern {
    StaleWait { wait: Wait },
    JobWithoutWait { job: Job },
    Deadlock { cards: Vec<String> },
    PossibleDeadlock { cards: Vec<String> },
}

impl Concern {
    /// None if it is about several cards, or the campaign has none.
    pub fn card(&self) -> Option<&str> {
        match self {
            Self::StaleWait { wait } => wait.card(),
            Self::JobWithoutWait { job } => job.card.as_deref(),
            Self::Deadlock { .. } | Self::PossibleDeadlock { .. } => None,
        }
    }

    pub fn responses(&self, home: &Home) -> Vec<String> {
        let quoted = |card: &str| shlex::try_quote(&one_line(card)).map(String::from).ok();
        let card = self.card().and_then(quoted);
        let of_card = card.as_ref().map(|card| format!(" --card {card}")).unwrap_or_default();
        let command = |words: String| format!("`{}`", home.command(&words));
        let look = format!("see what the agent did last: {}", command(format!("logs{of_card}")));
        match self {
            Self::StaleWait { wait } => {
                let end = match card.filter(|_| wait.takes_an_answer()) {
                    Some(card) => format!("answer it: {}", command(format!("answer {card} TEXT"))),
                    None => format!("end the wait: {}", command(format!("waiting clear{of_card}"))),
                };
                vec![end, look, "nothing is needed if the wait is expected to be this long".into()]
            }
            Self::JobWithoutWait { job } => {
                let stop = job.pid.map(|pid| format!("stop the job: `kill {pid}`"));
                let nothing = "nothing is needed if the job is meant to be running".into();
                stop.into_iter().chain([look, nothing]).collect()
            }
            Self::Deadlock { .. } | Self::PossibleDeadlock { .. } => {
                let clear = command("waiting clear --card CARD".into());
                let is_possible = matches!(self, Self::PossibleDeadlock { .. });
                let nothing = "nothing is needed if they wait on a card that is still at work";
                let first = format!("choose the card that goes first: {clear}");
                [first].into_iter().chain(is_possible.then(|| nothing.into())).collect()
            }
        }
    }

    /// Tells the outbox, and so `--notify`, unless it has been told before.
    pub(super) fn post_once(&self, home: &Home, waits: &[Wait]) -> Result<(), FileError> {
        let of_cycle = |cards: &[String]| {
            let is_in = |wait: &&Wait| cards.iter().any(|card| Some(card.as_str()) == wait.card());
            let latest = waits.iter().filter(is_in).map(|wait| wait.covers_since).max();
            format!("{}-{}", cards.join("-"), latest.unwrap_or_default().millis())
        };
        let (kind, which) = match self {
            Self::StaleWait { wait } => {
                ("stale_wait", format!("{}-{}", wait.card().unwrap_or(""), wait.since.millis()))
            }
            Self::JobWithoutWait { job } => ("job_without_wait", job.id.clone()),
            Self::Deadlock { cards } => ("deadlock", of_cycle(cards)),
            Self::PossibleDeadlock { cards } => ("possible_deadlock", of_cycle(cards)),
        };
        let responses = self.responses(home);
        let message = format!("{self}\n{}", bullets(&responses));
        Notice::new(kind, message.trim_end())
            .with("card", self.card())
            .with("responses", responses)
            .post_once(home, &format!("{kind}-{which}"))
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StaleWait { wait } => write!(f, "stale wait: {wait}"),
            Self::JobWithoutWait { job } => {
                write!(f, "{} has a job with no wait: {job}", subject(job.card.as_deref()))
            }
            Self::Deadlock { cards } => {
                let round: Vec<_> = cards.iter().chain(cards.first()).map(String::as_str).collect();
                write!(f, "deadlocked, each waiting on the next: {}", one_line(&round.join(" -> ")))
            }
            Self::PossibleDeadlock { cards } => write!(
                f,
                "possibly deadlocked: {} wait on peers, and not every wait names its card",
                one_line(&cards.join(", "))
            ),
        }
    }
}
