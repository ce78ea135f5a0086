//! `pause now`, a signal to the watchdog, and the record that both leave.

use std::fs;

use serde_json::json;

use crate::harness::{Sandbox, Signal, WORKING, is_alive, wait_for_file};

#[test]
fn watchdog_has_gone_when_the_pause_returns() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[WORKING]);
    let watchdog = sandbox.launcher("supervise", "-- agent").spawn();
    sandbox.wait_for_launches(1);
    sandbox.tribe("pause now").exits(0).says("tribe resume");
    assert!(!is_alive(watchdog.pid()));
    watchdog.finish().exits(12).says("tribe resume");
}

#[test]
fn repeating_a_pause_keeps_the_first_record() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.tribe("pause now").exits(0);
    let first = sandbox.home().status()["pause"].take();
    sandbox.tribe("pause now").exits(0);
    assert_eq!(sandbox.home().status()["pause"], first);
}

#[test]
fn simultaneous_pauses_all_succeed() {
    let sandbox = Sandbox::new();
    sandbox.start_tree("ignore-term");
    let pauses: Vec<_> = (0..5).map(|_| sandbox.command("pause now").spawn()).collect();
    for pause in pauses {
        pause.finish().exits(0);
        sandbox.tether().assert_released();
    }
    assert_eq!(sandbox.home().details("pause_recorded").len(), 1);
}

#[test]
fn pausing_a_finished_campaign_leaves_it_done() {
    let sandbox = Sandbox::new();
    sandbox.supervise("-- true").exits(0);
    sandbox.tribe("pause now").exits(0);
    sandbox.home().assert_ended("done", "runner_done");
}

fn pause_from_inside_the_campaign_completes(sandbox: Sandbox) {
    sandbox.agent(&["tribe pause now; await finish"]);
    sandbox.supervise("-- agent").exits(12);
    sandbox.tether().assert_released();
    sandbox.home().assert_ended("paused", "pause_requested");
}
under_each_containment!(pause_from_inside_the_campaign_completes);

fn pause_from_inside_completes_without_a_watchdog(sandbox: Sandbox) {
    sandbox.start_agent("", &["await orphaned; tribe pause now; await finish"]);
    sandbox.kill_watchdog();
    sandbox.write("orphaned", "");
    sandbox.home().wait_for_state("terminal");
    sandbox.tether().assert_released();
    sandbox.home().assert_ended("paused", "pause_requested");
}
under_each_containment!(pause_from_inside_completes_without_a_watchdog);

#[test]
fn signal_to_the_watchdog_is_a_pause_that_supervise_carries_on_from() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[WORKING]);
    for (n, signal) in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().enumerate() {
        let watchdog = sandbox.launcher("supervise", "-- agent").spawn();
        sandbox.wait_for_launches(n + 1);
        watchdog.signal(signal);
        watchdog.finish().exits(12);
        sandbox.tether().assert_released();
        sandbox.home().assert_ended("paused", "signal");
    }
}

#[test]
fn hangup_that_was_ignored_at_start_stays_ignored() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[WORKING]);
    let watchdog = sandbox.program("nohup", "tribe supervise -- agent").spawn();
    sandbox.wait_for_launches(1);
    watchdog.signal(Signal::SIGHUP);
    sandbox.write("finish", "");
    watchdog.finish().exits(0);
}

#[test]
fn record_holds_the_uncommitted_work_and_touches_none_of_it() {
    let sandbox = Sandbox::new();
    let work = r#"echo staged >staged.txt; git add staged.txt; echo more >>README.md
        echo new >'un tracked.txt'; touch "$SANDBOX/worked"; await finish"#;
    sandbox.start_agent("", &[work]);
    wait_for_file(sandbox.join("worked"));
    let repo = sandbox.repo();
    let (porcelain, index) = (repo.porcelain(), fs::read(repo.join(".git/index")).unwrap());
    sandbox.tribe("pause now").exits(0);

    let record = &sandbox.home().status()["pause"];
    assert_eq!(record["request"]["when"], "now");
    assert_eq!(record["lateCommits"], json!([]));
    assert!(record["signal"].is_null() && record["resumeNotBefore"].is_null(), "{record:#}");
    assert!(record["pausedAt"].as_str() >= record["request"]["requestedAt"].as_str());
    assert!(record["stop"]["terminated"].as_u64() >= Some(1), "{record:#}");

    let worktree = &record["worktrees"][0];
    assert_eq!(worktree["path"], json!(repo.path()));
    assert_eq!(worktree["branch"], "main");
    assert_eq!(worktree["head"], repo.head());
    assert_eq!(worktree["porcelain"], porcelain);
    let saved = worktree["savedAs"].as_str().unwrap();
    assert!(saved.starts_with("refs/tribe/"), "{saved}");
    for file in ["README.md", "staged.txt", "un tracked.txt"] {
        assert_eq!(repo.git(["show", &format!("{saved}:{file}")]), repo.read(file).trim_end());
    }
    assert_eq!(repo.porcelain(), porcelain);
    assert_eq!(fs::read(repo.join(".git/index")).unwrap(), index);
}

#[test]
fn clean_worktree_needs_no_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.tribe("pause now").exits(0);
    let worktree = &sandbox.home().status()["pause"]["worktrees"][0];
    assert_eq!(worktree["porcelain"], "");
    assert!(worktree["savedAs"].is_null());
    assert_eq!(sandbox.repo().git("for-each-ref refs/tribe"), "");
}

#[test]
fn pausing_a_folder_that_is_no_home_leaves_it_as_it_was() {
    let sandbox = Sandbox::new();
    let before = sandbox.shell("chmod 755 . && ls -lAd . && ls -A").run().exits(0).stdout;
    sandbox.tribe("pause now --home .").exits(0).says("no campaign has been launched");
    assert_eq!(sandbox.shell("ls -lAd . && ls -A").run().stdout, before);
}

#[test]
fn pause_now_says_which_request_it_replaces() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.tribe("pause after-task 7").exits(0);
    sandbox.tribe("pause now").exits(0).says("replaces `pause after-task 7`");
    sandbox.tribe("pause now").exits(0).never_says("replaces");
}

#[test]
fn making_a_pause_by_signal_the_owners_keeps_its_record() {
    let sandbox = Sandbox::new();
    let home = sandbox.home();
    sandbox.agent(&[WORKING]);
    let watchdog = sandbox.launcher("supervise", "-- agent").spawn();
    sandbox.wait_for_launches(1);
    sandbox.tribe("pause next-commit").exits(0);
    watchdog.signal(Signal::SIGTERM);
    watchdog.finish().exits(12);
    let record = home.status()["pause"].take();

    sandbox.tribe("pause now").exits(0);
    assert_eq!(home.assert_ended("paused", "pause_requested")["pause"], record);
    sandbox.tribe("pause cancel").says("No request");
    sandbox.supervise("-- agent").exits(12);
}
