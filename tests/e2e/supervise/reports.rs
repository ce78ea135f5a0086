//! `wait`, `status`, `ps` and `demo`.

use std::fs;

use crate::harness::{Sandbox, WORKING, wait_until};

#[test]
fn wait_exits_as_the_watchdog_did() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING, "exit 7", "exit 7", "true"]);
    sandbox.tribe("wait --timeout 50ms").exits(11);
    let waiting = sandbox.command("wait").spawn();
    sandbox.tribe("pause now").exits(0);
    waiting.finish().exits(12);

    for code in [10, 0] {
        sandbox.tribe("resume --detach").exits(0);
        sandbox.tribe("wait").exits(code);
    }
}

#[test]
fn status_tells_running_from_paused() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.home().wait_for_state("runner_running");
    sandbox.tribe("status").exits(0).says("running");
    assert_eq!(sandbox.tribe("status --json").exits(0).json()["state"], "runner_running");

    sandbox.tribe("pause now").exits(0);
    sandbox.tribe("status").exits(0).says("paused").says("tribe resume");
    assert_eq!(sandbox.tribe("status --json").exits(0).json()["terminal"]["status"], "paused");
}

#[test]
fn ps_lists_the_tree_and_then_nothing() {
    let sandbox = Sandbox::new();
    sandbox.start_tree("double-fork");
    let runner = sandbox.home().runner_pid();
    sandbox.tribe("ps").exits(0).says(&runner.to_string()).says("tree double-fork");
    sandbox.tribe("pause now").exits(0);
    sandbox.tribe("ps").exits(0).never_says("tree double-fork");
}

#[test]
fn demo_shows_each_command_and_leaves_nothing_behind() {
    let Some(sandbox) = Sandbox::without_repo().for_ordinary_user() else { return };
    fs::remove_file(sandbox.join("home/.gitconfig")).unwrap();
    let demo = sandbox.tribe("demo").exits(0);
    demo.says("tribe pause").says("tribe verify-empty").says("tribe resume");

    wait_until("the demo's processes to go", || sandbox.populated() != Some(true));
    for folder in ["home", "repo", "tmp", "root"] {
        let left: Vec<_> = fs::read_dir(sandbox.join(folder)).into_iter().flatten().collect();
        assert!(left.is_empty(), "{left:?}");
    }
}
