//! `.tribe.toml` and `config.toml`.

use std::fs;

use super::line_with;
use crate::harness::Sandbox;

const REPORT: &str = "echo \"$TRIBE_MODEL $A $B $C $(cat)\"";

#[test]
fn a_flag_beats_the_repositorys_file_which_beats_the_roots() {
    let sandbox = Sandbox::new();
    sandbox.script("report", REPORT);
    sandbox.write("root/config.toml", "model = 'root'\nenv = ['A=root', 'B=root', 'C=root']\n");
    sandbox
        .repo()
        .write(".tribe.toml", "model = 'repo'\nstdin = 'in'\n[env]\nB = 'repo'\nC = 'repo'");
    sandbox.repo().write("in", "input");
    fs::create_dir(sandbox.repo().join("deep")).unwrap();

    let from_below = sandbox.command("supervise -- report").cwd(sandbox.repo().join("deep"));
    from_below.run().exits(0).says("config.toml: env").says(".tribe.toml: env, model, stdin");
    assert_eq!(sandbox.home().attempt_log(1), "repo root repo repo input");

    sandbox.tribe("--campaign supervise supervise --model flag --env C=flag -- report").exits(0);
    assert_eq!(sandbox.campaign("supervise").attempt_log(1), "flag root repo flag input");
}

#[test]
fn run_takes_the_defaults_and_a_named_agent_beats_a_files_executor() {
    let sandbox = Sandbox::new();
    sandbox.install(crate::harness::fixture("executors/commit-tasks"));
    sandbox
        .repo()
        .write(".tribe.toml", "executor = 'commit-tasks'\ncheck = 'touch $SANDBOX/checked'");
    sandbox.write("plan.md", "## Task 1\n");
    sandbox.tribe("run ../plan.md").exits(0);
    assert!(sandbox.join("checked").exists());
    sandbox.tribe("run ../plan.md --campaign second --agent codex").refuses("codex");
    // The built-in runner's defaults are no obstacle to a command of one's own.
    sandbox.tribe("supervise --campaign third -- true").exits(0);
}

#[test]
fn an_unknown_key_is_named_and_stops_a_launch_but_not_a_pause() {
    let sandbox = Sandbox::new();
    sandbox.start_agent("", &[crate::harness::WORKING]);
    sandbox.repo().write(".tribe.toml", "grace = '1s'\n\nmax-cots = 5\n");
    let refused = sandbox.supervise("--campaign new -- true");
    refused.refuses(".tribe.toml, line 3: unknown key 'max-cots'").says("did you mean 'max-cost'?");
    assert!(!sandbox.campaign("new").path().exists());
    sandbox.tribe("pause now").exits(0);
}

#[test]
fn doctor_shows_where_each_value_came_from() {
    let sandbox = Sandbox::new();
    let general =
        sandbox.write("root/config.toml", "grace = '1s'\nmax-cost = 5\nenv = ['K=secret']");
    let local = sandbox.repo().write(".tribe.toml", "grace = '2s'");
    let screen = sandbox.tribe("doctor --all").exits(0).never_says("secret").stdout;
    assert_eq!(line_with(&screen, "grace  "), format!("grace {} 2s", local.display()));
    assert_eq!(line_with(&screen, "max-cost"), format!("max-cost {} 5", general.display()));
    assert_eq!(line_with(&screen, "on-stall"), "on-stall default notify");
    sandbox.tribe("doctor").says("max-cost").never_says("on-stall");

    sandbox.repo().write(".tribe.toml", "grace = 2");
    sandbox.tribe("doctor").exits(1).says("line 1: invalid value '2'").says("fix:");
}
