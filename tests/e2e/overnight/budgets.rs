//! The owner's limits, each of which ends in an ordinary pause.

use super::output::{HOUR, PROMPTLY, capture, failing, now, spend, usage_limit};
use crate::harness::{Sandbox, WORKING, wait_for_file};

#[track_caller]
fn assert_paused_by_budget(sandbox: &Sandbox) {
    let status = sandbox.home().assert_ended("paused", "budget");
    assert!(status["pause"]["resumeCommand"].is_string(), "{status:#}");
    sandbox.tether().assert_released();
}

#[test]
fn cost_is_totalled_across_attempts_and_resumes() {
    let sandbox = Sandbox::new();
    let dollar = spend(1.0, 10);
    let working = format!("{dollar}\ntouch \"$SANDBOX/spent\"\n{WORKING}");
    sandbox.start_agent("--max-cost 2.5", &[&failing(&dollar), &working, &working, "true"]);
    wait_for_file(sandbox.join("spent"));
    sandbox.tribe("pause now").exits(0);
    sandbox.home().assert_ended("paused", "pause_requested");

    sandbox.tribe("resume").exits(12);
    assert_paused_by_budget(&sandbox);
    sandbox.tribe("resume").refuses("--max-cost");
    sandbox.supervise("-- agent").exits(12);
    assert_eq!(sandbox.launches(), ["initial", "crash", "resume"]);
    sandbox.tribe("resume --max-cost 10").exits(0);
}

#[test]
fn no_round_starts_once_the_tokens_are_spent() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[&spend(0.0, 400)]);
    sandbox.supervise("--repeat --max-attempts 10 --max-tokens 1000 -- agent").exits(12);
    assert_paused_by_budget(&sandbox);
    assert_eq!(sandbox.launches().len(), 3);
}

#[test]
fn codex_tokens_count() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[&format!("{}\n{WORKING}", capture("codex-basic"))]);
    sandbox.supervise("--max-tokens 2100 -- agent").exits(12);
    assert_paused_by_budget(&sandbox);
}

#[test]
fn new_watchdog_neither_forgets_nor_doubles_the_cost() {
    let sandbox = Sandbox::new();
    let second = format!("{}\n{WORKING}", spend(1.0, 10));
    let first = format!("{}\ntouch \"$SANDBOX/spent\"; await crash; exit 7", spend(1.0, 10));
    sandbox.start_agent("--max-cost 1.5", &[&first, &second]);
    wait_for_file(sandbox.join("spent"));
    sandbox.kill_watchdog();
    sandbox.supervise("--detach --max-cost 1.5 -- agent").exits(0);
    sandbox.write("crash", "");
    sandbox.tribe("wait").exits(12);
    assert_eq!(sandbox.launches(), ["initial", "crash"]);
    assert_paused_by_budget(&sandbox);
}

#[test]
fn share_of_the_quota() {
    let sandbox = Sandbox::new();
    let reset = now() + HOUR;
    let ninety_two =
        format!("{} | sed s/1798221881/{reset}/g", capture("claude-200-oauth-warning"));
    sandbox.agent(&[&ninety_two]);
    sandbox.supervise("--repeat=2 --max-quota 95 -- agent").exits(0);
    sandbox.supervise("--repeat=2 --max-quota 90 -- agent").exits(12);
    assert_paused_by_budget(&sandbox);
}

#[test]
fn time_runs_out() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[WORKING]);
    sandbox.supervise("--max-time 500ms -- agent").exits(12);
    assert_paused_by_budget(&sandbox);
    sandbox.tribe("resume").refuses("--max-time");
}

#[test]
fn time_counts_while_waiting_but_not_while_paused() {
    let sandbox = Sandbox::new();
    let limit = failing(usage_limit(now() + 100 * HOUR));
    sandbox.start_agent(&format!("{PROMPTLY} --max-time 1h"), &[WORKING, &limit]);
    sandbox.tribe("pause now").exits(0);
    sandbox.shift_clock(10 * HOUR);
    sandbox.tribe("resume --detach").exits(0);
    sandbox.home().wait_for_state("quota_wait");
    sandbox.shift_clock(12 * HOUR);
    sandbox.tribe("wait").exits(12);
    assert_paused_by_budget(&sandbox);
}

#[test]
fn runner_that_reports_nothing_to_count_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--max-cost 5 -- echo plain text").exits(0).says("--max-cost");
    sandbox.agent(&[&spend(1.0, 10)]);
    sandbox.supervise("--max-cost 5 -- agent").exits(0).never_says("warning");
}
