//! `--max-memory`, `--max-processes` and `--max-cpus`, and what `status` says was used.
//!
//! A hog waits for its death, so nothing here depends on how soon a keeper looks.

use serde_json::{Value, json};

use crate::harness::{Containment, Sandbox, is_alive, programs, read_lines, wait_for_file};
use crate::runner::scene::{Campaign, WORK};

const HOG: &str = "hog grow 150 >/dev/null";
const MEMORY: &str = "--max-memory 60M";

fn with_hog(sandbox: Sandbox) -> Sandbox {
    sandbox.install(programs::hog());
    sandbox
}

fn campaign() -> Campaign {
    Campaign::within(with_hog(Sandbox::new()))
}

fn breaches(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.home().details("ceiling")
}

fn notices(sandbox: &Sandbox, kind: &str) -> Vec<String> {
    let all = sandbox.home().outbox().into_iter().filter(|it| it["kind"] == kind);
    all.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
}

under_each_containment!(hog_dies_and_its_larger_agent_and_a_bystander_live);
fn hog_dies_and_its_larger_agent_and_a_bystander_live(sandbox: Sandbox) {
    let sandbox = with_hog(sandbox);
    let bystander = sandbox.shell("exec hog hold 100 'touch stands; sleep 50'").spawn();
    wait_for_file(sandbox.repo().join("stands"));
    sandbox.script("tool", &format!("{HOG}; echo $? >\"$SANDBOX/status\""));
    sandbox.supervise("--max-memory 80M -- hog hold 45 tool").exits(0).says("killed `hog`");
    assert_eq!(read_lines(sandbox.join("status")), ["137"]);
    assert!(is_alive(bystander.pid()));
    let [breach] = &breaches(&sandbox)[..] else { panic!("{:?}", breaches(&sandbox)) };
    assert_eq!([&breach["ceiling"], &breach["limit"]], [&json!("memory"), &json!(80 << 20)]);
    assert_eq!([&breach["killed"], &breach["endedCommand"]], [&json!(1), &json!(false)]);
    assert!(notices(&sandbox, "ceiling")[0].contains("--max-memory 80M"));
    assert_eq!(sandbox.tribe("status --json").json()["resources"]["breaches"][0], *breach);
}

under_each_containment!(swarm_dies_with_its_parent_and_threads_are_no_processes);
fn swarm_dies_with_its_parent_and_threads_are_no_processes(sandbox: Sandbox) {
    let sandbox = with_hog(sandbox);
    sandbox.script("tool", "hog swarm 60; echo $? >\"$SANDBOX/status\"");
    sandbox.supervise("--max-processes 20 -- hog threads 40 tool").exits(0);
    assert_eq!(read_lines(sandbox.join("status")), ["137"]);
    let first = &breaches(&sandbox)[0];
    assert!(first["ceiling"] == "processes" && first["killed"].as_u64() > Some(15), "{first}");
    sandbox.tether().assert_released();
}

#[test]
fn swarm_that_follows_a_hog_is_a_breach_of_its_own() {
    let sandbox = with_hog(Sandbox::new());
    sandbox.agent(&[&format!("{HOG} || hog swarm 60 || true")]);
    sandbox.supervise(format!("{MEMORY} --max-processes 20 -- agent")).exits(0);
    let breaches = breaches(&sandbox);
    assert!(breaches.iter().any(|it| it["ceiling"] == "processes"), "{breaches:?}");
}

under_each_containment!(strays_die_and_their_agent_lives);
fn strays_die_and_their_agent_lives(sandbox: Sandbox) {
    let strays = "for n in $(seq 22); do (setsid sleep 50 &); done";
    sandbox.agent(&[&format!("{strays}; await finish")]);
    sandbox.supervise("--detach --max-processes 20 -- agent").exits(0);
    assert_eq!(sandbox.home().wait_for_event("ceiling", 1)["endedCommand"], false);
    sandbox.write("finish", "");
    sandbox.tribe("wait").exits(0);
    assert_eq!(sandbox.launches(), ["initial"]);
}

/// The hog's death shows that the keeper has looked while the others stood.
#[test]
fn memory_that_processes_share_is_counted_once() {
    let modes = if cfg!(target_os = "linux") { &["forks", "vfork"][..] } else { &[] };
    for mode in modes {
        let sandbox = with_hog(Sandbox::new());
        sandbox.script("tool", "hog grow 150 >\"$SANDBOX/taken\"; true");
        sandbox.supervise(format!("--max-memory 100M -- hog {mode} 40 tool")).exits(0);
        let taken = read_lines(sandbox.join("taken")).len();
        assert!((50..=150).contains(&taken), "with {mode}, it was killed at {taken} MB");
        assert_eq!(breaches(&sandbox).len(), 1);
    }
}

#[test]
fn command_that_hogs_is_told_and_relaunched_and_then_needs_a_person() {
    // It is killed itself, and then it fails because its child is.
    let sandbox = with_hog(Sandbox::new());
    let second = format!("echo \"$TRIBE_CEILING\" >\"$SANDBOX/told\"; {HOG} || exit 1");
    sandbox.agent(&[&format!("exec {HOG}"), &second]);
    let ended = sandbox.supervise(format!("{MEMORY} -- agent")).exits(10);
    ended.says("resume --max-memory 120M").never_says("crash");
    assert_eq!(sandbox.launches(), ["initial", "ceiling", "ceiling"]);
    assert!(read_lines(sandbox.join("told")).concat().contains(MEMORY));
    let status = sandbox.home().assert_ended("needs_human", "ceiling");
    assert_eq!(status["counters"]["crashRelaunches"], 0);
    assert!(notices(&sandbox, "needs_human")[0].contains(MEMORY));

    // The ceiling is kept until a flag clears it.
    sandbox.tribe("resume --max-attempts 1").exits(10);
    sandbox.agent(&["hog hold 100 'sleep 0.5'"]);
    sandbox.tribe("resume --max-memory ''").exits(0);
    assert_eq!(breaches(&sandbox).len(), 4);
}

#[test]
fn command_that_starts_hog_after_hog_is_ended() {
    let sandbox = with_hog(Sandbox::new());
    sandbox.agent(&["for n in $(seq 30); do hog grow 40 2000 >/dev/null; done"]);
    sandbox.supervise("--max-memory 20M --max-attempts 1 -- agent").exits(10);
    sandbox.home().assert_ended("needs_human", "ceiling");
    assert_eq!(breaches(&sandbox).len(), 10);
    assert_eq!(notices(&sandbox, "ceiling").len(), 2);
}

#[test]
fn agent_hears_once_by_its_hook_and_once_in_its_next_brief() {
    let campaign = campaign();
    let hook = r#"echo '{"session_id":"s","hook_event_name":"PostToolBatch"}' | tribe hook tell"#;
    let first = format!("{HOG}; for n in 1 2; do {hook} >\"$SANDBOX/hook$n\"; done; task 1/3");
    campaign.add("A", 3, "", &[&first, "task 2/3", "task 3/3"]);
    campaign.repo().write(".tribe.toml", "max-memory = '60M'");
    campaign.launch("").exits(0).says("A: --max-memory 60M was");
    assert_eq!(campaign.outcomes("A"), "ended ended ended");
    let heard = read_lines(campaign.join("hook1")).concat();
    assert!(heard.contains(MEMORY) && !heard.contains("tribe tell"), "{heard}");
    assert_eq!(read_lines(campaign.join("hook2")), [""; 0]);
    let briefed = [1, 2, 3].map(|turn| campaign.brief("A", turn).contains(MEMORY));
    assert_eq!(briefed, [false, true, false]);
    assert_eq!(campaign.tribe("status --json").json()["cards"][0]["remarks"][0]["kind"], "ceiling");
    campaign.tribe("report").says(MEMORY);
}

#[test]
fn agent_that_keeps_hitting_the_ceiling_is_escalated_with_its_name() {
    let campaign = campaign();
    campaign.add("A", 1, "", &[&format!("exec {HOG}")]);
    campaign.add("B", 1, "", &[&format!("{HOG}; true")]);
    campaign.launch(&format!("{MEMORY} --max-attempts 2")).exits(10).never_says("crash");
    assert_eq!(campaign.outcomes("A"), "over_ceiling over_ceiling");
    assert_eq!(campaign.outcomes("B"), "ended ended");
    for card in ["A", "B"] {
        assert!(campaign.question(card).lines().next().unwrap().contains(MEMORY));
    }
    assert_eq!(campaign.home().launch_causes(), ["initial"]);
}

#[test]
fn script_that_loses_a_process_to_a_ceiling_has_failed_and_says_why() {
    for option in ["--check", "--task-check", "--setup"] {
        let campaign = campaign();
        campaign.script("greedy", &format!("{HOG}; true"));
        campaign.add("A", 1, "", &[WORK]);
        campaign.launch(&format!("{MEMORY} --max-attempts 1 {option} greedy")).exits(10);
        let question = campaign.question("A");
        assert!(question.contains("cut short by a ceiling: --max-memory 60M"), "{question}");
    }
}

#[test]
fn reviewer_that_hogs_gives_no_verdict_and_the_question_says_why() {
    let campaign = campaign();
    campaign.repo().write(".tribe.toml", format!("[agents.critic]\ncommand = '{HOG}'"));
    campaign.add("A", 1, "", &[WORK]);
    campaign.launch(&format!("{MEMORY} --max-attempts 1 --review critic")).exits(10);
    assert!(campaign.question("A").lines().next().unwrap().contains(MEMORY));
}

#[test]
fn ceiling_holds_with_no_watchdog_and_the_next_one_tells_of_it() {
    let sandbox = with_hog(Sandbox::new());
    sandbox.start_agent(MEMORY, &[&format!("await go; {HOG}; touch lived; await finish")]);
    sandbox.kill_watchdog();
    sandbox.write("go", "");
    wait_for_file(sandbox.repo().join("lived"));
    sandbox.tribe("status").says(MEMORY);
    sandbox.tribe("resume --detach").exits(0);
    sandbox.home().wait_for_event("ceiling", 1);
    sandbox.write("finish", "");
    sandbox.tribe("wait").exits(0);
    assert_eq!((breaches(&sandbox).len(), sandbox.launches().len()), (1, 1));
}

/// The first hog's death shows that the keeper has finished its launch.
fn hog_after_the_keepers_death() -> String {
    format!("{HOG}; kill -9 $PPID; exec {HOG}")
}

under_each_containment!(ceiling_holds_once_the_commands_keeper_has_died);
fn ceiling_holds_once_the_commands_keeper_has_died(sandbox: Sandbox) {
    let sandbox = with_hog(sandbox);
    sandbox.agent(&[&hog_after_the_keepers_death()]);
    sandbox.supervise(format!("{MEMORY} --max-attempts 1 -- agent")).exits(10).never_says("crash");
    sandbox.home().assert_ended("needs_human", "ceiling");
    assert_eq!(breaches(&sandbox).len(), 2);
}

#[test]
fn ceiling_holds_once_a_turns_keeper_has_died() {
    let campaign = campaign();
    campaign.add("A", 1, "", &[&hog_after_the_keepers_death()]);
    campaign.supervise(format!("{MEMORY} --max-attempts 1 --executor 'exec executor'")).exits(10);
    assert_eq!(campaign.outcomes("A"), "over_ceiling");
    assert_eq!(breaches(&campaign).len(), 2);
}

#[test]
fn what_cannot_be_kept_is_refused_before_anything_runs() {
    let Some(sandbox) = Sandbox::under(Containment::Scan) else { return };
    sandbox.agent(&["true"]);
    sandbox
        .supervise("--max-cpus 1 -- agent")
        .refuses("--max-cpus cannot be")
        .says("--max-cpus ''");
    for (flag, value) in [("memory", "512"), ("memory", "lots"), ("processes", "0"), ("cpus", "0")]
    {
        sandbox.supervise(format!("--max-{flag} {value} -- agent")).says(&format!("--max-{flag}"));
    }
    assert_eq!(sandbox.launches(), [""; 0]);
    sandbox.repo().write(".tribe.toml", "containment = 'scan'");
    sandbox.tribe("doctor").says("--max-memory by polling").says("no --max-cpus");
}

under_each_containment!(status_shows_what_was_used_with_no_ceiling);
fn status_shows_what_was_used_with_no_ceiling(sandbox: Sandbox) {
    let sandbox = with_hog(sandbox);
    sandbox.agent(&["hog forks 40 'hog burn 200'; exit 1", "hog burn 200"]);
    sandbox.supervise("-- agent").exits(0).says("peak memory");
    let used = sandbox.tribe("status --json").json()["resources"].take();
    assert!((40..80).contains(&(used["peakMemoryBytes"].as_u64().unwrap() >> 20)), "{used}");
    assert!(used["cpuSeconds"].as_f64() >= Some(0.39), "{used}");
}
