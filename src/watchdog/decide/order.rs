//! Which input wins when one look finds several, and when a watchdog leaves early. Pure.

use super::WatchdogInput::{self, Broken, Committed, Exited, Pause, Tick};
use super::exit::ExitMeaning;
use crate::config::options::OnStall;
use crate::home::outcome::{CampaignOutcome, NeedsHumanReason, Ongoing, PauseReason};
use crate::home::watchdog_state::{LaunchCause, Phase, WaitCause, WatchdogState};

/// An input, with the particulars that a person is told if it ends the campaign.
pub type DetailedInput = (WatchdogInput, Option<String>);

/// What is quick to read, and can call for a stop at once.
#[derive(Clone, Debug, Default)]
pub struct UrgentFacts {
    pub lost_home: Option<String>,
    pub has_exited: bool,
    /// The commit that an armed request waits for has landed.
    pub has_fired: bool,
    pub is_asked: bool,
    pub is_signalled: bool,
}

/// What takes the logs and git to learn.
#[derive(Clone, Debug)]
pub struct SlowFacts {
    pub committed: bool,
    pub end: Option<RunnerEnd>,
    pub spent_budget: Option<String>,
    pub full_disk: Option<String>,
    /// `Lively` or `Silent`, if it is either.
    pub life: Option<WatchdogInput>,
}

#[derive(Clone, Debug)]
pub struct RunnerEnd {
    pub meaning: ExitMeaning,
    pub detail: Option<String>,
    /// By SIGTERM, and ours came just after.
    pub was_signalled_with_us: bool,
    pub met_our_budget: bool,
    /// It was found dead by the owner's `resume` or `pause now`.
    pub is_excused: bool,
    /// It was a round of `--repeat`, and made no commit.
    pub is_a_fruitless_round: bool,
}

impl RunnerEnd {
    pub fn may_be_the_disks_fault(&self) -> bool {
        match self.meaning {
            ExitMeaning::Finished => self.is_a_fruitless_round,
            ExitMeaning::Crashed | ExitMeaning::AsksForAPerson(NeedsHumanReason::Error) => {
                !self.is_excused
            }
            _ => false,
        }
    }
}

/// The inputs of one look, in the order to decide them. A pause never waits for `read_on`.
pub fn inputs(urgent: UrgentFacts, read_on: impl FnOnce() -> SlowFacts) -> Vec<DetailedInput> {
    let asked = (Pause(PauseReason::PauseRequested), None);
    if urgent.lost_home.is_some() {
        return vec![(Broken, urgent.lost_home)];
    } else if urgent.has_fired || (urgent.is_asked && !urgent.has_exited) {
        return vec![asked];
    } else if urgent.is_signalled && !urgent.is_asked {
        return vec![(Pause(PauseReason::Signal), None)];
    }
    let slow = read_on();
    let main = match (slow.end, slow.spent_budget, slow.full_disk) {
        (Some(end), _, full @ Some(_)) if end.may_be_the_disks_fault() => {
            Some((Pause(PauseReason::DiskFull), full))
        }
        (Some(end), spent, _) => Some(after_end(end, spent)),
        (None, spent @ Some(_), _) => Some((Pause(PauseReason::Budget), spent)),
        (None, None, full @ Some(_)) => Some((Pause(PauseReason::DiskFull), full)),
        (None, None, None) => slow.life.map(|life| (life, None)),
    };
    // A campaign that finished first is done, so the request comes after the exit.
    let committed = slow.committed.then_some((Committed, None));
    let all = [committed, main, urgent.is_asked.then_some(asked), Some((Tick, None))];
    all.into_iter().flatten().collect()
}

fn after_end(end: RunnerEnd, spent_budget: Option<String>) -> DetailedInput {
    match end.meaning {
        _ if end.was_signalled_with_us => (Pause(PauseReason::Signal), None),
        ExitMeaning::Crashed if end.met_our_budget => {
            let detail = spent_budget.or(Some("the agent stopped at --max-cost".into()));
            (Pause(PauseReason::Budget), detail)
        }
        ExitMeaning::Crashed | ExitMeaning::NeverStarted if end.is_excused => {
            (Exited(ExitMeaning::Interrupted(LaunchCause::Resume)), None)
        }
        meaning => (Exited(meaning), end.detail),
    }
}

/// What `--once` exits with. None while there is more to do at once.
pub fn outcome_so_far(
    state: WatchdogState,
    launched: Option<LaunchCause>,
    on_stall: OnStall,
) -> Option<CampaignOutcome> {
    use Phase::{Due, Ended, Running, Stopping, Sweeping, Waiting};
    let ongoing = match (state.phase, launched) {
        (Running, _) if state.stalled && on_stall == OnStall::Exit => {
            return Some(CampaignOutcome::NeedsHuman(NeedsHumanReason::Stalled));
        }
        (Running, _) if state.stalled => Ongoing::Stalled,
        (Running, None) => Ongoing::RunnerAlive,
        (Running, Some(LaunchCause::Initial)) => Ongoing::Launched,
        (Running, Some(_)) => Ongoing::Relaunched,
        (Waiting(wait), _) if wait.cause == WaitCause::Quota => Ongoing::QuotaWaitPending,
        (Waiting(_), _) => Ongoing::OverloadBackoffPending,
        (Due(_) | Sweeping(_) | Stopping { .. } | Ended { .. }, _) => return None,
    };
    Some(CampaignOutcome::Running(ongoing))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Time;
    use crate::home::watchdog_state::TimedWait;

    fn end(meaning: ExitMeaning) -> RunnerEnd {
        RunnerEnd {
            meaning,
            detail: None,
            was_signalled_with_us: false,
            met_our_budget: false,
            is_excused: false,
            is_a_fruitless_round: false,
        }
    }

    #[test]
    fn a_crash_is_none_if_a_signal_a_budget_or_the_owner_explains_it() {
        let crash = || end(ExitMeaning::Crashed);
        for (end, input) in [
            (crash(), Exited(ExitMeaning::Crashed)),
            (RunnerEnd { was_signalled_with_us: true, ..crash() }, Pause(PauseReason::Signal)),
            (RunnerEnd { met_our_budget: true, ..crash() }, Pause(PauseReason::Budget)),
            (
                RunnerEnd { is_excused: true, ..crash() },
                Exited(ExitMeaning::Interrupted(LaunchCause::Resume)),
            ),
        ] {
            assert_eq!(after_end(end, None).0, input);
        }
    }

    #[test]
    fn a_full_disk_is_blamed_for_a_round_that_ended_well_only_if_it_committed_nothing() {
        let round = end(ExitMeaning::Finished);
        assert!(!round.may_be_the_disks_fault());
        assert!(RunnerEnd { is_a_fruitless_round: true, ..round }.may_be_the_disks_fault());
    }

    #[test]
    fn a_single_visit_tells_how_things_stand() {
        let so_far = |phase, stalled, on_stall| {
            outcome_so_far(WatchdogState { stalled, ..WatchdogState::fresh(phase) }, None, on_stall)
        };
        let waiting = |cause| Phase::Waiting(TimedWait { cause, until: Time::default() });
        for (phase, stalled, on_stall, ongoing) in [
            (Phase::Running, false, OnStall::Exit, Ongoing::RunnerAlive),
            (Phase::Running, true, OnStall::Notify, Ongoing::Stalled),
            (waiting(WaitCause::Quota), false, OnStall::Exit, Ongoing::QuotaWaitPending),
            (waiting(WaitCause::Overload), false, OnStall::Exit, Ongoing::OverloadBackoffPending),
        ] {
            assert_eq!(so_far(phase, stalled, on_stall), Some(CampaignOutcome::Running(ongoing)));
        }
        let abandoned = CampaignOutcome::NeedsHuman(NeedsHumanReason::Stalled);
        assert_eq!(so_far(Phase::Running, true, OnStall::Exit), Some(abandoned));
    }
}
