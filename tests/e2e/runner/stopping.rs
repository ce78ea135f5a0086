//! Pauses, signals and the STOP file.

use super::scene::{Campaign, WORK, tasks};
use crate::harness::{Signal, assert_has, is_alive, signal, wait_for_file, wait_until};

#[test]
fn thirty_three_tasks_pause_after_the_twentieth_and_resume_from_a_new_shell() {
    let campaign = Campaign::new();
    campaign.add("a", 33, "", &[WORK]);
    campaign.write("hold-5", "");
    campaign.start("");
    wait_for_file(campaign.join("held-5"));
    campaign.tribe("pause after-task 20").exits(0);
    std::fs::remove_file(campaign.join("hold-5")).unwrap();
    campaign.tribe("wait").exits(12);
    assert_eq!(campaign.subjects("a"), tasks(20));
    campaign.tether().assert_released();

    let resume = campaign.home().status()["pause"]["resumeCommand"].take();
    campaign.shell(resume.as_str().unwrap()).cwd("/").without_env("TRIBE_ROOT").run().exits(0);
    assert_eq!(campaign.subjects("a"), tasks(33));
    assert_has(&campaign.brief("a", 2), "Tasks already done: 1-20.");
    assert_eq!(campaign.outcomes("a"), "paused ended");
}

#[test]
fn a_pause_at_the_last_task_needs_no_further_turn() {
    let campaign = Campaign::new();
    campaign.add("a", 2, "", &[WORK]);
    campaign.tribe("pause after-task 2").exits(0);
    campaign.launch("").exits(12);
    campaign.tribe("resume").exits(0);
    assert_eq!((campaign.turns().len(), campaign.statuses().as_str()), (1, "shipped"));
}

#[test]
fn pauses_spend_no_attempt_and_lose_no_work_even_with_no_grace() {
    let campaign = Campaign::new();
    let drafting = "echo $n >>draft; touch \"$SANDBOX/drafted-$n\"; sleep 60";
    campaign.add("a", 1, "", &[drafting, drafting, "git add draft; task 1/1"]);
    campaign.start("--max-attempts 1");
    for (turn, grace) in [(1, "30s"), (2, "0s")] {
        wait_for_file(campaign.join(format!("drafted-{turn}")));
        campaign.tribe(format!("pause now --grace {grace}")).exits(0);
        campaign.tether().assert_released();
        campaign.tribe("resume --detach").exits(0);
    }
    campaign.tribe("wait").exits(0);
    assert_eq!(campaign.outcomes("a"), "paused paused ended");
    assert_eq!(campaign.repo().git("show tribe/default/a:draft"), "1\n2");
}

#[test]
fn a_pause_during_setup_or_the_check_is_not_their_failure() {
    let campaign = Campaign::new();
    campaign.script("once", r#"[ -e "$SANDBOX/$1" ] || { touch "$SANDBOX/$1"; sleep 60; }"#);
    campaign.add("a", 1, "", &[WORK]);
    campaign.start("--setup 'once setup' --check 'once check'");
    for step in ["setup", "check"] {
        wait_for_file(campaign.join(step));
        campaign.tribe("pause now").exits(0);
        campaign.tribe("resume --detach").exits(0);
    }
    campaign.tribe("wait").exits(0);
    assert_eq!(campaign.turns().len(), 1);
}

#[test]
fn on_sigterm_the_runner_finishes_its_files_and_lets_go_of_its_lock() {
    let campaign = Campaign::new();
    campaign.add("a", 1, "", &["sleep 60"]);
    campaign.start("");
    campaign.wait_for_turns(1);
    let (home, runner) = (campaign.home(), campaign.home().runner_pid());
    assert_eq!(home.json(".runner.lock")["pid"], runner);
    campaign.kill_watchdog();
    signal(runner, Signal::SIGTERM);
    wait_until("the runner to end", || !is_alive(runner));

    campaign.tether().assert_released();
    let folder = home.join("runs").read_dir().unwrap().next().unwrap().unwrap().file_name();
    let run = home.json(&format!("runs/{}/run.json", folder.display()));
    assert!(run["endedAt"].is_string() && run["reason"] == "terminated", "{run}");
    assert_eq!(home.json("campaign-report.json")["stats"]["notReached"], 1);
    assert!(home.join("campaign-report.md").exists() && !home.join(".runner.lock").exists());
}

#[test]
fn stop_lets_the_attempt_in_flight_finish_and_starts_nothing() {
    let campaign = Campaign::new();
    campaign.add("a", 1, "", &[r#"touch "$TRIBE_CAMPAIGN_HOME/STOP"; commit-tasks"#]);
    campaign.add("b", 1, "", &[WORK]);
    campaign.launch("--check true").exits(0);
    assert_eq!(campaign.statuses(), "shipped staged");
}
