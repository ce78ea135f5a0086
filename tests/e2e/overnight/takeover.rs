//! A watchdog that follows another: after a kill, and under `--once`.

use super::output::{HOUR, failing, now, seconds, spend, usage_limit};
use crate::harness::{Sandbox, WORKING, wait_until};

fn new_watchdog_adopts_the_live_tree(sandbox: Sandbox) {
    sandbox.start_agent("", &[WORKING]);
    let runner = sandbox.home().runner_pid();
    sandbox.kill_watchdog();

    sandbox.supervise("--detach -- agent").exits(0);
    assert_eq!(sandbox.home().wait_for_event("attach", 1)["runnerPid"], runner);
    sandbox.write("finish", "");
    sandbox.tribe("wait").exits(0);
    assert_eq!(sandbox.launches(), ["initial"]);
}
under_each_containment!(new_watchdog_adopts_the_live_tree);

#[test]
fn exit_code_is_not_lost_while_there_is_no_watchdog() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("--exit-codes tribe", &["await finish; exit 5"]);
    sandbox.kill_watchdog();
    sandbox.write("finish", "");
    sandbox.tether().wait_released();

    sandbox.tribe("resume").exits(10);
    sandbox.home().assert_ended("needs_human", "rulings_unratified");
    assert_eq!(sandbox.launches(), ["initial"]);
}

#[test]
fn restart_grants_no_fresh_crash_relaunch() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &["exit 7", "await finish; exit 7"]);
    sandbox.wait_for_launches(2);
    sandbox.kill_watchdog();
    sandbox.write("finish", "");
    sandbox.supervise("-- agent").exits(10);
    assert_eq!(sandbox.launches(), ["initial", "crash"]);
}

#[test]
fn once_makes_one_decision_each_time() {
    let sandbox = Sandbox::new();
    let home = sandbox.home();
    let reset = now() + HOUR;
    sandbox.agent(&[&format!("await limit\n{}", failing(usage_limit(reset))), "true"]);
    let tick = |reason| {
        sandbox.supervise("--once --quota-grace-seconds 0 -- agent").exits(11);
        home.assert_ended("running", reason)
    };
    let attempt_ends = |count| {
        sandbox.wait_for_launches(count);
        wait_until("the attempt to end", || sandbox.tribe("verify-empty").code == Some(0));
    };

    assert_eq!(tick("launched")["mode"], "once");
    tick("runner_alive");
    sandbox.write("limit", "");
    attempt_ends(1);
    for _ in 0..2 {
        let status = tick("quota_wait_pending");
        assert_eq!(seconds(&status["nextWakeAt"]), reset);
        assert_eq!(status["counters"]["quotaWaits"], 1);
    }
    sandbox.shift_clock(HOUR);
    tick("relaunched");
    attempt_ends(2);
    for _ in 0..2 {
        sandbox.supervise("--once -- agent").exits(0);
    }
    assert_eq!(sandbox.launches(), ["initial", "quota"]);
}

#[test]
fn once_yields_to_a_following_watchdog() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.supervise("--once -- agent").exits(11);
    sandbox.supervise("-- agent").refuses(&sandbox.home().watchdog_pid().to_string());
    assert_eq!(sandbox.launches(), ["initial"]);
}

#[test]
fn once_refuses_a_budget() {
    Sandbox::new().supervise("--once --max-cost 5 -- true").refuses("--once");
}

#[test]
fn budget_outlives_a_restart_that_does_not_name_it() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("--max-cost 1", &[&format!("await spend\n{}", spend(2.0, 10))]);
    sandbox.kill_watchdog();
    sandbox.supervise("--once -- agent").refuses("budget");
    sandbox.supervise("--detach --repeat -- agent").exits(0);
    sandbox.write("spend", "");
    sandbox.tribe("wait").exits(12);
    assert_eq!(sandbox.launches(), ["initial"]);
}

#[test]
fn adopting_the_runner_of_another_command_is_said() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.kill_watchdog();
    sandbox.supervise("--once -- agent").exits(11).never_says("warning");
    sandbox.supervise("--detach -- agent --other").exits(0).says("another command");
}
