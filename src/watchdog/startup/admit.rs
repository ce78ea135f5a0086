//! What a new watchdog makes of the campaign that it finds. Pure.

use serde::{Deserialize, Serialize};

use crate::clock::Time;
use crate::home::outcome::{CampaignOutcome, Finish, NeedsHumanReason, PauseReason};
use crate::home::watchdog_state::{
    Counters, LaunchCause, Next, Phase, TimedWait, WaitCause, WatchdogState,
};

/// Why a watchdog was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartReason {
    Supervise {
        once: bool,
    },
    Resume {
        skip_wait: bool,
    },
    /// To make a campaign of a process that is running already.
    Attach(platform::Identity),
    /// To see a waiting request through, for a tree that has no watchdog.
    Guard,
    /// To carry out `pause now`.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiveProcesses {
    Nobody,
    Ours,
    /// A runner or watchdog that tribe did not start.
    Foreign,
}

#[derive(Clone, Copy, Debug)]
pub struct StartFacts {
    /// None in a home that has never been launched.
    pub standing: Option<WatchdogState>,
    pub live_processes: LiveProcesses,
    pub has_cards_left: bool,
    /// Whether the home has a command for `resume` to launch.
    pub has_launch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// With fresh counters and budgets.
    Begin(WatchdogState),
    /// From a pause, or from an end that a person has seen to.
    Resume(WatchdogState),
    /// From where an earlier watchdog left off.
    TakeOver(WatchdogState),
    /// There is nothing to do. The outcome is that of the campaign, if it has run.
    Decline(Option<CampaignOutcome>),
}

pub fn admit(start_reason: StartReason, found: StartFacts, now: Time) -> Admission {
    let StartFacts { standing, live_processes, has_cards_left, has_launch } = found;
    let (outcome, wait) = match standing.map(|standing| (standing, standing.phase)) {
        None => (None, None),
        Some(_) if matches!(start_reason, StartReason::Attach(_)) => (None, None),
        Some((_, Phase::Ended { outcome, wait })) => (Some(outcome), wait),
        Some((standing, _)) => {
            return Admission::TakeOver(take_over(start_reason, standing, live_processes));
        }
    };
    let standing = standing.unwrap_or(WatchdogState::fresh(Phase::Running));
    // Of an outage nothing is known once its last wait has passed.
    let offline = standing.counters.offline.filter(|_| wait.is_some_and(|wait| wait.until > now));
    let counters = Counters { offline, unavailable: None, ..standing.counters };
    let at = |phase| WatchdogState { phase, counters, stalled: false, ..standing };
    let begin =
        Admission::Begin(WatchdogState::fresh(start(LaunchCause::Initial, None, live_processes)));
    let resume = |wait: Option<TimedWait>| {
        // The wait for a start follows from the options, which may have changed.
        let wait = wait.filter(|wait| wait.until > now && wait.cause != WaitCause::Start);
        Admission::Resume(reset_spent_counter(
            at(start(LaunchCause::Resume, wait, live_processes)),
            outcome,
        ))
    };
    let is_occupied = live_processes != LiveProcesses::Nobody;

    match (start_reason, outcome) {
        (StartReason::Stop, _)
            if is_occupied
                || outcome == Some(CampaignOutcome::NeedsHuman(NeedsHumanReason::Survivors)) =>
        {
            Admission::TakeOver(at(Phase::Stopping { reason: PauseReason::PauseRequested, wait }))
        }
        (StartReason::Stop, Some(CampaignOutcome::Paused(PauseReason::Signal))) => {
            let outcome = CampaignOutcome::Paused(PauseReason::PauseRequested);
            Admission::TakeOver(at(Phase::Ended { outcome, wait }))
        }
        (StartReason::Attach(_), _) => begin,
        (StartReason::Guard, _) if live_processes == LiveProcesses::Foreign => begin,
        (StartReason::Stop | StartReason::Guard, _) => Admission::Decline(outcome),

        (StartReason::Supervise { .. }, Some(CampaignOutcome::Paused(PauseReason::Signal))) => {
            resume(wait)
        }
        (StartReason::Supervise { .. }, Some(CampaignOutcome::Paused(_))) if !has_launch => {
            resume(wait)
        }
        (StartReason::Supervise { .. }, Some(CampaignOutcome::Paused(_)))
        | (StartReason::Supervise { once: true }, Some(_)) => Admission::Decline(outcome),
        (StartReason::Supervise { .. }, _) => begin,

        (StartReason::Resume { .. }, Some(CampaignOutcome::Done(Finish::RunnerDone)))
            if !has_cards_left =>
        {
            Admission::Decline(outcome)
        }
        (StartReason::Resume { skip_wait }, _) => resume(wait.filter(|_| !skip_wait)),
    }
}

fn take_over(
    start_reason: StartReason,
    standing: WatchdogState,
    live_processes: LiveProcesses,
) -> WatchdogState {
    let phase = match (standing.phase, start_reason) {
        (Phase::Waiting(_), StartReason::Resume { skip_wait: true }) => {
            start(LaunchCause::Resume, None, live_processes)
        }
        (Phase::Sweeping(Next::Wait(_)), StartReason::Resume { skip_wait: true }) => {
            Phase::Sweeping(Next::Launch(LaunchCause::Resume))
        }
        (Phase::Waiting(wait), StartReason::Stop) => {
            Phase::Stopping { reason: PauseReason::PauseRequested, wait: Some(wait) }
        }
        (Phase::Waiting(wait), _) => start(wait.cause.into(), Some(wait), live_processes),
        (Phase::Due(cause), _) => start(cause, None, live_processes),
        (
            phase @ (Phase::Running
            | Phase::Sweeping(_)
            | Phase::Stopping { .. }
            | Phase::Ended { .. }),
            _,
        ) => phase,
    };
    WatchdogState { phase, ..standing }
}

/// Nothing is ever launched beside processes that are there already.
fn start(cause: LaunchCause, wait: Option<TimedWait>, live_processes: LiveProcesses) -> Phase {
    match live_processes {
        LiveProcesses::Nobody => wait.map_or(Phase::Due(cause), Phase::Waiting),
        LiveProcesses::Ours => Phase::Sweeping(wait.map_or(Next::Launch(cause), Next::Wait)),
        LiveProcesses::Foreign => Phase::Running,
    }
}

/// Resets the count that ran out.
fn reset_spent_counter(
    mut standing: WatchdogState,
    outcome: Option<CampaignOutcome>,
) -> WatchdogState {
    let Some(CampaignOutcome::NeedsHuman(reason)) = outcome else { return standing };
    let counters = &mut standing.counters;
    match reason {
        NeedsHumanReason::SessionIncomplete => counters.crash_relaunches = 0,
        NeedsHumanReason::LockConflict => counters.lock_relaunches = 0,
        NeedsHumanReason::QuotaCap => counters.quota_waits = 0,
        NeedsHumanReason::Overloaded => {
            (counters.overload_backoffs, counters.fallback_used) = (0, false)
        }
        NeedsHumanReason::DeadSessions => counters.dead_sessions = 0,
        NeedsHumanReason::Ceiling => counters.ceiling_relaunches = 0,
        NeedsHumanReason::Stalled => counters.stall_restarts = 0,
        NeedsHumanReason::NoProgress => standing.rounds.without_commit = 0,
        NeedsHumanReason::OutOfRounds => standing.rounds = Default::default(),
        NeedsHumanReason::EscalationsPending
        | NeedsHumanReason::RulingsUnratified
        | NeedsHumanReason::Error
        | NeedsHumanReason::PermanentApiError
        | NeedsHumanReason::Survivors => {}
    }
    standing
}

#[cfg(test)]
mod tests {
    use super::LiveProcesses::{Foreign, Nobody, Ours};
    use super::*;
    use crate::home::watchdog_state::Outage;

    const FOLLOW: StartReason = StartReason::Supervise { once: false };
    const ONCE: StartReason = StartReason::Supervise { once: true };
    const RESUME: StartReason = StartReason::Resume { skip_wait: false };
    const RESUME_NOW: StartReason = StartReason::Resume { skip_wait: true };
    const DONE: CampaignOutcome = CampaignOutcome::Done(Finish::RunnerDone);
    const CAPPED: CampaignOutcome = CampaignOutcome::NeedsHuman(NeedsHumanReason::QuotaCap);
    const BY_OWNER: CampaignOutcome = CampaignOutcome::Paused(PauseReason::PauseRequested);
    const BY_SIGNAL: CampaignOutcome = CampaignOutcome::Paused(PauseReason::Signal);

    fn worn(phase: Phase) -> WatchdogState {
        let counters = Counters { quota_waits: 6, crash_relaunches: 1, ..Counters::default() };
        WatchdogState { counters, ..WatchdogState::fresh(phase) }
    }

    fn until(millis: i64) -> TimedWait {
        TimedWait { cause: WaitCause::Quota, until: Time::from_millis(millis) }
    }

    fn ended(outcome: CampaignOutcome) -> Option<Phase> {
        Some(Phase::Ended { outcome, wait: None })
    }

    fn admitted(
        start_reason: StartReason,
        phase: Option<Phase>,
        live_processes: LiveProcesses,
    ) -> Admission {
        let found = StartFacts {
            standing: phase.map(worn),
            live_processes,
            has_cards_left: false,
            has_launch: true,
        };
        admit(start_reason, found, Time::from_millis(100))
    }

    #[test]
    fn supervise_begins_afresh_in_a_new_or_finished_home() {
        let fresh = Admission::Begin(WatchdogState::fresh(Phase::Due(LaunchCause::Initial)));
        for phase in [None, ended(DONE), ended(CAPPED)] {
            assert_eq!(admitted(FOLLOW, phase, Nobody), fresh);
        }
        assert_eq!(admitted(ONCE, None, Nobody), fresh);
        assert_eq!(admitted(ONCE, ended(CAPPED), Nobody), Admission::Decline(Some(CAPPED)));
    }

    #[test]
    fn supervise_undoes_only_a_pause_by_signal() {
        for start_reason in [FOLLOW, ONCE] {
            assert_eq!(
                admitted(start_reason, ended(BY_OWNER), Nobody),
                Admission::Decline(Some(BY_OWNER))
            );
            let carried_on = Admission::Resume(worn(Phase::Due(LaunchCause::Resume)));
            assert_eq!(admitted(start_reason, ended(BY_SIGNAL), Nobody), carried_on);
        }
    }

    #[test]
    fn supervise_undoes_a_pause_that_left_resume_nothing_to_launch() {
        let standing = ended(BY_OWNER).map(worn);
        let found = StartFacts {
            standing,
            live_processes: Nobody,
            has_cards_left: false,
            has_launch: false,
        };
        let carried_on = Admission::Resume(worn(Phase::Due(LaunchCause::Resume)));
        assert_eq!(admit(FOLLOW, found, Time::default()), carried_on);
    }

    #[test]
    fn resume_keeps_a_reset_time_that_is_still_to_come() {
        let paused = |millis| Some(Phase::Ended { outcome: BY_OWNER, wait: Some(until(millis)) });
        let at_once = Admission::Resume(worn(Phase::Due(LaunchCause::Resume)));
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
        let standing = ended(CampaignOutcome::Paused(PauseReason::Stalled))
            .map(|phase| WatchdogState { stalled: true, ..worn(phase) });
        let found = StartFacts {
            standing,
            live_processes: Foreign,
            has_cards_left: false,
            has_launch: true,
        };
        assert_eq!(admit(RESUME, found, Time::default()), Admission::Resume(worn(Phase::Running)));
    }

    #[test]
    fn resume_repeats_finished_work_only_for_cards_that_are_left() {
        assert_eq!(admitted(RESUME, ended(DONE), Nobody), Admission::Decline(Some(DONE)));
        let found = StartFacts {
            standing: ended(DONE).map(worn),
            live_processes: Nobody,
            has_cards_left: true,
            has_launch: true,
        };
        assert!(matches!(admit(RESUME, found, Time::default()), Admission::Resume(_)));
    }

    #[test]
    fn nothing_is_launched_beside_live_processes() {
        let sweep = Phase::Sweeping(Next::Launch(LaunchCause::Initial));
        assert_eq!(
            admitted(FOLLOW, ended(DONE), Ours),
            Admission::Begin(WatchdogState::fresh(sweep))
        );
        let due = Some(Phase::Due(LaunchCause::Initial));
        assert_eq!(admitted(FOLLOW, due, Ours), Admission::TakeOver(worn(sweep)));
        for start_reason in [FOLLOW, StartReason::Guard] {
            let attached = Admission::Begin(WatchdogState::fresh(Phase::Running));
            assert_eq!(admitted(start_reason, None, Foreign), attached);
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
            (Phase::Due(LaunchCause::Resume), Phase::Sweeping(Next::Launch(LaunchCause::Resume)));
        assert_eq!(skipped(Phase::Waiting(until(500))), Admission::TakeOver(worn(due)));
        assert_eq!(skipped(sweeping), Admission::TakeOver(worn(swept)));
    }

    #[test]
    fn a_stop_goes_by_the_processes_and_makes_a_pause_the_owners() {
        let stopping = |wait| {
            Admission::TakeOver(worn(Phase::Stopping { reason: PauseReason::PauseRequested, wait }))
        };
        assert_eq!(admitted(StartReason::Stop, ended(DONE), Ours), stopping(None));
        let outlived = ended(CampaignOutcome::NeedsHuman(NeedsHumanReason::Survivors));
        assert_eq!(admitted(StartReason::Stop, outlived, Nobody), stopping(None));
        let owners = Admission::TakeOver(worn(Phase::Ended { outcome: BY_OWNER, wait: None }));
        assert_eq!(admitted(StartReason::Stop, ended(BY_SIGNAL), Nobody), owners);
        let waiting = Some(Phase::Waiting(until(500)));
        assert_eq!(admitted(StartReason::Stop, waiting, Foreign), stopping(Some(until(500))));
        assert_eq!(
            admitted(StartReason::Stop, ended(DONE), Nobody),
            Admission::Decline(Some(DONE))
        );
        assert_eq!(admitted(StartReason::Guard, None, Nobody), Admission::Decline(None));
    }

    #[test]
    fn attaching_begins_afresh_whatever_was_under_way() {
        let process = platform::Identity { pid: platform::Pid::new(9).unwrap(), start: 0 };
        let admission = admitted(StartReason::Attach(process), Some(Phase::Running), Nobody);
        assert!(matches!(admission, Admission::Begin(_)));
    }

    #[test]
    fn a_resume_remembers_being_offline_only_while_the_wait_for_it_lasts() {
        let outage = Some(Outage { since: Time::default(), tries: 2 });
        let outages = |until| {
            let wait =
                Some(TimedWait { cause: WaitCause::Offline, until: Time::from_millis(until) });
            let mut paused = worn(Phase::Ended { outcome: BY_OWNER, wait });
            (paused.counters.offline, paused.counters.unavailable) = (outage, outage);
            let (standing, live_processes) = (Some(paused), Nobody);
            let found =
                StartFacts { standing, live_processes, has_cards_left: true, has_launch: true };
            let Admission::Resume(resumed) = admit(RESUME, found, Time::from_millis(1000)) else {
                panic!()
            };
            (resumed.counters.offline, resumed.counters.unavailable)
        };
        assert_eq!([999, 1000, 1001].map(outages), [(None, None), (None, None), (outage, None)]);
    }
}
