//! The outbox, and the hook that carries each line of it to the owner.

use serde_json::Value;

use super::output::{HOUR, failing, now, usage_limit};
use crate::harness::{Sandbox, WORKING, quote, wait_for_lines};

const HOOK: &str = r#"printf '%s\n' "$(cat)" >>"$SANDBOX/told""#;

#[track_caller]
fn told(sandbox: &Sandbox, count: usize) -> Vec<Value> {
    let lines = wait_for_lines(sandbox.join("told"), count);
    lines.iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn long_wait_pause_need_of_a_person_and_done_are_each_told_once() {
    let sandbox = Sandbox::new();
    let limit = failing(usage_limit(now() + HOUR));
    let options = format!("--max-crash-relaunches 0 --notify {}", quote(HOOK));
    sandbox.start_agent(&options, &[&limit, "exit 7", "true"]);
    told(&sandbox, 1);
    sandbox.tribe("pause now").exits(0);
    told(&sandbox, 2);
    sandbox.tribe("resume --now").exits(10);
    told(&sandbox, 3);
    sandbox.tribe("resume").exits(0);

    let events = told(&sandbox, 4);
    let kinds: Vec<_> = events.iter().map(|event| event["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["waiting", "paused", "needs_human", "done"]);
    let outbox = sandbox.home().outbox();
    assert_eq!(outbox.len(), 4);
    for (line, event) in outbox.iter().zip(&events) {
        for key in ["id", "timestamp", "message"] {
            assert!(line[key].is_string() && line[key] == event[key], "{key}: {line} {event}");
        }
    }
}

#[test]
fn hook_defaults_to_the_variable() {
    let sandbox = Sandbox::new();
    sandbox.launcher("supervise", "-- true").env("TRIBE_NOTIFY", HOOK).run().exits(0);
    assert_eq!(told(&sandbox, 1)[0]["kind"], "done");
}

#[test]
fn failing_hook_is_logged_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.supervise("--notify 'exit 3' -- true").exits(0);
    sandbox.home().wait_for_event("notify_failed", 1);
    sandbox.home().assert_ended("done", "runner_done");
}

#[test]
fn hanging_hook_delays_neither_a_relaunch_nor_a_pause() {
    let sandbox = Sandbox::new();
    let hook = r#"echo start >>"$SANDBOX/hooks"; await unhang; echo end >>"$SANDBOX/hooks""#;
    sandbox.script("hook", hook);
    let limit = failing(usage_limit(now() + HOUR));
    sandbox.start_agent("--poll-seconds 0.05 --notify hook", &[&limit, WORKING]);
    wait_for_lines(sandbox.join("hooks"), 1);
    sandbox.shift_clock(2 * HOUR);
    sandbox.wait_for_launches(2);
    sandbox.tribe("pause now").exits(0);
    sandbox.tribe("verify-empty").exits(0);

    // The hooks were neither waited for nor cut short.
    sandbox.write("unhang", "");
    let mut hooks = wait_for_lines(sandbox.join("hooks"), 4);
    hooks.sort();
    assert_eq!(hooks, ["end", "end", "start", "start"]);
}

#[test]
fn event_text_reaches_the_hook_only_as_data() {
    let sandbox = Sandbox::new();
    let subject = r#"$(touch ../ran) `touch ../ran` '; touch ../ran; ' "; touch ../ran; ""#;
    let commit = format!("await go; git commit --allow-empty -m {}; {WORKING}", quote(subject));
    sandbox.start_agent(&format!("--notify {}", quote(HOOK)), &[&commit]);
    sandbox.tribe("pause next-commit").exits(0);
    sandbox.write("go", "");
    let event = &told(&sandbox, 1)[0];
    assert!(event["message"].as_str().unwrap().contains(subject), "{event:#}");
    assert!(!sandbox.join("ran").exists());
}
