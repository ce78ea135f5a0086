//! Each of tribe's processes dies at each durable write and each stage, one point for each trial.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{Containment, Sandbox, fixture, read_lines, wait_until};

const TASKS: [&str; 4] = ["Start", "Task 1", "Task 2", "Task 3"];
/// Notes it if it starts while an earlier one still lives.
const LONE_RUNNER: &str = r#"
    earlier=$(cat "$SANDBOX/runner" 2>/dev/null) && kill -0 "$earlier" 2>/dev/null &&
        ps -o stat= -p "$earlier" | grep -qv Z && touch "$SANDBOX/overlap"
    echo $$ >"$SANDBOX/runner.next"; mv "$SANDBOX/runner.next" "$SANDBOX/runner"
    exec commit-tasks 3"#;

/// Runs `trial` with a crash at the first point, then at the second, until one passes them all.
pub fn at_each_point(
    role: &str,
    containment: Containment,
    fewest: usize,
    trial: impl Fn(&Sandbox),
) {
    for nth in 1.. {
        let Some(mut sandbox) = Sandbox::under(containment) else { return };
        let points = sandbox.join("points");
        sandbox.set_env("TRIBE_CRASH_AT", format!("{role}:{nth}:{}", points.display()));
        sandbox.install(fixture("executors/commit-tasks"));
        let _named = NamedOnFailure(nth, &points);
        trial(&sandbox);

        sandbox.tether().assert_released();
        wait_until("tribe's own processes to go", || sandbox.populated() != Some(true));
        assert!(sandbox.cgroups().is_empty(), "left behind: {:?}", sandbox.cgroups());
        assert!(!sandbox.join("overlap").exists(), "two runners ran at once");
        assert_readable(sandbox.home().path());
        if read_lines(&points).len() < nth {
            return assert!(nth > fewest, "only {} points were passed", nth - 1);
        }
    }
}

struct NamedOnFailure<'a>(usize, &'a Path);

impl Drop for NamedOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let passed = read_lines(self.1);
            eprintln!("the crash was at point {} of {passed:?}", self.0);
        }
    }
}

fn assert_readable(folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let parse = |text: &str| serde_json::from_str::<Value>(text).is_ok();
        let is_whole = match path.extension().and_then(|extension| extension.to_str()) {
            Some("json") => parse(&fs::read_to_string(&path).unwrap()),
            Some("jsonl") => read_lines(&path).iter().all(|line| parse(line)),
            _ => true,
        };
        assert!(is_whole, "{} is torn", path.display());
        if path.is_dir() {
            assert_readable(&path);
        }
    }
}

/// What an owner does next, until the campaign is done.
fn carry_on(sandbox: &Sandbox) {
    let is_launched = sandbox.home().join("watchdog/launch.json").exists();
    let mut code =
        if is_launched { sandbox.tribe("resume").code } else { sandbox.supervise("-- lone").code };
    for _ in 0..3 {
        if code != Some(0) {
            code = sandbox.tribe("resume").code;
        }
    }
    sandbox.home().assert_ended("done", "runner_done");
    assert_eq!(sandbox.repo().subjects("HEAD"), TASKS);
}

fn assert_paused_exactly_once(sandbox: &Sandbox) {
    let archive = fs::read_dir(sandbox.home().join("watchdog/pauses")).expect("no pause was made");
    let records = archive.map(|entry| entry.unwrap().path());
    let records = records.filter(|path| path.extension().is_some_and(|end| end == "json"));
    let records: Vec<Value> =
        records.map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).collect();
    let [record] = &records[..] else { panic!("expected one pause: {records:#?}") };
    assert_eq!(record["signal"]["subject"], "Task 2");
    assert_eq!(record["worktrees"][0]["head"], record["signal"]["sha"]);
}

fn request_survives(role: &str, fewest: usize, sandbox: &Sandbox) {
    at_each_point(role, sandbox.containment().unwrap(), fewest, |sandbox| {
        sandbox.script("lone", LONE_RUNNER);
        let arm = sandbox.command("pause after-task 2 --campaign default");
        arm.without_env("TRIBE_CRASH_AT").run().exits(0);
        sandbox.supervise("-- lone");
        carry_on(sandbox);
        assert_paused_exactly_once(sandbox);
    });
}

fn watchdog_dies_and_resume_follows(sandbox: Sandbox) {
    request_survives("watchdog", 25, &sandbox);
}
under_each_containment!(watchdog_dies_and_resume_follows: cgroup, subreaper);

fn keeper_dies_and_resume_follows(sandbox: Sandbox) {
    at_each_point("keeper", sandbox.containment().unwrap(), 0, |sandbox| {
        sandbox.script("lone", LONE_RUNNER);
        sandbox.supervise("-- lone");
        sandbox.tether().assert_released();
        if sandbox.home().status()["terminal"]["status"] != "done" {
            carry_on(sandbox);
        }
    });
}
under_each_containment!(keeper_dies_and_resume_follows);

fn watchdog_dies_and_pause_now_follows(sandbox: Sandbox) {
    at_each_point("watchdog", sandbox.containment().unwrap(), 12, |sandbox| {
        sandbox.install_tree();
        let has_started = sandbox.supervise("--detach --grace 50ms -- tree mixed").code == Some(0);
        if has_started {
            wait_until("the tree to stand", || sandbox.join("tether.ready").exists());
        }
        sandbox.tribe("pause now").exits(0);
        sandbox.tribe("verify-empty").exits(0);
        if has_started {
            sandbox.home().assert_ended("paused", "pause_requested");
        }
    });
}
under_each_containment!(watchdog_dies_and_pause_now_follows: cgroup, subreaper);

/// The runner's child counts upwards, so that one left frozen or held shows.
fn pausing_client_dies(sandbox: Sandbox) {
    at_each_point("client", sandbox.containment().unwrap(), 10, |sandbox| {
        let ticking =
            r#"for _ in $(seq 3000); do echo >>"$SANDBOX/ticks"; sleep 0.02; done & wait"#;
        sandbox.start_agent("", &[ticking]);
        sandbox.kill_watchdog();
        sandbox.tribe("pause now");
        let ticks = read_lines(sandbox.join("ticks")).len();
        wait_until("the tree to run on, or to go", || {
            !sandbox.tether().is_held() || read_lines(sandbox.join("ticks")).len() > ticks + 1
        });
        sandbox.tribe("pause now").exits(0);
        sandbox.home().assert_ended("paused", "pause_requested");
        assert_eq!(sandbox.launches(), ["initial"]);
    });
}
under_each_containment!(pausing_client_dies);

#[test]
fn arming_client_dies_and_leaves_one_whole_request() {
    at_each_point("client", Containment::Scan, 3, |sandbox| {
        let hold = sandbox.write("hold-1", "");
        sandbox.supervise("--detach -- commit-tasks 3").exits(0);
        sandbox.command("pause after-task 1").without_env("TRIBE_CRASH_AT").run().exits(0);
        sandbox.tribe("pause after-task 2");
        let task = sandbox.home().json("watchdog/request.json")["value"].take();
        fs::remove_file(hold).unwrap();
        sandbox.tribe("wait").exits(12);
        let last = sandbox.repo().subjects("HEAD").pop().unwrap();
        assert_eq!(last, format!("Task {}", task.as_str().unwrap()));
    });
}
