//! How an executor's turn ended. Pure.

use std::fmt;

use platform::reap::Exit;
use serde::{Deserialize, Serialize};

use crate::agent::Ending;
use crate::config::ceilings::Ceiling;

pub const QUESTION_MARKER: &str = "NEEDS_DIRECTION:";
/// In a row, with no progress. By then it is the brief or the setup that kills them.
pub const MOST_DEAD_SESSIONS: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[strum_discriminants(name(TurnOutcomeKind), derive(Deserialize), serde(rename_all = "snake_case"))]
pub enum TurnOutcome {
    /// It exited 0. Whether it did anything is for git to say.
    Ended,
    /// It exited 0, and left work running that is waited for.
    Waiting,
    Asked {
        question: String,
    },
    Failed {
        exit: Exit,
    },
    TimedOut,
    /// It was killed at this ceiling, or failed because a child of its was.
    OverCeiling {
        #[serde(flatten)]
        ceiling: Ceiling,
    },
    /// Nobody saw it end: the runner was killed, or the machine went down.
    Crashed,
    Paused,
    /// By a skip or a rewind.
    Withdrawn,
    UsageLimit,
    Overloaded,
    /// It had no connection to the service.
    Offline,
    /// The agent stopped at what was left of `--max-cost`.
    BudgetSpent,
    /// By the model's service, until a person acts.
    Refused,
    SessionLost,
    /// It is too long, or the service rejects its history.
    SessionDead,
    NotStarted,
    /// It finished nothing, and a disk had run out of room.
    DiskFull,
    /// Written by a later version.
    #[serde(other)]
    #[strum_discriminants(serde(other))]
    Unknown,
}

/// Whose doing the end of a turn was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EndingCause {
    /// It spends one of the card's attempts, and no other cause does.
    Work,
    /// The session is replaced.
    Session,
    /// The watchdog waits, while that can help.
    Service,
    Machine,
}

/// What brought a contained command to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(Exit),
    Deadline,
    Ceiling(Ceiling),
    /// It lived on after a usage limit, or past its share of its quota.
    Lingered,
    /// It lived on, after its turn, for nothing, or for tasks that are stale or no longer needed.
    Dismissed,
    Halted,
    /// The owner has skipped its task, or rewound its card.
    Withdrawn,
    Unseen,
}

impl TurnOutcome {
    /// Limits and overloads are told apart just as the watchdog does, since it is what ends them.
    pub fn of(end: End, ending: &Ending, last_words: &str, was_resumed: bool) -> Self {
        match (ending, question(last_words), end) {
            (Ending::Quota { .. }, ..) | (.., End::Lingered) => Self::UsageLimit,
            (.., End::Withdrawn) => Self::Withdrawn,
            (_, Some(question), _) => Self::Asked { question: question.to_owned() },
            (Ending::BudgetSpent, ..) => Self::BudgetSpent,
            (Ending::SessionLost, ..) if was_resumed => Self::SessionLost,
            (Ending::SessionDead { .. }, ..) => Self::SessionDead,
            (.., End::Halted) => Self::Paused,
            (.., End::Unseen) => Self::Crashed,
            (Ending::Permanent { .. }, ..) => Self::Refused,
            (Ending::Overload, ..) => Self::Overloaded,
            (Ending::Offline, ..) => Self::Offline,
            (.., End::Ceiling(ceiling)) => Self::OverCeiling { ceiling },
            (.., End::Deadline) => Self::TimedOut,
            (.., End::Exited(Exit::Code(0)) | End::Dismissed) => Self::Ended,
            (.., End::Exited(exit)) => Self::Failed { exit },
        }
    }

    /// None if the owner ended it, by a pause, a budget, a skip or a rewind.
    pub fn cause(&self) -> Option<EndingCause> {
        Some(match self {
            Self::Ended | Self::Waiting | Self::Asked { .. } => EndingCause::Work,
            Self::Failed { .. } | Self::TimedOut | Self::Unknown => EndingCause::Work,
            Self::OverCeiling { .. } => EndingCause::Work,
            Self::SessionLost | Self::SessionDead => EndingCause::Session,
            Self::UsageLimit | Self::Overloaded | Self::Refused => EndingCause::Service,
            Self::Offline | Self::Crashed | Self::NotStarted | Self::DiskFull => {
                EndingCause::Machine
            }
            Self::Paused | Self::BudgetSpent | Self::Withdrawn => return None,
        })
    }

    /// Whether it counts toward `--max-attempts`, if no new task came of it. Each that does not
    /// either ends the runner, passes the card to another agent, or is
    /// bounded by `CardHistory::spent_retries`.
    pub fn counts(&self, was_woken: bool) -> bool {
        match self {
            // The work before a wait is counted at the waking, even if nobody is there to wake.
            Self::Waiting | Self::SessionLost => was_woken,
            _ => self.cause() == Some(EndingCause::Work),
        }
    }

    /// Whether its service will not let the agent work for now.
    pub fn puts_its_agent_out(&self) -> bool {
        self.cause() == Some(EndingCause::Service) || *self == Self::Offline
    }

    /// Whether the agent had its chance to act on its brief.
    pub fn was_a_turn(&self) -> bool {
        self.cause() == Some(EndingCause::Work) || *self == Self::Crashed
    }
}

/// Completes "The attempt …". The watchdog reads the runner's output too, so none of these may read
/// as an agent's own notice.
impl fmt::Display for TurnOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed { exit: Exit::Code(code) } => return write!(f, "exited with {code}"),
            Self::Failed { exit: Exit::Signal(n) } => return write!(f, "was ended by signal {n}"),
            Self::OverCeiling { ceiling } => {
                return write!(f, "was ended by the ceiling {ceiling}");
            }
            Self::Ended => "ended its turn",
            Self::Waiting => "went to wait",
            Self::Asked { .. } => "asked a question",
            Self::TimedOut => "passed its deadline",
            Self::Crashed => "was cut off by a crash",
            Self::Paused => "was ended by a pause",
            Self::Withdrawn => "was ended by the owner",
            Self::UsageLimit => "ran out of quota",
            Self::Overloaded => "found the service busy",
            Self::Offline => "could not reach the service",
            Self::BudgetSpent => "reached the budget",
            Self::Refused => "was turned away by the service",
            Self::SessionLost => "could not resume its session",
            Self::DiskFull => "met a full disk",
            Self::SessionDead => "found its session unusable",
            Self::NotStarted => "could not be started",
            Self::Unknown => "ended in a way that this version of tribe does not know",
        })
    }
}

/// Agents like to set the marker in bold, or as code.
fn question(last_words: &str) -> Option<&str> {
    let line = last_words.lines().rfind(|line| !line.trim().is_empty())?.trim();
    let plain = line.trim_start_matches(['*', '`']);
    let asked = plain.strip_prefix(QUESTION_MARKER)?;
    let markup = &line[..line.len() - plain.len()];
    Some(asked.strip_prefix(markup).or(asked.strip_suffix(markup)).unwrap_or(asked).trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUCCESS: End = End::Exited(Exit::Code(0));
    const FAILURE: End = End::Exited(Exit::Code(1));

    #[test]
    fn only_the_last_line_asks() {
        for asked in [
            "NEEDS_DIRECTION: `a`?",
            "x\n**NEEDS_DIRECTION:** `a`?\n\n",
            "**NEEDS_DIRECTION: `a`?**",
        ] {
            assert_eq!(question(asked), Some("`a`?"), "{asked}");
        }
        assert_eq!(question("NEEDS_DIRECTION: a?\nNever mind."), None);
        assert_eq!(question("I could print NEEDS_DIRECTION: a?"), None);
    }

    #[test]
    fn an_error_outranks_the_exit_status_and_the_deadline_but_not_a_pause() {
        let of = |end, ending| TurnOutcome::of(end, &ending, "", true);
        assert_eq!(of(SUCCESS, Ending::Quota { resets_at: None }), TurnOutcome::UsageLimit);
        assert_eq!(of(SUCCESS, Ending::Overload), TurnOutcome::Overloaded);
        assert_eq!(of(FAILURE, Ending::Overload), TurnOutcome::Overloaded);
        assert_eq!(of(End::Deadline, Ending::Offline), TurnOutcome::Offline);
        assert_eq!(of(End::Halted, Ending::Overload), TurnOutcome::Paused);
    }

    #[test]
    fn a_fresh_session_cannot_be_lost_for_free() {
        assert!(!TurnOutcome::of(FAILURE, &Ending::SessionLost, "", true).counts(false));
        assert!(TurnOutcome::of(FAILURE, &Ending::SessionLost, "", false).counts(false));
    }
}
