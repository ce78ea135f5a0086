//! What a new watchdog makes of the campaign that it finds. Pure.

use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::home::outcome::{Finish, Outcome, PauseReason, Trouble};
use crate::home::standing::{Cause, Next, Phase, Standing, Wait};

/// Why a watchdog was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Errand {
    Supervise {
        once: bool,
    },
    Resume {
        skip_wait: bool,
    },
    /// To see a waiting request through, for a tree that has no watchdog.
    Guard,
    /// To carry out `pause now`.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupants {
    Nobody,
    Ours,
    /// A runner or watchdog that tribe did not start.
    Foreign,
}

#[derive(Clone, Copy, Debug)]
pub struct Found {
    /// None in a home that has never been launched.
    pub standing: Option<Standing>,
    pub occupants: Occupants,
    pub has_cards_left: bool,
    /// Whether the home has a command for `resume` to launch.
    pub has_launch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// With fresh counters and budgets.
    Begin(Standing),
    /// From a pause, or from an end that a person has seen to.
    Resume(Standing),
    /// From where an earlier watchdog left off.
    TakeOver(Standing),
    /// There is nothing to do. The outcome is that of the campaign, if it has run.
    Decline(Option<Outcome>),
}

pub fn admit(errand: Errand, found: Found, now: Time) -> Admission {
    let Found { standing, occupants, has_cards_left, has_launch } = found;
    let (outcome, wait) = match standing.map(|standing| (standing, standing.phase)) {
        None => (None, None),
        Some((_, Phase::Ended { outcome, wait })) => (Some(outcome), wait),
        Some((standing, _)) => return Admission::TakeOver(take_over(errand, standing, occupants)),
    };
    let standing = standing.unwrap_or(Standing::fresh(Phase::Running));
    let at = |phase| Standing { phase, stalled: false, ..standing };
    let begin = Admission::Begin(Standing::fresh(start(Cause::Initial, None, occupants)));
    let resume = |wait: Option<Wait>| {
        let wait = wait.filter(|wait| wait.until > now);
        Admission::Resume(forgive(at(start(Cause::Resume, wait, occupants)), outcome))
    };
    let is_occupied = occupants != Occupants::Nobody;

    match (errand, outcome) {
        (Errand::Stop, _)
            if is_occupied || outcome == Some(Outcome::NeedsHuman(Trouble::Survivors)) =>
        {
            Admission::TakeOver(at(Phase::Stopping { reason: PauseReason::PauseRequested, wait }))
        }
        (Errand::Stop, Some(Outcome::Paused(PauseReason::Signal))) => {
            let outcome = Outcome::Paused(PauseReason::PauseRequested);
            Admission::TakeOver(at(Phase::Ended { outcome, wait }))
        }
        (Errand::Guard, _) if occupants == Occupants::Foreign => begin,
        (Errand::Stop | Errand::Guard, _) => Admission::Decline(outcome),

        (Errand::Supervise { .. }, Some(Outcome::Paused(PauseReason::Signal))) => resume(wait),
        (Errand::Supervise { .. }, Some(Outcome::Paused(_))) if !has_launch => resume(wait),
        (Errand::Supervise { .. }, Some(Outcome::Paused(_)))
        | (Errand::Supervise { once: true }, Some(_)) => Admission::Decline(outcome),
        (Errand::Supervise { .. }, _) => begin,

        (Errand::Resume { .. }, Some(Outcome::Done(Finish::RunnerDone))) if !has_cards_left => {
            Admission::Decline(outcome)
        }
        (Errand::Resume { skip_wait }, _) => resume(wait.filter(|_| !skip_wait)),
    }
}

fn take_over(errand: Errand, standing: Standing, occupants: Occupants) -> Standing {
    let phase = match (standing.phase, errand) {
        (Phase::Waiting(_), Errand::Resume { skip_wait: true }) => {
            start(Cause::Resume, None, occupants)
        }
        (Phase::Sweeping(Next::Wait(_)), Errand::Resume { skip_wait: true }) => {
            Phase::Sweeping(Next::Launch(Cause::Resume))
        }
        (Phase::Waiting(wait), Errand::Stop) => {
            Phase::Stopping { reason: PauseReason::PauseRequested, wait: Some(wait) }
        }
        (Phase::Waiting(wait), _) => start(wait.cause.into(), Some(wait), occupants),
        (Phase::Due(cause), _) => start(cause, None, occupants),
        (
            phase @ (Phase::Running
            | Phase::Sweeping(_)
            | Phase::Stopping { .. }
            | Phase::Ended { .. }),
            _,
        ) => phase,
    };
    Standing { phase, ..standing }
}

/// Nothing is ever launched beside processes that are there already.
fn start(cause: Cause, wait: Option<Wait>, occupants: Occupants) -> Phase {
    match occupants {
        Occupants::Nobody => wait.map_or(Phase::Due(cause), Phase::Waiting),
        Occupants::Ours => Phase::Sweeping(wait.map_or(Next::Launch(cause), Next::Wait)),
        Occupants::Foreign => Phase::Running,
    }
}

/// Resets the count that ran out.
fn forgive(mut standing: Standing, outcome: Option<Outcome>) -> Standing {
    let Some(Outcome::NeedsHuman(trouble)) = outcome else { return standing };
    let counters = &mut standing.counters;
    match trouble {
        Trouble::SessionIncomplete => counters.crash_relaunches = 0,
        Trouble::LockConflict => counters.lock_relaunches = 0,
        Trouble::QuotaCap => counters.quota_waits = 0,
        Trouble::Overloaded => (counters.overload_backoffs, counters.fallback_used) = (0, false),
        Trouble::Stalled => counters.stall_restarts = 0,
        Trouble::NoProgress => standing.rounds.without_commit = 0,
        Trouble::EscalationsPending
        | Trouble::RulingsUnratified
        | Trouble::Error
        | Trouble::PermanentApiError
        | Trouble::Survivors => {}
    }
    standing
}

#[cfg(test)]
mod tests {
    use super::Occupants::{Foreign, Nobody, Ours};
    use super::*;
    use crate::home::standing::{Counters, WaitCause};

    const FOLLOW: Errand = Errand::Supervise { once: false };
    const ONCE: Errand = Errand::Supervise { once: true };
    const RESUME: Errand = Errand::Resume { skip_wait: false };
    const RESUME_NOW: Errand = Errand::Resume { skip_wait: true };
    const DONE: Outcome = Outcome::Done(Finish::RunnerDone);
    const CAPPED: Outcome = Outcome::NeedsHuman(Trouble::QuotaCap);
    const BY_OWNER: Outcome = Outcome::Paused(PauseReason::PauseRequested);
    const BY_SIGNAL: Outcome = Outcome::Paused(PauseReason::Signal);

    fn worn(phase: Phase) -> Standing {
        let counters = Counters { quota_waits: 6, crash_relaunches: 1, ..Counters::default() };
        Standing { counters, ..Standing::fresh(phase) }
    }

    fn until(millis: i64) -> Wait {
        Wait { cause: WaitCause::Quota, until: Time::from_millis(millis) }
    }

    fn ended(outcome: Outcome) -> Option<Phase> {
        Some(Phase::Ended { outcome, wait: None })
    }

    fn admitted(errand: Errand, phase: Option<Phase>, occupants: Occupants) -> Admission {
        let found =
            Found { standing: phase.map(worn), occupants, has_cards_left: false, has_launch: true };
        admit(errand, found, Time::from_millis(100))
    }

    #[test]
    fn supervise_begins_afresh_in_a_new_or_finished_home() {
        let fresh = Admission::Begin(Standing::fresh(Phase::Due(Cause::Initial)));
        for phase in [None, ended(DONE), ended(CAPPED)] {
            assert_eq!(admitted(FOLLOW, phase, Nobody), fresh);
        }
        assert_eq!(admitted(ONCE, None, Nobody), fresh);
        assert_eq!(admitted(ONCE, ended(CAPPED), Nobody), Admission::Decline(Some(CAPPED)));
    }

    #[test]
    fn supervise_undoes_only_a_pause_by_signal() {
        for errand in [FOLLOW, ONCE] {
            assert_eq!(
                admitted(errand, ended(BY_OWNER), Nobody),
                Admission::Decline(Some(BY_OWNER))
            );
            let carried_on = Admission::Resume(worn(Phase::Due(Cause::Resume)));
            assert_eq!(admitted(errand, ended(BY_SIGNAL), Nobody), carried_on);
        }
    }

    #[test]
    fn supervise_undoes_a_pause_that_left_resume_nothing_to_launch() {
        let standing = ended(BY_OWNER).map(worn);
        let found = Found { standing, occupants: Nobody, has_cards_left: false, has_launch: false };
        let carried_on = Admission::Resume(worn(Phase::Due(Cause::Resume)));
        assert_eq!(admit(FOLLOW, found, Time::default()), carried_on);
    }

    #[test]
    fn resume_keeps_a_reset_time_that_is_still_to_come() {
        let paused = |millis| Some(Phase::Ended { outcome: BY_OWNER, wait: Some(until(millis)) });
        let at_once = Admission::Resume(worn(Phase::Due(Cause::Resume)));
        let waiting = Admission::Resume(worn(Phase::Waiting(until(101))));
        assert_eq!(admitted(RESUME, paused(101), Nobody), waiting);
        assert_eq!(admitted(RESUME, paused(100), Nobody), at_once);
        assert_eq!(admitted(RESUME_NOW, paused(101), Nobody), at_once);
    }

    #[test]
    fn resume_resets_only_the_count_that_ran_out() {
        let Admission::Resume(standing) = admitted(RESUME, ended(CAPPED), Nobody) else { panic!() };
        assert_eq!(standing.counters, Counters { crash_relaunches: 1, ..Counters::default() });
    }

    #[test]
    fn a_campaign_that_paused_for_a_stall_resumes_without_it() {
        let standing = ended(Outcome::Paused(PauseReason::Stalled))
            .map(|phase| Standing { stalled: true, ..worn(phase) });
        let found = Found { standing, occupants: Foreign, has_cards_left: false, has_launch: true };
        assert_eq!(admit(RESUME, found, Time::default()), Admission::Resume(worn(Phase::Running)));
    }

    #[test]
    fn resume_repeats_finished_work_only_for_cards_that_are_left() {
        assert_eq!(admitted(RESUME, ended(DONE), Nobody), Admission::Decline(Some(DONE)));
        let found = Found {
            standing: ended(DONE).map(worn),
            occupants: Nobody,
            has_cards_left: true,
            has_launch: true,
        };
        assert!(matches!(admit(RESUME, found, Time::default()), Admission::Resume(_)));
    }

    #[test]
    fn nothing_is_launched_beside_live_processes() {
        let sweep = Phase::Sweeping(Next::Launch(Cause::Initial));
        assert_eq!(admitted(FOLLOW, ended(DONE), Ours), Admission::Begin(Standing::fresh(sweep)));
        let due = Some(Phase::Due(Cause::Initial));
        assert_eq!(admitted(FOLLOW, due, Ours), Admission::TakeOver(worn(sweep)));
        for errand in [FOLLOW, Errand::Guard] {
            let attached = Admission::Begin(Standing::fresh(Phase::Running));
            assert_eq!(admitted(errand, None, Foreign), attached);
        }
    }

    #[test]
    fn a_successor_inherits_the_phase_and_the_counts() {
        let stopping = Phase::Stopping { reason: PauseReason::Budget, wait: None };
        let sweeping = Phase::Sweeping(Next::Wait(until(500)));
        for phase in [Phase::Running, Phase::Waiting(until(500)), sweeping, stopping] {
            assert_eq!(admitted(RESUME, Some(phase), Nobody), Admission::TakeOver(worn(phase)));
        }
        let skipped = |phase| admitted(RESUME_NOW, Some(phase), Nobody);
        let (due, swept) =
            (Phase::Due(Cause::Resume), Phase::Sweeping(Next::Launch(Cause::Resume)));
        assert_eq!(skipped(Phase::Waiting(until(500))), Admission::TakeOver(worn(due)));
        assert_eq!(skipped(sweeping), Admission::TakeOver(worn(swept)));
    }

    #[test]
    fn a_stop_goes_by_the_processes_and_makes_a_pause_the_owners() {
        let stopping = |wait| {
            Admission::TakeOver(worn(Phase::Stopping { reason: PauseReason::PauseRequested, wait }))
        };
        assert_eq!(admitted(Errand::Stop, ended(DONE), Ours), stopping(None));
        let outlived = ended(Outcome::NeedsHuman(Trouble::Survivors));
        assert_eq!(admitted(Errand::Stop, outlived, Nobody), stopping(None));
        let owners = Admission::TakeOver(worn(Phase::Ended { outcome: BY_OWNER, wait: None }));
        assert_eq!(admitted(Errand::Stop, ended(BY_SIGNAL), Nobody), owners);
        let waiting = Some(Phase::Waiting(until(500)));
        assert_eq!(admitted(Errand::Stop, waiting, Foreign), stopping(Some(until(500))));
        assert_eq!(admitted(Errand::Stop, ended(DONE), Nobody), Admission::Decline(Some(DONE)));
        assert_eq!(admitted(Errand::Guard, None, Nobody), Admission::Decline(None));
    }
}
