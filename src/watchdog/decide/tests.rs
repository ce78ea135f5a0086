//! One test for each row of the table.

use std::num::NonZeroU32;

use super::Phase::{Due, Ended, Running, Stopping, Sweeping, Waiting};
use super::WatchdogInput::{
    Broken, Committed, Emptied, Exited, Lively, Pause, Silent, Survivors, Tick,
};
use super::*;
use PauseReason::{Budget, PauseRequested, Signal};

const NOW: i64 = 1000;
const DONE: CampaignOutcome = CampaignOutcome::Done(Finish::RunnerDone);
const STOPPED: CampaignOutcome = CampaignOutcome::Done(Finish::StopRequested);

fn at(seconds: i64) -> Time {
    Time::from_millis(seconds * 1000)
}

fn quota_until(seconds: i64) -> TimedWait {
    TimedWait { cause: WaitCause::Quota, until: at(seconds) }
}

fn limit_until(seconds: i64) -> ExitMeaning {
    ExitMeaning::Quota { resets_at: Some(at(seconds)) }
}

fn ended(outcome: CampaignOutcome) -> Phase {
    Ended { outcome, wait: None }
}

fn policy(limits: &Limits) -> Policy<'_> {
    Policy {
        limits,
        repeat: None,
        has_until: false,
        has_until_output: false,
        has_fallback_model: false,
        can_see_commits: true,
        has_armed_request: false,
        has_stop_file: false,
        has_skip_request: false,
        start: None,
        launch_age: Duration::ZERO,
        place: 0,
    }
}

fn step_under(
    policy: &Policy,
    phase: Phase,
    input: WatchdogInput,
) -> (Phase, Option<WatchdogAction>) {
    let (standing, action) = decide(policy, WatchdogState::fresh(phase), input, at(NOW));
    (standing.phase, action)
}

#[track_caller]
fn step(phase: Phase, input: WatchdogInput) -> Phase {
    let (phase, action) = step_under(&policy(&Limits::default()), phase, input);
    assert_eq!(action, None);
    phase
}

/// What follows each of these inputs, when the runner is launched again after each sweep.
fn sequels(policy: &Policy, inputs: &[WatchdogInput]) -> Vec<Next> {
    let mut standing = WatchdogState::fresh(Running);
    let mut sequels = Vec::new();
    for &input in inputs {
        standing = decide(policy, standing, input, at(NOW)).0;
        if let Sweeping(next) = standing.phase {
            sequels.push(next);
            standing = WatchdogState { phase: Running, stalled: false, ..standing };
        }
    }
    sequels
}

fn seconds_waited(next: &Next) -> Option<u64> {
    let Next::Wait(wait) = next else { return None };
    Some(wait.until.since(at(NOW)).as_secs())
}

#[test]
fn a_launch_that_is_due_is_made() {
    let step = step_under(&policy(&Limits::default()), Due(LaunchCause::Crash), Tick);
    assert_eq!(step, (Running, Some(WatchdogAction::Launch(LaunchCause::Crash))));
}

#[test]
fn the_stop_file_ends_a_wait_or_a_due_launch_and_spares_a_runner() {
    let limits = Limits::default();
    let policy = Policy { has_stop_file: true, ..policy(&limits) };
    assert_eq!(step_under(&policy, Due(LaunchCause::Initial), Tick), (ended(STOPPED), None));
    assert_eq!(step_under(&policy, Waiting(quota_until(NOW + 9)), Tick), (ended(STOPPED), None));
    assert_eq!(step_under(&policy, Running, Tick), (Running, None));
}

#[test]
fn only_the_runners_own_verdict_outranks_the_stop_file() {
    let limits = Limits::default();
    let policy = Policy { has_stop_file: true, ..policy(&limits) };
    let verdicts = [
        ExitMeaning::Finished,
        ExitMeaning::AsksForAPerson(NeedsHumanReason::Error),
        ExitMeaning::Crashed,
    ];
    let expected = [Next::End(DONE), needs_human(NeedsHumanReason::Error), Next::End(STOPPED)];
    assert_eq!(sequels(&policy, &verdicts.map(Exited)), expected);
    let repeating = Policy { repeat: Some(Repeat::Forever), ..policy };
    assert_eq!(sequels(&repeating, &[Exited(ExitMeaning::Finished)]), [Next::End(STOPPED)]);
}

#[test]
fn a_wait_ends_on_time_and_not_before() {
    assert_eq!(step(Waiting(quota_until(NOW + 1)), Tick), Waiting(quota_until(NOW + 1)));
    assert_eq!(step(Waiting(quota_until(NOW)), Tick), Due(LaunchCause::Quota));
}

#[test]
fn no_wait_is_longer_than_a_week() {
    let (far, week) = (NOW * 1_000_000, quota_until(NOW + 7 * 86_400));
    assert_eq!(step(Running, Exited(limit_until(far))), Sweeping(Next::Wait(week)));
    assert_eq!(step(Waiting(quota_until(far)), Tick), Waiting(week));
}

#[test]
fn a_limit_is_waited_out_with_its_grace_up_to_the_cap() {
    let limits = Limits { max_quota_waits: 2, ..Limits::default() };
    let exits = [limit_until(NOW + 100), limit_until(NOW - 100), limit_until(NOW)].map(Exited);
    let waits = [quota_until(NOW + 130), quota_until(NOW + 30)].map(Next::Wait);
    assert_eq!(
        sequels(&policy(&limits), &exits),
        [waits[0], waits[1], needs_human(NeedsHumanReason::QuotaCap)]
    );
}

#[test]
fn a_limit_with_no_time_gets_a_long_backoff() {
    let exits = [Exited(ExitMeaning::Quota { resets_at: None }); 3];
    let waits: Vec<_> =
        sequels(&policy(&Limits::default()), &exits).iter().map(seconds_waited).collect();
    assert_eq!(waits, [300, 600, 1200].map(Some));
}

#[test]
fn an_overload_backs_off_and_then_needs_a_person() {
    let sequels = sequels(&policy(&Limits::default()), &[Exited(ExitMeaning::Overloaded); 6]);
    let waits: Vec<_> = sequels.iter().filter_map(seconds_waited).collect();
    assert_eq!(waits, [30, 60, 120, 240, 480]);
    assert_eq!(sequels[5], needs_human(NeedsHumanReason::Overloaded));
}

#[test]
fn the_fallback_model_is_tried_once_even_across_a_commit() {
    let limits = Limits { max_overload_backoffs: 0, ..Limits::default() };
    let policy = Policy { has_fallback_model: true, ..policy(&limits) };
    let inputs = [Exited(ExitMeaning::Overloaded), Committed, Exited(ExitMeaning::Overloaded)];
    let expected = [Next::Launch(LaunchCause::Overload), needs_human(NeedsHumanReason::Overloaded)];
    assert_eq!(sequels(&policy, &inputs), expected);
}

#[test]
fn crashes_in_a_row_are_capped_and_a_commit_starts_the_count_again() {
    let (crash, again) = (Exited(ExitMeaning::Crashed), Next::Launch(LaunchCause::Crash));
    let sequels = sequels(&policy(&Limits::default()), &[crash, Committed, crash, crash]);
    assert_eq!(sequels, [again, again, needs_human(NeedsHumanReason::SessionIncomplete)]);
}

#[test]
fn an_interruption_spends_no_count() {
    let inputs = [ExitMeaning::Interrupted(LaunchCause::Resume), ExitMeaning::Crashed].map(Exited);
    let expected = [LaunchCause::Resume, LaunchCause::Crash].map(Next::Launch);
    assert_eq!(sequels(&policy(&Limits::default()), &inputs), expected);
}

#[test]
fn a_lock_with_no_live_holder_is_tried_once_more() {
    let inputs =
        [true, false, false].map(|by_live_runner| Exited(ExitMeaning::LockHeld { by_live_runner }));
    let again = Next::Launch(LaunchCause::LockFree);
    let expected = [again, again, needs_human(NeedsHumanReason::LockConflict)];
    assert_eq!(sequels(&policy(&Limits::default()), &inputs), expected);
}

#[test]
fn a_refusal_is_never_retried() {
    let refused = Sweeping(needs_human(NeedsHumanReason::PermanentApiError));
    assert_eq!(step(Running, Exited(ExitMeaning::Refused)), refused);
}

#[test]
fn rounds_without_a_commit_end_a_repeat() {
    let limits = Limits { max_attempts: NonZeroU32::new(2).unwrap(), ..Limits::default() };
    let (round, again) = (Exited(ExitMeaning::Finished), Next::Launch(LaunchCause::Repeat));
    let stuck = needs_human(NeedsHumanReason::NoProgress);
    let nine = Repeat::Rounds(NonZeroU32::new(9).unwrap());
    for (repeat, can_see_commits) in
        [(Repeat::Forever, true), (Repeat::Forever, false), (nine, true)]
    {
        let policy = Policy { repeat: Some(repeat), can_see_commits, ..policy(&limits) };
        let sequels = sequels(&policy, &[round, Committed, round, round, round]);
        assert_eq!(sequels, [again, again, again, stuck]);
    }
}

#[test]
fn a_number_of_rounds_is_run_in_full_outside_git() {
    let limits = Limits { max_attempts: NonZeroU32::MIN, ..Limits::default() };
    let repeat = NonZeroU32::new(2).map(Repeat::Rounds);
    let policy = Policy { repeat, can_see_commits: false, ..policy(&limits) };
    let expected = [Next::Launch(LaunchCause::Repeat), Next::End(DONE)];
    assert_eq!(sequels(&policy, &[Exited(ExitMeaning::Finished); 2]), expected);
}

#[test]
fn a_stall_is_reported_once_until_life_returns() {
    let limits = Limits::default();
    let mut standing = WatchdogState::fresh(Running);
    let reports = [Silent, Tick, Silent, Lively, Silent].map(|input| {
        let action;
        (standing, action) = decide(&policy(&limits), standing, input, at(NOW));
        action == Some(WatchdogAction::ReportStall)
    });
    assert_eq!(reports, [true, false, false, false, true]);
    assert_eq!(standing.phase, Running);
}

#[test]
fn a_stall_does_what_the_owner_chose() {
    let report = Some(WatchdogAction::ReportStall);
    for (on_stall, expected) in [
        (OnStall::Pause, (Stopping { reason: PauseReason::Stalled, wait: None }, report)),
        (OnStall::Restart, (Sweeping(Next::Launch(LaunchCause::Stall)), report)),
        (OnStall::Exit, (Running, Some(WatchdogAction::Abandon))),
    ] {
        let limits = Limits { on_stall, ..Limits::default() };
        assert_eq!(step_under(&policy(&limits), Running, Silent), expected);
    }
}

#[test]
fn restarts_after_stalls_have_an_end() {
    let limits = Limits { on_stall: OnStall::Restart, ..Limits::default() };
    let again = Next::Launch(LaunchCause::Stall);
    assert_eq!(
        sequels(&policy(&limits), &[Silent; 4]),
        [again, again, again, needs_human(NeedsHumanReason::Stalled)]
    );
}

#[test]
fn a_new_launch_has_not_stalled() {
    let stalled = WatchdogState {
        stalled: true,
        ..WatchdogState::fresh(Sweeping(Next::Launch(LaunchCause::Stall)))
    };
    assert!(!decide(&policy(&Limits::default()), stalled, Emptied, at(NOW)).0.stalled);
}

#[test]
fn a_watchdog_that_has_a_request_or_a_budget_to_enforce_stays_through_a_stall() {
    let limits = Limits { on_stall: OnStall::Exit, ..Limits::default() };
    let budgeted = Limits { max_tokens: Some(1), ..limits.clone() };
    for policy in [Policy { has_armed_request: true, ..policy(&limits) }, policy(&budgeted)] {
        assert_eq!(
            step_under(&policy, Running, Silent),
            (Running, Some(WatchdogAction::ReportStall))
        );
    }
}

#[test]
fn a_pause_stops_whatever_goes_on_and_keeps_the_reset_time() {
    for phase in [Due(LaunchCause::Initial), Running, Sweeping(Next::Launch(LaunchCause::Crash))] {
        assert_eq!(step(phase, Pause(Budget)), Stopping { reason: Budget, wait: None });
    }
    let wait = quota_until(NOW + 9);
    for phase in [Waiting(wait), Sweeping(Next::Wait(wait))] {
        let stopping = step(phase, Pause(Signal));
        let paused = Ended { outcome: CampaignOutcome::Paused(Signal), wait: Some(wait) };
        assert_eq!(step(stopping, Emptied), paused);
    }
}

#[test]
fn a_campaign_that_finishes_first_is_done() {
    let finishing = step(Running, Exited(ExitMeaning::Finished));
    assert_eq!(step(step(finishing, Pause(PauseRequested)), Emptied), ended(DONE));
}

#[test]
fn only_the_owners_request_changes_the_reason_of_a_stop() {
    let stopping = |reason| Stopping { reason, wait: None };
    assert_eq!(step(stopping(Signal), Pause(PauseRequested)), stopping(PauseRequested));
    for input in [Pause(Signal), Tick, Exited(ExitMeaning::Crashed), Silent, Broken] {
        assert_eq!(step(stopping(Budget), input), stopping(Budget));
    }
}

#[test]
fn what_follows_a_sweep_waits_for_the_tree_to_be_empty() {
    let wait = quota_until(NOW + 9);
    for (next, expected) in [
        (Next::Launch(LaunchCause::Crash), Due(LaunchCause::Crash)),
        (Next::Wait(wait), Waiting(wait)),
        (Next::End(DONE), ended(DONE)),
    ] {
        assert_eq!(step(Sweeping(next), Tick), Sweeping(next));
        assert_eq!(step(Sweeping(next), Emptied), expected);
    }
}

#[test]
fn survivors_are_never_hidden() {
    for phase in [Sweeping(Next::End(DONE)), Stopping { reason: Signal, wait: None }] {
        assert_eq!(
            step(phase, Survivors),
            ended(CampaignOutcome::NeedsHuman(NeedsHumanReason::Survivors))
        );
    }
}

#[test]
fn a_campaign_that_cannot_go_on_is_swept_and_needs_a_person() {
    for phase in [Due(LaunchCause::Initial), Running, Waiting(quota_until(NOW + 9))] {
        assert_eq!(step(phase, Broken), Sweeping(needs_human(NeedsHumanReason::Error)));
    }
}

#[test]
fn an_end_is_final() {
    for input in [Tick, Committed, Pause(PauseRequested), Exited(ExitMeaning::Crashed), Survivors] {
        assert_eq!(step(ended(DONE), input), ended(DONE));
    }
}

#[test]
fn campaigns_that_share_a_reset_are_spread_after_it() {
    let limits = Limits::default();
    let delay = |wait: TimedWait, place| launch_time(wait, &limits, place).since(wait.until);
    let delays = [0, u16::MAX / 4 + 1, u16::MAX].map(|place| delay(quota_until(NOW), place));
    assert_eq!(delays, [0, 2, 8].map(Duration::from_secs));
    let overload = TimedWait { cause: WaitCause::Overload, until: at(NOW) };
    assert_eq!(delay(overload, u16::MAX), Duration::ZERO);
}

#[test]
fn an_outage_is_tried_at_a_capped_interval_with_no_end() {
    let sequels = sequels(&policy(&Limits::default()), &[Exited(ExitMeaning::Offline); 500]);
    let waits: Vec<_> = sequels.iter().filter_map(seconds_waited).collect();
    assert_eq!(waits, [&[30, 60][..], &[120; 498]].concat());
}

#[test]
fn only_a_command_that_has_run_is_waited_for_and_not_for_ever() {
    let (limits, unstarted) = (Limits::default(), Exited(ExitMeaning::NeverStarted));
    let crashes =
        [Next::Launch(LaunchCause::Crash), needs_human(NeedsHumanReason::SessionIncomplete)];
    assert_eq!(sequels(&policy(&limits), &[unstarted; 2]), crashes);
    let sequels = sequels(&policy(&limits), &[&[Committed][..], &[unstarted; 21]].concat());
    let waits: Vec<_> = sequels.iter().filter_map(seconds_waited).collect();
    assert_eq!(waits, [&[1, 2, 4][..], &[8; 17]].concat());
    assert_eq!(sequels[20], needs_human(NeedsHumanReason::Error));
}

#[test]
fn a_program_that_came_back_for_a_while_has_its_time_again() {
    let (limits, mut standing) = (Limits::default(), WatchdogState::fresh(Running));
    standing.counters.unavailable = Some(Outage { since: at(0), tries: 1 });
    let after = |seconds| {
        let policy = Policy { launch_age: Duration::from_secs(seconds), ..policy(&limits) };
        decide(&policy, standing, Exited(ExitMeaning::Unavailable), at(NOW)).0.phase
    };
    assert_eq!(after(29), Sweeping(needs_human(NeedsHumanReason::Error)));
    assert!(matches!(after(30), Sweeping(Next::Wait(_))));
}

#[test]
fn a_launch_waits_for_a_start_that_is_still_to_come_and_keeps_its_cause() {
    let limits = Limits::default();
    let tick = |standing, start, now| {
        decide(&Policy { start: Some(at(start)), ..policy(&limits) }, standing, Tick, at(now))
    };
    let due = WatchdogState::fresh(Due(LaunchCause::Crash));
    let launch = Some(WatchdogAction::Launch(LaunchCause::Crash));
    assert_eq!([tick(due, NOW - 1, NOW).1, tick(due, NOW, NOW).1], [launch; 2]);

    let (waiting, _) = tick(due, NOW + 9, NOW);
    assert_eq!(waiting.phase, Waiting(TimedWait { cause: WaitCause::Start, until: at(NOW + 9) }));
    assert_eq!(tick(waiting, NOW + 9, NOW + 8).0, waiting);
    let (launched, action) = tick(tick(waiting, NOW + 9, NOW + 9).0, NOW + 9, NOW + 9);
    assert_eq!((action, launched.put_off), (launch, None));

    // The clock was set back after a launch that met it.
    assert_eq!(tick(WatchdogState { met_start: Some(at(NOW + 9)), ..due }, NOW + 9, NOW).1, launch);
}

#[test]
fn of_a_start_and_a_reset_the_later_is_waited_for() {
    let (limits, reset) = (Limits::default(), Waiting(quota_until(NOW + 5)));
    let with_start =
        |start| step_under(&Policy { start: Some(at(start)), ..policy(&limits) }, reset, Tick).0;
    let start = Waiting(TimedWait { cause: WaitCause::Start, until: at(NOW + 6) });
    assert_eq!([with_start(NOW + 4), with_start(NOW + 6)], [reset, start]);
}

#[test]
fn a_launch_that_could_not_be_made_is_made_again_for_its_own_cause() {
    let launch = |cause| {
        let mut standing = WatchdogState::fresh(Due(cause));
        standing.counters.unmade_launch = Some(LaunchCause::Initial);
        decide(&policy(&Limits::default()), standing, Tick, at(NOW)).1
    };
    let expected = [LaunchCause::Initial, LaunchCause::Resume].map(WatchdogAction::Launch);
    assert_eq!([LaunchCause::Unavailable, LaunchCause::Resume].map(launch), expected.map(Some));
}

#[test]
fn until_is_tried_twice_if_it_crashes_and_its_commits_are_no_progress() {
    let limits = Limits { max_attempts: NonZeroU32::MIN, ..Limits::default() };
    let policy = Policy { repeat: Some(Repeat::Forever), has_until: true, ..policy(&limits) };
    let crash = Exited(ExitMeaning::Crashed);
    let until = Next::Launch(LaunchCause::Until);
    assert_eq!(
        sequels(&policy, &[Exited(ExitMeaning::Finished), Committed, crash, crash]),
        [until, until, needs_human(NeedsHumanReason::NoProgress)]
    );
}

#[test]
fn a_command_that_passes_a_ceiling_has_its_attempts_and_no_more() {
    let limits = Limits { max_attempts: NonZeroU32::new(3).unwrap(), ..Limits::default() };
    let again = Next::Launch(LaunchCause::Ceiling);
    assert_eq!(
        sequels(&policy(&limits), &[Exited(ExitMeaning::OverCeiling); 3]),
        [again, again, needs_human(NeedsHumanReason::Ceiling)]
    );
}

#[test]
fn the_fifth_dead_session_in_a_row_needs_a_person() {
    let mut expected = [Next::Launch(LaunchCause::Session); 5];
    expected[4] = needs_human(NeedsHumanReason::DeadSessions);
    let dead = [Exited(ExitMeaning::SessionDead); 5];
    assert_eq!(sequels(&policy(&Limits::default()), &dead), expected);
}
