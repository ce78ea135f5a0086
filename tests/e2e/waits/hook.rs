//! The Stop hook outside a campaign, where it has only its input.

use std::fs;

use serde_json::{Value, json};

use super::scene::refusal_in;
use crate::harness::{Sandbox, assert_has, fixture, read_lines};

fn task(id: &str, kind: &str, command: &str) -> Value {
    json!({"id": id, "type": kind, "status": "running", "description": command})
}

fn stop(session: &str, tasks: &[Value]) -> Value {
    json!({"session_id": session, "hook_event_name": "Stop", "stop_hook_active": false,
           "background_tasks": tasks, "session_crons": []})
}

#[track_caller]
fn answer(sandbox: &Sandbox, input: impl ToString) -> String {
    sandbox.command("hook stop").stdin(input.to_string()).run().exits(0).stdout
}

#[test]
fn claude_codes_own_input_is_refused_once_with_the_job_and_the_choices() {
    let sandbox = Sandbox::without_repo();
    let inputs = read_lines(fixture("captures/claude-bg-short.hook-stdin.jsonl"));
    let reason = refusal_in(&answer(&sandbox, &inputs[0]));
    for part in ["`sleep 3; echo finished`", "Collect it", "Stop it", "Flag the wait"] {
        assert_has(&reason, part);
    }
    assert_eq!([answer(&sandbox, &inputs[0]), answer(&sandbox, &inputs[1])], ["", ""]);
}

#[test]
fn refusals_are_remembered_by_job_and_by_session() {
    let sandbox = Sandbox::without_repo();
    let jobs = [task("1", "shell", "make first"), task("2", "monitor", "make second")];
    refusal_in(&answer(&sandbox, stop("one", &jobs[..1])));

    let reason = refusal_in(&answer(&sandbox, stop("one", &jobs)));
    assert!(reason.contains("make second") && !reason.contains("make first"), "{reason}");
    assert_has(&refusal_in(&answer(&sandbox, stop("another", &jobs))), "make first");
}

#[test]
fn what_excuses_one_stop_leaves_the_refusal_for_the_next() {
    let sandbox = Sandbox::without_repo();
    let plain = stop("s", &[task("1", "shell", "make")]);
    for (key, value) in [
        ("stop_hook_active", json!(true)),
        ("hook_event_name", json!("SubagentStop")),
        ("session_crons", json!([{"id": "c", "schedule": "*/5 * * * *"}])),
    ] {
        let mut input = plain.clone();
        input[key] = value;
        assert_eq!(answer(&sandbox, input), "", "{key}");
    }
    refusal_in(&answer(&sandbox, plain));
}

#[test]
fn a_teammate_and_a_finished_task_are_not_refused_but_every_other_kind_is() {
    let sandbox = Sandbox::without_repo();
    let finished = json!({"id": "f", "type": "shell", "status": "completed", "command": "ls"});
    assert_eq!(answer(&sandbox, stop("s", &[task("t", "teammate", "review"), finished])), "");
    for kind in ["shell", "subagent", "monitor", "workflow", "a_future_kind"] {
        assert_has(&refusal_in(&answer(&sandbox, stop("s", &[task(kind, kind, "work")]))), kind);
    }
}

#[test]
fn bad_input_and_errors_allow() {
    let sandbox = Sandbox::without_repo();
    let good = stop("s", &[task("1", "shell", "make")]).to_string();
    let wrong_shape = r#"{"session_id": "s", "background_tasks": 7}"#;
    let bad: [&[u8]; 6] =
        [b"", b"[]", b"{}", b"\xff\x00", wrong_shape.as_bytes(), &good.as_bytes()[..60]];
    for input in bad {
        let outcome = sandbox.command("hook stop").stdin(input).run().exits(0);
        assert_eq!(outcome.says("allowing").stdout, "");
    }
    // With nowhere to remember a refusal, it would be repeated at every turn's end.
    let file = sandbox.write("a-file", "");
    for variable in ["TRIBE_ROOT", "TRIBE_CAMPAIGN_HOME"] {
        let hook = sandbox.command("hook stop").env(variable, file.join("below")).stdin(&good);
        assert_eq!(hook.run().exits(0).says("allowing").stdout, "");
    }
    let unknown = sandbox.command("hook stop --campaign unknown").stdin(&good);
    assert_eq!(unknown.run().exits(0).says("allowing").stdout, "");
    refusal_in(&answer(&sandbox, good));
}

#[test]
fn a_command_cannot_forge_a_line_and_a_session_id_is_not_a_path() {
    let sandbox = Sandbox::without_repo();
    let forged = task("1\nforged", "shell", "make\nforged\r\u{2028}forged\x1b[2K");
    let reason = refusal_in(&answer(&sandbox, stop("../../repo/escaped", &[forged])));
    assert_eq!(reason.lines().filter(|line| line.contains("forged")).count(), 1, "{reason}");
    assert!(!reason.contains(['\r', '\u{2028}', '\x1b']), "{reason}");
    assert_eq!(fs::read_dir(sandbox.join("repo")).unwrap().count(), 0);
}

#[test]
fn of_several_hooks_at_once_only_one_refuses() {
    let sandbox = Sandbox::without_repo();
    let input = stop("s", &[task("1", "shell", "make")]).to_string();
    let hooks = [(); 10].map(|()| sandbox.command("hook stop").stdin(&input).spawn());
    let answers = hooks.map(|hook| hook.finish().exits(0).stdout);
    assert_eq!(answers.iter().filter(|answer| !answer.is_empty()).count(), 1);
}
