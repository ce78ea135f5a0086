//! Every capture and every known wording leads the watchdog to the right action.

use jiff::{Timestamp, ZonedDateTime};
use serde_json::Value;

use super::output::{CAPTURED_RESET, HOUR, capture, failing, now, seconds, usage_limit};
use crate::harness::{Sandbox, quote, wait_for};

/// The status once the watchdog has judged one attempt, which ran at `time` in its zone.
fn judge_at(time: &str, options: &str, attempt: &str) -> Value {
    let time: ZonedDateTime = time.parse().unwrap();
    let mut sandbox = Sandbox::without_repo();
    sandbox.set_env("TZ", time.time_zone().iana_name().unwrap());
    sandbox.shift_clock(time.timestamp().as_second() - now());
    let limits = "--quota-grace-seconds 0 --max-crash-relaunches 0 --backoff-base 10m";
    sandbox.start_agent(&format!("{limits} {options}"), &[attempt, "await finish"]);
    let judged = ["quota_wait", "overload_backoff", "terminal"];
    wait_for("a judgement", || {
        let status = sandbox.home().status();
        let relaunched = sandbox.launches().len() > 1;
        (relaunched || judged.iter().any(|state| status["state"] == *state)).then_some(status)
    })
}

const WHEN_CAPTURED: &str = "2026-12-25T17:04:32[UTC]";

/// The state that it waits in, or the reason that it ended.
fn verdict(options: &str, attempt: &str) -> String {
    let status = judge_at(WHEN_CAPTURED, options, attempt);
    status["terminal"]["reason"].as_str().or(status["state"].as_str()).unwrap().to_owned()
}

fn say(text: &str) -> String {
    format!("printf '%s\\n' {}", quote(text))
}

#[test]
fn captures() {
    for (name, exit_code, expected) in [
        ("claude-basic", 0, "runner_done"),
        ("claude-bg-short", 0, "runner_done"),
        ("claude-200-oauth-rejected-overage", 0, "runner_done"),
        ("claude-200-oauth-warning", 0, "runner_done"),
        ("claude-429-oauth-rejected", 1, "quota_wait"),
        ("claude-429-oauth-rejected-no-claim", 1, "overload_backoff"),
        ("claude-529", 1, "overload_backoff"),
        ("claude-401-oauth", 1, "permanent_api_error"),
        ("claude-resume-unknown", 1, "session_incomplete"),
        ("claude-sigterm-pid", 143, "session_incomplete"),
        ("codex-basic", 0, "runner_done"),
        ("codex-429-usage-limit", 1, "quota_wait"),
        ("codex-500", 1, "overload_backoff"),
    ] {
        let attempt = format!("{}\nexit {exit_code}", capture(name));
        assert_eq!(verdict("", &attempt), expected, "{name}");
    }
}

#[track_caller]
fn assert_wakes(time: &str, printing: &str, expected: &str, slack_seconds: i64) {
    let status = judge_at(time, "", &failing(printing));
    assert_eq!(status["state"], "quota_wait", "{printing}");
    let late = seconds(&status["nextWakeAt"]) - expected.parse::<Timestamp>().unwrap().as_second();
    let woke = &status["nextWakeAt"];
    assert!((-1..=slack_seconds).contains(&late), "{printing} at {time}: {woke}, not {expected}");
}

#[test]
fn captured_reset_times() {
    let reset = Timestamp::from_second(CAPTURED_RESET).unwrap().to_string();
    assert_wakes(WHEN_CAPTURED, &capture("claude-429-oauth-rejected"), &reset, 0);
    let codex = capture("codex-429-usage-limit");
    assert_wakes("2026-12-25T17:04[Asia/Tokyo]", &codex, "2026-12-25T18:06+09:00", 0);
}

#[test]
fn wordings_that_name_a_time() {
    let codex = "You’ve hit your usage limit. Upgrade to Pro or try again";
    for (time, wording, expected) in [
        ("2025-06-14T12:00[UTC]", "Claude AI usage limit reached|1749924000", "2025-06-14T18:00Z"),
        (
            "2026-06-01T09:00[Asia/Tokyo]",
            "Claude usage limit reached. Your limit will reset at 1pm (Etc/GMT+5).",
            "2026-06-01T13:00-05:00",
        ),
        // Across midnight.
        (
            "2026-06-01T23:30[Asia/Kolkata]",
            "5-hour limit reached ∙ resets 2am",
            "2026-06-02T02:00+05:30",
        ),
        // Across the start and the end of daylight saving.
        (
            "2026-03-07T23:00[America/New_York]",
            "Session limit reached ∙ resets 4am",
            "2026-03-08T04:00-04:00",
        ),
        (
            "2026-10-24T22:00[Europe/Berlin]",
            "Weekly limit reached ∙ resets 5am",
            "2026-10-25T05:00+01:00",
        ),
        (
            "2026-07-01T02:00[America/Los_Angeles]",
            "You've hit your limit · resets 1pm (Europe/Lisbon)",
            "2026-07-01T13:00+01:00",
        ),
        (
            "2027-01-12T10:00[UTC]",
            "You’ve hit your weekly limit · resets Jan 15, 8am (Europe/Berlin)",
            "2027-01-15T08:00+01:00",
        ),
        (
            "2026-04-20T10:00[Australia/Sydney]",
            "You've hit your session limit · resets Apr 23 at 4pm",
            "2026-04-23T16:00+10:00",
        ),
        (
            "2026-06-01T09:00[America/Sao_Paulo]",
            &format!("{codex} at 12:16 PM."),
            "2026-06-01T12:16-03:00",
        ),
        (
            "2026-07-20T09:00[Europe/London]",
            &format!("{codex} at Jul 23rd, 2026 4:15 AM."),
            "2026-07-23T04:15+01:00",
        ),
    ] {
        assert_wakes(time, &say(wording), expected, 0);
    }
}

#[test]
fn wordings_that_name_a_span() {
    let codex =
        "You’ve hit your usage limit. Upgrade to Pro or try again in 2 days 17 hours 14 minutes.";
    assert_wakes("2026-06-01T00:00[UTC]", &say(codex), "2026-06-03T17:14Z", 60);
    let gemini =
        "You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.";
    assert_wakes("2026-06-01T00:00[UTC]", &say(gemini), "2026-06-01T08:44:07Z", 60);
}

#[test]
fn no_wait_exceeds_a_week() {
    let in_milliseconds = usage_limit(CAPTURED_RESET * 1000);
    let status = judge_at(WHEN_CAPTURED, "", &failing(in_milliseconds));
    assert!(seconds(&status["nextWakeAt"]) <= CAPTURED_RESET + 7 * 24 * HOUR, "{status:#}");
}

#[test]
fn text_that_only_mentions_a_limit_is_not_one() {
    let limit = "You've hit your limit · resets 1pm (Europe/Lisbon)";
    let tool_result = serde_json::json!({"type": "user", "message": {"role": "user", "content": [
        {"type": "tool_result", "tool_use_id": "1", "content": limit}
    ]}});
    for printing in [
        say("I added a retry for when the usage limit is reached."),
        say(&format!("The parser now reads \"{limit}\" correctly.")),
        say(&tool_result.to_string()),
        format!("{}\nseq 100", say(limit)),
    ] {
        assert_eq!(verdict("", &printing), "runner_done", "{printing}");
    }
}

#[test]
fn owner_can_add_a_wording() {
    let attempt = failing(say("tokens all gone"));
    assert_eq!(verdict("", &attempt), "session_incomplete");
    assert_eq!(verdict("--limit-pattern 'all +gone'", &attempt), "quota_wait");
}

#[test]
fn torn_and_enormous_lines_hide_no_later_signal() {
    let torn = r#"printf '{"type":"assistant","mess\377\n'"#;
    let enormous =
        r#"printf '{"type":"user","text":"'; head -c 30000000 /dev/zero | tr '\0' x; echo '"}'"#;
    let attempt = failing(format!("{torn}\n{enormous}\n{}", capture("claude-429-oauth-rejected")));
    assert_eq!(verdict("", &attempt), "quota_wait");
}
