//! Crashes, overload, permanent errors and both sets of exit codes.

use serde_json::json;

use super::output::{COMMIT, capture, failing, overload, seconds};
use crate::harness::{Sandbox, Signal, WORKING, read_lines, signal};

#[test]
fn crash_is_relaunched_once_and_then_needs_a_person() {
    let sandbox = Sandbox::new();
    sandbox.agent(&["exit 2"]);
    sandbox.supervise("-- agent").exits(10);
    assert_eq!(sandbox.launches(), ["initial", "crash"]);
    assert_eq!(sandbox.home().launch_causes(), ["initial", "crash"]);
    let status = sandbox.home().assert_ended("needs_human", "session_incomplete");
    assert_eq!(status["counters"]["crashRelaunches"], 1);
}

#[test]
fn runner_killed_from_outside_has_crashed() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING, "true"]);
    signal(sandbox.home().runner_pid(), Signal::SIGKILL);
    sandbox.tribe("wait").exits(0);
    assert_eq!(sandbox.launches(), ["initial", "crash"]);
}

#[test]
fn commit_resets_the_count_of_crashes() {
    let sandbox = Sandbox::new();
    sandbox.agent(&["exit 1", &failing(COMMIT), &failing(COMMIT), "exit 1"]);
    sandbox.supervise("-- agent").exits(10);
    assert_eq!(sandbox.launches().len(), 4);
}

#[test]
fn overload_backs_off_for_twice_as_long_each_time() {
    let sandbox = Sandbox::new();
    let home = sandbox.home();
    sandbox.start_agent("--poll-seconds 0.05 --backoff-base 1h", &[&failing(overload())]);
    let mut hours_waited = 0;
    for (n, hours) in [1, 2, 4, 8, 16].into_iter().enumerate() {
        assert_eq!(home.wait_for_event("wait_until", n + 1)["cause"], "overload");
        let status = home.wait_for_state("overload_backoff");
        let wait = seconds(&status["nextWakeAt"]) - seconds(&status["updatedAt"]);
        assert_eq!((wait + 60) / 3600, hours, "{status:#}");
        hours_waited += hours;
        sandbox.shift_clock(hours_waited * 3600);
    }
    sandbox.tribe("wait").exits(10);
    home.assert_ended("needs_human", "overloaded");
    assert_eq!(sandbox.launches().len(), 6);
}

#[test]
fn fallback_model_takes_over_once_the_backoffs_are_spent() {
    let sandbox = Sandbox::new();
    let note = r#"echo "$TRIBE_MODEL $*" >>"$SANDBOX/models""#;
    let overloaded = format!(r#"[ "$TRIBE_MODEL" = small ] || {{ {}; }}"#, failing(overload()));
    sandbox.agent(&[&format!("{note}\n{overloaded}")]);
    let options = "--backoff-base 1ms --max-overload-backoffs 1 --model big --fallback-model small";
    sandbox.supervise(format!("{options} -- agent --model big big")).exits(0);

    let models = read_lines(sandbox.join("models"));
    assert_eq!(models.first().unwrap(), "big --model big big");
    assert_eq!(models.last().unwrap(), "small --model small big");
    assert_eq!(sandbox.home().status()["counters"]["fallbackUsed"], true);
    assert_eq!(sandbox.home().details("relaunch").last().unwrap()["model"], "small");
}

#[test]
fn permanent_error_is_never_retried() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[&failing(capture("claude-401-oauth"))]);
    sandbox.supervise("-- agent").exits(10);
    sandbox.home().assert_ended("needs_human", "permanent_api_error");
    assert_eq!(sandbox.launches(), ["initial"]);
}

#[test]
fn tribe_exit_codes() {
    for (code, reason, launches) in [
        (1, "lock_conflict", json!(["initial", "lock_free"])),
        (2, "escalations_pending", json!(["initial"])),
        (3, "session_incomplete", json!(["initial", "crash"])),
        (4, "error", json!(["initial"])),
        (5, "rulings_unratified", json!(["initial"])),
    ] {
        let sandbox = Sandbox::without_repo();
        sandbox.agent(&[&format!("exit {code}")]);
        sandbox.supervise("--exit-codes tribe -- agent").exits(10);
        sandbox.home().assert_ended("needs_human", reason);
        assert_eq!(json!(sandbox.launches()), launches, "exit {code}");
    }
}

#[test]
fn runners_own_verdict_outranks_the_stop_file() {
    for (code, status, reason) in [
        (0, "done", "runner_done"),
        (2, "needs_human", "escalations_pending"),
        (3, "done", "stop_requested"),
    ] {
        let sandbox = Sandbox::without_repo();
        sandbox.agent(&[&format!(r#"touch "$TRIBE_CAMPAIGN_HOME/STOP"; exit {code}"#)]);
        sandbox.supervise("--exit-codes tribe -- agent");
        sandbox.home().assert_ended(status, reason);
    }
}
