//! `logs` and `events`.

use serde_json::Value;

use super::{add_card, line_with, replay};
use crate::harness::{Sandbox, fixture};

#[test]
fn agent_json_is_rendered_and_raw_gives_the_bytes() {
    let sandbox = Sandbox::new();
    sandbox.agent(&[&format!("{}; {}", replay("claude-basic"), replay("codex-basic"))]);
    sandbox.supervise("-- agent").exits(0);
    let shown = sandbox.tribe("logs").exits(0).never_says("{\"");
    shown
        .says("> Bash: echo $TRIBE_X")
        .says("\n  hello\n")
        .says("> shell: /bin/bash")
        .says("\ndone\n");

    let read = |name| std::fs::read_to_string(fixture(&format!("captures/{name}.jsonl"))).unwrap();
    assert_eq!(sandbox.tribe("logs --raw").stdout, read("claude-basic") + &read("codex-basic"));
    assert_eq!(sandbox.tribe("logs -n 2").stdout, "done\n* finished\n");
}

#[test]
fn following_crosses_a_relaunch_and_ends_with_the_campaign() {
    let sandbox = Sandbox::new();
    let first = "echo one; printf tw; await rest; echo o; await crash; exit 1";
    sandbox.start_agent("", &[first, "echo three; await finish; printf four"]);
    let [logs, events] = ["logs -f", "events -f --json"].map(|it| sandbox.command(it).spawn());
    for (seen, next) in [("one", "rest"), ("two", "crash"), ("three", "finish")] {
        logs.wait_for_output(seen);
        sandbox.write(next, "");
    }
    assert_eq!(logs.finish().exits(0).stdout, "one\ntwo\nthree\nfour\n");
    let events = events.finish().exits(0).stdout;
    let events: Vec<Value> = events.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(events, sandbox.home().events());
}

#[test]
fn one_cards_log_is_told_from_that_of_a_card_whose_name_extends_it() {
    let sandbox = Sandbox::new();
    sandbox.install(fixture("executors/commit-tasks"));
    add_card(&sandbox, "api", 1);
    add_card(&sandbox, "api-2", 1);
    sandbox.supervise("--executor 'echo \"I am <$TRIBE_CARD>\"; commit-tasks'").exits(0);
    sandbox.tribe("logs").says("api | I am <api>").says("api-2 | I am <api-2>");
    sandbox.tribe("logs --card api").says("I am <api>").never_says("<api-2>");
    sandbox.tribe("logs --card ap").refuses("no card 'ap'");
}

#[test]
fn events_read_as_lines_and_a_torn_one_hides_no_other() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "h/watchdog/events.jsonl",
        r#"{"at":"2026-03-01T22:00:00.000Z","action":"launch","detail":{"cause":"initial","model":null}}
{"at":"2026-03-01T2
{"at":"2026-03-01T23:00:00.000Z","action":"wait_until","detail":{"untilMs":1772413200000}}
"#,
    );
    let shown = sandbox.command("events --home ../h").env("TZ", "XXX-2").run().exits(0).stdout;
    assert_eq!(line_with(&shown, "launch"), "Mar 2 00:00:00 launch cause=initial");
    assert_eq!(line_with(&shown, "wait"), "Mar 2 01:00:00 wait_until until=\"Mar 2 03:00:00\"");
    assert_eq!(sandbox.tribe("events --home ../h -n 1 --json").json()["action"], "wait_until");
}
