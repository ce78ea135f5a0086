use serde_json::json;

use super::*;

/// Checks `wording` as plain output, and as the error of each agent.
#[track_caller]
fn assert_resets(wording: &str, now: &str, zone: &str, expected: &str) {
    let forms = [
        format!("working\n{wording}\n"),
        format!(
            "\x1b[31mERROR:\x1b[0m {}\r\nexit status 1\r\n",
            wording.replace('\'', "’").replace('·', "∙")
        ),
        json!({"type": "result", "is_error": true, "result": wording}).to_string(),
        json!({"type": "turn.failed", "error": {"message": wording}}).to_string(),
    ];
    for form in forms {
        assert_eq!(
            Log::of(&form).reader.ending(&reading(now, zone), false),
            quota_until(expected),
            "{form} in {zone}"
        );
    }
}

#[test]
fn wordings_that_fix_an_instant_mean_it_in_every_zone() {
    let cases = [
        ("Claude AI usage limit reached|1768406400", "2026-01-14T16:00:00Z"),
        ("Claude AI usage limit reached|1768406400000", "2026-01-14T16:00:00Z"),
        (
            "Claude usage limit reached. Your limit will reset at 1pm (Etc/GMT+5).",
            "2026-01-14T18:00:00Z",
        ),
        ("You've hit your limit · resets 1pm (Europe/Lisbon)", "2026-01-14T13:00:00Z"),
        ("You've hit your session limit · resets 12am (Asia/Kolkata)", "2026-01-14T18:30:00Z"),
        ("You've hit your 5-hour limit · resets 12:30pm (UTC)", "2026-01-14T12:30:00Z"),
        (
            "You've hit your weekly limit · resets Jan 15, 8am (Europe/Berlin)",
            "2026-01-15T07:00:00Z",
        ),
        (
            "You've hit your usage limit. Upgrade to Pro or try again in 2 days 17 hours 14 minutes.",
            "2026-01-17T03:14:00Z",
        ),
        (
            "You have exhausted your capacity on this model. Your quota will reset after 8h44m7s.",
            "2026-01-14T18:44:07Z",
        ),
        (
            "You've hit your usage limit. Try again in 99999999999999999999 days.",
            "2026-01-21T10:00:00Z",
        ),
    ];
    for zone in ["UTC", "America/Los_Angeles", "Asia/Kathmandu", "Pacific/Kiritimati"] {
        for (wording, expected) in cases {
            assert_resets(wording, "2026-01-14T10:00:00Z", zone, expected);
        }
    }
}

#[test]
fn local_times_are_read_in_the_local_zone() {
    let cases = [
        ("5-hour limit reached · resets 2am", "2026-04-22T02:00:00"),
        ("Session limit reached · resets 11:30am", "2026-04-21T11:30:00"),
        ("Weekly limit reached · resets Apr 23 at 4pm", "2026-04-23T16:00:00"),
        ("You've hit your usage limit. Try again at 12:16 PM.", "2026-04-21T12:16:00"),
        (
            "You've hit your usage limit. Try again at Apr 23rd, 2026 4:15 AM.",
            "2026-04-23T04:15:00",
        ),
    ];
    for (zone, offset) in
        [("UTC", "Z"), ("America/New_York", "-04:00"), ("Asia/Kathmandu", "+05:45")]
    {
        for (wording, expected) in cases {
            assert_resets(
                wording,
                &format!("2026-04-21T10:00:00{offset}"),
                zone,
                &format!("{expected}{offset}"),
            );
        }
    }
}

#[test]
fn a_time_that_has_just_passed_means_now_even_across_midnight() {
    let (claude, codex) =
        ("Session limit reached · resets", "You've hit your usage limit. Try again at");
    let cases = [
        (claude, "1pm", "2026-06-01T13:02:00Z", "2026-06-01T13:02:00Z"),
        (claude, "1pm", "2026-06-01T14:00:00Z", "2026-06-02T13:00:00Z"),
        (claude, "12am", "2026-06-01T23:59:00Z", "2026-06-02T00:00:00Z"),
        (claude, "11:59pm", "2026-06-02T00:01:00Z", "2026-06-02T00:01:00Z"),
        (claude, "Jan 2, 8am", "2026-12-30T10:00:00Z", "2027-01-02T08:00:00Z"),
        (claude, "Dec 31, 11pm", "2027-01-01T01:00:00Z", "2027-01-01T01:00:00Z"),
        (codex, "11:59 PM", "2026-06-02T00:01:00Z", "2026-06-02T00:01:00Z"),
        (codex, "11:00 PM", "2026-06-02T01:00:00Z", "2026-06-02T23:00:00Z"),
        (codex, "1:00 PM", "2026-06-01T15:00:00Z", "2026-06-01T15:00:00Z"),
        (codex, "12:16 AM", "2026-06-01T23:50:00Z", "2026-06-02T00:16:00Z"),
    ];
    for (opening, time, now, expected) in cases {
        assert_resets(&format!("{opening} {time}"), now, "UTC", expected);
    }
}

#[test]
fn daylight_saving_changes_are_followed() {
    let cases = [
        ("4am", "2026-03-07T23:00:00-05:00", "2026-03-08T04:00:00-04:00"),
        ("2:30am", "2026-03-07T23:00:00-05:00", "2026-03-08T03:30:00-04:00"),
        ("4am", "2026-10-31T23:00:00-04:00", "2026-11-01T04:00:00-05:00"),
        ("1:30am", "2026-11-01T01:10:00-04:00", "2026-11-01T01:30:00-04:00"),
        ("1:30am", "2026-11-01T01:10:00-05:00", "2026-11-01T01:30:00-05:00"),
    ];
    for (time, now, expected) in cases {
        assert_resets(
            &format!("5-hour limit reached · resets {time}"),
            now,
            "America/New_York",
            expected,
        );
    }
}

#[test]
fn a_limit_without_a_usable_time_has_none() {
    for wording in [
        "You've hit your usage limit. Try again later.",
        "You've hit your limit · resets 1pm (Mars/Olympus)",
    ] {
        assert_eq!(Log::of(wording).ending(), Ending::Quota { resets_at: None }, "{wording}");
    }
}

#[test]
fn text_that_only_mentions_a_limit_is_not_one() {
    let notice = "You've hit your limit · resets 1pm (Europe/Lisbon)";
    let mentions = [
        format!("I added a test for \"{notice}\""),
        format!("{notice} is the wording that we parse"),
        format!("src/limits.rs:12: {notice}"),
        format!("- {notice}"),
        format!("{notice}\nCarried on with another account\nAll done"),
        "Usage limit reached handling is now in place.".to_owned(),
        "error: recursion limit reached".to_owned(),
        "The rate limit resets 2am, and the usage limit is generous.".to_owned(),
        "500 tests passed".to_owned(),
        "Your quota will reset after 8s.. Retrying after 8000ms...".to_owned(),
        "Your quota will reset after 8s.\nAttempt 1 failed. Retrying after 8000ms...".to_owned(),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": notice}]}}).to_string(),
        json!({"type": "result", "is_error": false, "result": notice}).to_string(),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": notice}}).to_string(),
    ];
    for text in mentions {
        assert_eq!(Log::of(&text).ending(), Ending::Clean, "{text}");
    }
}

#[test]
fn other_errors_are_read_from_plain_text_too() {
    let ending = |text: &str| Log::of(text).ending();
    assert_eq!(ending("API Error: 529 {\"type\":\"error\"}\n"), Ending::Overload);
    assert_eq!(
        ending("API Error: Server is temporarily limiting requests (not your usage limit)\n"),
        Ending::Overload
    );
    assert_eq!(ending("No conversation found with session ID: 7d6b\n"), Ending::SessionLost);
    assert_eq!(
        ending("Error: thread/resume: thread/resume failed: no rollout found for thread id 1\n"),
        Ending::SessionLost
    );
    assert!(matches!(ending("Invalid API key · Please run /login\n"), Ending::Permanent { .. }));
}

#[test]
fn the_owner_can_add_a_wording() {
    let reading = Reading {
        limit_pattern: regex::Regex::new("out of juice").ok(),
        ..reading("2026-06-01T10:00:00Z", "UTC")
    };
    let ending = |text: &str| Log::of(text).reader.ending(&reading, false);
    assert_eq!(
        ending("out of juice, try again in 5 minutes\nbye\n"),
        quota_until("2026-06-01T10:05:00Z")
    );
    assert_eq!(
        ending(r#"{"type":"turn.failed","error":{"message":"out of juice"}}"#),
        Ending::Quota { resets_at: None }
    );
    assert_eq!(ending("out of juice\nrefilled\nworked\ndone\n"), Ending::Clean);
}
