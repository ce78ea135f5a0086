//! The order of a stop: hold the runner, stop what is below it, stop the runner, sweep.

use std::os::unix::fs::symlink;

use serde_json::json;

use crate::harness::{
    Sandbox, Signal, WORKING, process_state, read_lines, signal, wait_for_file, wait_for_lines,
    wait_until,
};

/// A TERM handler that notes its start, waits for `release-NAME`, notes its end and exits.
fn handler(name: &str) -> String {
    let note = |what| format!("echo {name} {what} >>\"$SANDBOX/notes\"");
    format!("trap '{}; await release-{name}; {}; exit' TERM", note("term"), note("done"))
}

/// A runner that starts a new child whenever one dies.
fn restarting_runner(sandbox: &Sandbox, on_term: &str) {
    let child = handler("child") + "\necho $$ >>\"$SANDBOX/children\"; sleep 60 & wait";
    sandbox.script("child", &child);
    sandbox.script("runner", &format!("{on_term}\nfor _ in 1 2 3 4 5; do child & wait; done"));
}

/// A process with a SIGSTOP pending shows as running until it next gets a processor.
#[track_caller]
fn wait_until_held(pid: i32) {
    wait_until("the runner to be held", || process_state(pid) == Some('T'));
}

fn child_sees_term_first_and_both_handlers_finish(sandbox: Sandbox) {
    restarting_runner(&sandbox, &handler("runner"));
    sandbox.supervise("--detach --grace 50s -- runner").exits(0);
    wait_for_lines(sandbox.join("children"), 1);
    let runner = sandbox.home().runner_pid();

    let pause = sandbox.command("pause now").spawn();
    assert_eq!(wait_for_lines(sandbox.join("notes"), 1), ["child term"]);
    wait_until_held(runner);
    assert_eq!(sandbox.home().status()["state"], "stopping");
    sandbox.write("release-child", "");
    wait_for_lines(sandbox.join("notes"), 3);
    sandbox.write("release-runner", "");
    pause.finish().exits(0);

    let notes = read_lines(sandbox.join("notes"));
    assert_eq!(notes, ["child term", "child done", "runner term", "runner done"]);
    assert_eq!(read_lines(sandbox.join("children")).len(), 1, "the child was restarted");
    assert_eq!(sandbox.home().status()["pause"]["stop"]["killed"], 0);
    sandbox.tether().assert_released();
}
under_each_containment!(child_sees_term_first_and_both_handlers_finish);

fn child_started_after_the_hold_is_swept(sandbox: Sandbox) {
    let parting = r#"trap 'sleep 60 & echo $! >"$SANDBOX/late"; exit' TERM"#;
    restarting_runner(&sandbox, parting);
    sandbox.write("release-child", "");
    sandbox.supervise("--detach --grace 50s -- runner").exits(0);
    wait_for_lines(sandbox.join("children"), 1);

    sandbox.tribe("pause now").exits(0);
    assert!(sandbox.join("late").exists());
    sandbox.tether().assert_released();
}
under_each_containment!(child_started_after_the_hold_is_swept);

fn wrappers_are_held_down_to_the_holder_of_the_lock(sandbox: Sandbox) {
    let lock = r#"now=$(date -u +%Y-%m-%dT%H:%M:%S.999Z)
        echo "{\"pid\":$$,\"startedAt\":\"$now\"}" >"$TRIBE_CAMPAIGN_HOME/.runner.lock""#;
    restarting_runner(&sandbox, &format!("{lock}\n{}", handler("runner")));
    sandbox.script("wrapper", "runner; runner");
    sandbox.write("release-runner", "");
    sandbox.supervise("--detach --grace 50s -- wrapper").exits(0);
    wait_for_lines(sandbox.join("children"), 1);
    let holder = sandbox.home().json(".runner.lock")["pid"].as_i64().unwrap();

    let pause = sandbox.command("pause now").spawn();
    wait_for_lines(sandbox.join("notes"), 1);
    wait_until_held(holder.try_into().unwrap());
    sandbox.write("release-child", "");
    pause.finish().exits(0);
    let notes = read_lines(sandbox.join("notes"));
    assert_eq!(notes, ["child term", "child done", "runner term", "runner done"]);
    assert!(!sandbox.home().join(".runner.lock").exists());
    sandbox.tether().assert_released();
}
under_each_containment!(wrappers_are_held_down_to_the_holder_of_the_lock);

fn half_finished_stop_is_completed_by_the_next_pause(sandbox: Sandbox) {
    restarting_runner(&sandbox, "");
    sandbox.supervise("--detach --grace 50s -- runner").exits(0);
    wait_for_lines(sandbox.join("children"), 1);
    let first = sandbox.command("pause now").spawn();
    wait_for_lines(sandbox.join("notes"), 1);
    drop(first);
    sandbox.kill_watchdog();

    sandbox.tribe("pause now --grace 100ms").exits(0);
    sandbox.tether().assert_released();
    assert_eq!(read_lines(sandbox.join("children")).len(), 1);
    sandbox.home().assert_ended("paused", "pause_requested");
}
under_each_containment!(half_finished_stop_is_completed_by_the_next_pause);

fn keeper_finishes_a_stop_that_lost_its_watchdog(sandbox: Sandbox) {
    restarting_runner(&sandbox, &handler("runner"));
    sandbox.supervise("--detach --grace 50s -- runner").exits(0);
    wait_for_lines(sandbox.join("children"), 1);
    signal(sandbox.home().watchdog_pid(), Signal::SIGTERM);
    wait_for_lines(sandbox.join("notes"), 1);
    sandbox.kill_watchdog();

    let has_noted = |note: &str| read_lines(sandbox.join("notes")).iter().any(|it| it == note);
    sandbox.write("release-child", "");
    wait_until("the runner's turn", || has_noted("runner term"));
    sandbox.write("release-runner", "");
    sandbox.tether().wait_released();
    assert!(has_noted("child done") && has_noted("runner done"), "the grace was cut short");
}
under_each_containment!(keeper_finishes_a_stop_that_lost_its_watchdog);

fn all_else_is_held_while_a_git_finishes(sandbox: Sandbox) {
    let until_the_runner_is_held = r#"touch "$SANDBOX/committing"
        for _ in $(seq 3000); do ps -o stat= -p "$RUNNER" | grep -q T && exit; sleep 0.02; done"#;
    let hook = sandbox.script("hook", until_the_runner_is_held);
    symlink(hook, sandbox.repo().join(".git/hooks/pre-commit")).unwrap();
    sandbox.start_agent("", &["echo more >>README.md; RUNNER=$$ git commit -qam Last; await end"]);
    wait_for_file(sandbox.join("committing"));

    sandbox.tribe("pause now").exits(0);
    assert_eq!(sandbox.repo().subjects("HEAD"), ["Start", "Last"]);
    sandbox.tether().assert_released();
}
under_each_containment!(all_else_is_held_while_a_git_finishes: cgroup, subreaper);

#[test]
fn events_record_each_stage() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[WORKING]);
    sandbox.tribe("pause now").exits(0);
    let mut actions = sandbox.home().actions();
    actions.retain(|action| action != "swept");
    let stages = "start launch pause_requested pause_fired relaunch_disabled executors_stopped \
                  runner_stopped verified_empty lock_released pause_recorded exit";
    assert_eq!(actions.join(" "), stages);
}

#[test]
fn sigkill_follows_the_grace_that_the_pause_gives() {
    let sandbox = Sandbox::new();
    sandbox.install_tree();
    sandbox.supervise("--detach --grace 1h -- tree ignore-term").exits(0);
    wait_for_file(sandbox.join("tether.ready"));

    sandbox.tribe("pause now --grace 1s").exits(0);
    let stop = &sandbox.home().status()["pause"]["stop"];
    assert_eq!([&stop["terminated"], &stop["killed"]], [2, 1]);
    assert!(stop["durationMs"].as_u64() >= Some(1000), "{stop}");
    assert_eq!(sandbox.home().details("sigkill"), [json!({"count": 1})]);
    sandbox.tether().assert_released();
}

#[test]
fn second_interrupt_skips_the_grace() {
    let sandbox = Sandbox::new();
    sandbox.install_tree();
    let watchdog = sandbox.launcher("supervise", "--grace 1h -- tree ignore-term").spawn();
    wait_for_file(sandbox.join("tether.ready"));

    watchdog.signal(Signal::SIGINT);
    wait_until("the stop to begin", || sandbox.home().status()["state"] == "stopping");
    assert!(sandbox.tether().is_held());
    watchdog.signal(Signal::SIGINT);
    watchdog.finish().exits(12);
    sandbox.tether().assert_released();
}

#[test]
fn shorter_grace_applies_to_a_stop_that_is_under_way() {
    let sandbox = Sandbox::new();
    sandbox.install_tree();
    let watchdog = sandbox.launcher("supervise", "--grace 1h -- tree ignore-term").spawn();
    wait_for_file(sandbox.join("tether.ready"));
    watchdog.signal(Signal::SIGTERM);
    sandbox.home().wait_for_state("stopping");

    sandbox.tribe("pause now --grace 100ms").exits(0);
    watchdog.finish().exits(12);
    assert!(!sandbox.home().details("sigkill").is_empty());
}

/// A child that is being forked as its group is held starts out stopped, and is on no list.
fn stopped_child_of_a_git_is_let_finish_too(sandbox: Sandbox) {
    let hook = sandbox.script("hook", r#"touch "$SANDBOX/hook"; kill -STOP $$; kill -STOP $$"#);
    symlink(hook, sandbox.repo().join(".git/hooks/pre-commit")).unwrap();
    sandbox.start_agent("", &["echo more >>README.md; git commit -qam Last; await end"]);
    wait_for_file(sandbox.join("hook"));

    sandbox.tribe("pause now").exits(0);
    assert_eq!(sandbox.repo().subjects("HEAD"), ["Start", "Last"]);
}
under_each_containment!(stopped_child_of_a_git_is_let_finish_too);
