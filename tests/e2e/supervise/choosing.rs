//! Which campaign a command acts on.

use serde_json::Value;

use crate::harness::{Invocation, Sandbox, WORKING};

#[track_caller]
fn assert_reads(command: Invocation, slug: &str) {
    let status: Value = command.run().exits(0).json();
    let home = status["home"].as_str().unwrap();
    assert!(home.ends_with(&format!("/{slug}")), "{home} is not {slug}");
}

#[test]
fn flags_outrank_the_variable_and_go_before_or_after_the_command() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--campaign one -- true").exits(0);
    sandbox.supervise("--campaign two -- true").exits(0);
    sandbox.supervise("--home ../anywhere -- true").exits(0);
    sandbox.campaign("one").assert_ended("done", "runner_done");

    let one = sandbox.campaign("one");
    let command = |args| sandbox.command(args).env("TRIBE_CAMPAIGN_HOME", one.path());
    assert_reads(command("status --json"), "one");
    assert_reads(command("status --json --campaign two"), "two");
    assert_reads(command("--campaign two status --json"), "two");
    assert_reads(command("--home ../anywhere status --json"), "anywhere");
}

#[test]
fn subfolders_and_linked_worktrees_share_the_campaign() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--campaign only -- true").exits(0);
    sandbox.repo().git("worktree add ../linked");
    sandbox.repo().write("deep/er/file", "");
    for folder in ["linked", "repo/deep/er"] {
        assert_reads(sandbox.command("status --json").cwd(sandbox.join(folder)), "only");
    }
}

#[test]
fn only_live_campaign_is_chosen() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("--campaign live", &[WORKING]);
    sandbox.supervise("--campaign ended -- true").exits(0);
    sandbox.tribe("pause now").exits(0);
    sandbox.campaign("live").assert_ended("paused", "pause_requested");
}

#[test]
fn among_several_a_reader_takes_the_latest_and_the_rest_refuse() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--campaign older -- true").exits(0);
    sandbox.supervise("--campaign newer -- true").exits(0);
    sandbox.tribe("status").exits(0).says("newer");
    for command in ["pause now", "resume", "supervise -- true"] {
        sandbox.tribe(command).refuses("older").says("newer");
    }
}

#[test]
fn with_no_campaign_nothing_is_created() {
    let sandbox = Sandbox::new();
    for command in ["status", "resume", "wait", "ps", "pause now --campaign typo"] {
        sandbox.tribe(command).refuses("campaign");
    }
    assert!(!sandbox.home().path().exists() && !sandbox.campaign("typo").path().exists());
}

#[test]
fn root_defaults_to_a_folder_in_the_users_home() {
    let sandbox = Sandbox::new();
    sandbox.launcher("supervise", "-- true").without_env("TRIBE_ROOT").run().exits(0);
    let home = sandbox.home();
    let below_root = home.path().strip_prefix(sandbox.join("root")).unwrap();
    assert!(sandbox.join("home/.tribe").join(below_root).join("watchdog/status.json").exists());
}

#[test]
fn home_refuses_another_repository_with_the_same_key() {
    let sandbox = Sandbox::new();
    let [first, second] = ["a-b", "a/b"].map(|path| sandbox.init_repo(path, ""));
    sandbox.launcher("supervise", "-- true").cwd(first.path()).run().exits(0);
    let intruder = sandbox.launcher("supervise", "--campaign default -- true").cwd(second.path());
    intruder.run().refuses(first.path().to_str().unwrap());
}

#[test]
fn home_and_campaign_conflict_across_the_subcommand() {
    Sandbox::new().tribe("--home ../one supervise --campaign two -- true").refuses("--campaign");
}

#[test]
fn home_inside_the_repository_is_not_uncommitted_work() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--home night -- true").exits(0);
    assert_eq!(sandbox.repo().porcelain(), "");
}
