use serde_json::json;

use super::*;

pub(super) fn kind(output: &str, has_failed: bool) -> &'static str {
    let reading = reading("2026-12-25T17:05:00Z", "UTC");
    match Log::of(output).reader.ending(&reading, has_failed) {
        Ending::Clean => "clean",
        Ending::Quota { .. } => "limit",
        Ending::Overload => "overload",
        Ending::Offline => "offline",
        Ending::Permanent { .. } => "refused",
        Ending::SessionDead { .. } => "dead",
        Ending::SessionLost => "lost",
        Ending::BudgetSpent => "other",
    }
}

/// Each line of `errors` means that wherever an agent reports it, and nothing where it is mentioned.
#[track_caller]
fn assert_all(expected: &str, errors: &str) {
    let mut wrong = Vec::new();
    for error in errors.lines().map(str::trim) {
        let reports = [
            format!("working\n{error}\n"),
            format!("[12:00:01] ERROR: {error}\nexit status 1\n"),
            json!({"type": "result", "is_error": true, "result": error}).to_string(),
            json!({"type": "turn.failed", "error": {"message": error}}).to_string(),
            json!({"type": "result", "status": "error", "error": {"message": error}}).to_string(),
            json!({"type": "error", "error": {"data": {"message": error}}}).to_string(),
            json!({"type": "message_end", "message": {"role": "assistant", "stopReason": "error", "errorMessage": error}}).to_string(),
            format!("{}\n{}", json!({"type": "session.error", "data": {"message": error}}), json!({"type": "result", "exitCode": 1})),
        ];
        let mentions = [
            format!("I added a test for \"{error}\""),
            format!("The client copes with `{error}` as well"),
            format!("src/errors.rs:12: {error}"),
            format!("- {error}"),
            format!("+    {error}"),
            format!("{error}\nCarried on another way\nAll done"),
            format!("Error: {error}\n    at it (a.js:1:1)\nTests: 1 failed, 3 passed"),
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "is_error": true, "content": error}]}}).to_string(),
            json!({"type": "result", "is_error": false, "result": error}).to_string(),
            json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": error}}).to_string(),
            format!("{}\n{}", json!({"type": "error", "message": error}), json!({"type": "turn.completed"})),
        ];
        let cases = reports.map(|it| (it, expected)).into_iter();
        for (output, expected) in cases.chain(mentions.map(|it| (it, "clean"))) {
            let read = [false, true].map(|has_failed| kind(&output, has_failed));
            wrong.extend((read != [expected; 2]).then(|| format!("{read:?}: {output}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn dead_sessions() {
    assert_all(
        "dead",
        r#"Prompt is too long
        PDF too large. Please double press esc to edit your message and try again.
        API Error: Claude Code is unable to respond to this request. Please double press esc to edit your last message or start a new session
        prompt is too long: 213462 tokens > 200000 maximum
        Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying.
        stream disconnected before completion: Your input exceeds the context window of this model.
        [API Error: The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).]
        This model's maximum context length is 128000 tokens. However, your messages resulted in 130000 tokens.
        API Error: 500 {"error":{"message":"the request exceeds the available context size"}}
        API Error: 400 {"type":"error","error":{"type":"invalid_request_error","message":"messages.37: `tool_use` ids were found without `tool_result` blocks"}}
        API Error: 400 due to tool use concurrency issues. Run /rewind to recover the conversation.
        API Error: 400 messages.1.content.0: Invalid `signature` in `thinking` block
        API Error: 400 Could not process image
        API Error: 400 The request body is not valid JSON: no low surrogate in string
        API Error: 400 diagnostics.previous_message_id: must be the `id` from a prior response
        API Error: 413 {"error":{"type":"request_too_large"}}
        Request too large (max 32MB). Try with a smaller file.
        unexpected status 400 Bad Request: No tool output found for function call call_1.
        Error during compaction: Error: Conversation too long.
        Error running remote compact task: invalid type: null, expected a string at line 98 column 4
        Autocompact is thrashing: the context refilled to the limit within 3 turns"#,
    );
}

#[test]
fn refusals() {
    assert_all(
        "refused",
        r#"authentication_error: OAuth token has expired. Please obtain a new token.
        Not logged in. Please run /login
        Authentication required. Please run 'agent login' first.
        402 Insufficient credits. Add more and try again.
        API Error: Could not load credentials from any providers
        Please run /login · API Error: 401 {"type":"error"}
        Login expired · Please run /login
        Your access token could not be refreshed because your refresh token was already used.
        Your workspace is out of credits. Add credits to continue.
        You hit your spend cap set by the owner of your workspace.
        Credit balance is too low
        API Error: 400 {"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}
        API Error: 400 This organization has been disabled.
        API Error: 400 You have reached your specified API usage limits. You will regain access on 2027-01-01.
        API Error: 403 {"error":{"type":"forbidden","message":"Request not allowed"}}
        API Error: 429 {"error":{"code":"1113","message":"Insufficient balance or no resource package."}}
        You exceeded your current quota, please check your plan and billing details.
        [API Error: API key not valid. Please pass a valid API key.]
        unexpected status 402 Payment Required"#,
    );
}

#[test]
fn limits_overloads_and_outages() {
    assert_all(
        "limit",
        r#"API Error: 429 {"error":{"code":"1310","message":"Weekly/Monthly Limit Exhausted."}}
        API Error: 403 {"error":{"message":"You've reached your usage limit for this billing cycle."}}
        TerminalQuotaError: You have exhausted your capacity on this model.
        Error running remote compact task: You've hit your usage limit. Try again later."#,
    );
    assert_all(
        "overload",
        r#"API Error: 429 Too many tokens, please wait before trying again.
        API Error: terminated
        API Error: Stream idle timeout - partial response received
        API Error: 503 upstream connect error or disconnect/reset before headers: connection reset
        API Error: 520 <html>
        stream disconnected before completion: stream closed before response.completed
        Error running remote compact task: We're currently experiencing high demand, which may cause temporary errors."#,
    );
    assert_all(
        "offline",
        r#"API Error: Connection error.
        API Error: Unable to connect to API (ConnectionRefused)
        API Error: Can't reach the API server — check your internet or DNS (ENOTFOUND)
        API Error: Couldn't connect through your proxy (ERR_PROXY_TUNNEL)
        API Error: Request timed out.
        Unable to connect to API: SSL certificate has expired
        [API Error: exception TypeError: fetch failed sending request]
        Error running remote compact task: stream disconnected before completion: error sending request for url (https://example.test/)"#,
    );
}

#[test]
fn the_errors_of_other_programs_and_prose_are_no_notices() {
    for text in [
        "Prompt is too long errors are retried with a shorter history.",
        "Prompt is too long. I shortened it.",
        "API Error: 400 responses are now retried.",
        "OAuth token has expired is what the banner says.",
        "Your workspace is out of credits when the counter reaches zero.",
        "Error: connect ECONNREFUSED 127.0.0.1:5432",
        "Fixed error: Prompt is too long",
        "Error: 401 Unauthorized",
        "GitHub API Error: 403 Forbidden",
        "fatal: Authentication failed for 'origin'",
        "curl: (6) Could not resolve host: example.test",
        "error: argument list too long",
        "error: disk quota exceeded",
        "400 files changed",
        r#"{"type":"result","is_error":true,"subtype":"error_max_turns","terminal_reason":"max_turns"}"#,
        r#"{"type":"turn.failed","error":{"message":"internal error; agent loop died unexpectedly"}}"#,
    ] {
        assert_eq!([kind(text, false), kind(text, true)], ["clean"; 2], "{text}");
    }
}

#[test]
fn codes_and_statuses_need_no_wording() {
    for (line, expected) in [
        (json!({"type": "result", "is_error": true, "terminal_reason": "prompt_too_long"}), "dead"),
        (json!({"type": "result", "is_error": true, "api_error_status": 400}), "dead"),
        (json!({"type": "assistant", "error": "oauth_org_not_allowed"}), "refused"),
        (json!({"type": "error", "error": {"name": "ContextOverflowError"}}), "dead"),
        (json!({"type": "error", "error": {"data": {"statusCode": 401}}}), "refused"),
        (json!({"type": "error", "error": {"code": "insufficient_quota"}}), "refused"),
    ] {
        assert_eq!(kind(&line.to_string(), false), expected, "{line}");
    }
}

#[test]
fn a_stack_trace_and_what_follows_it_hide_no_error() {
    let error = "Error when talking to Gemini API Full report available at: /tmp/a.json \
        TerminalQuotaError: You have exhausted your capacity. Your quota will reset after 1h.";
    let frames = format!("    at retry (file:///{}.js:1:1)\n", "x".repeat(200)).repeat(60);
    let dump = format!("{error}\n{frames}  cause: {{\n    code: 429\n  }},\n  reason: 'x'\n}}\n");
    assert_eq!(Log::of(&dump).ending(), quota_until("2026-12-25T18:05:00Z"));
    let more = dump + &"Closing down\n".repeat(20);
    assert_eq!([kind(&more, true), kind(&more, false)], ["limit", "clean"]);
    assert_eq!(kind(&(more + &"Working\n".repeat(30)), true), "clean");
    let body = "ERROR: {\n  \"error\": {\n    \"type\": \"invalid_request_error\"\n  }\n}\n";
    assert_eq!(kind(body, true), "dead");
}

#[test]
fn credits_that_are_gone_are_waited_for_if_the_limit_under_them_resets() {
    let failed = json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "You're out of usage credits."});
    let rejected = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_798_221_872}});
    assert_eq!(kind(&failed.to_string(), true), "refused");
    assert_eq!(Log::of(format!("{rejected}\n{failed}")).ending(), captured_limit());
}

#[test]
fn a_stamp_is_trusted_only_with_its_zone() {
    let ending = |stamp: &str| {
        let message = format!("Usage limit reached for 5 hour. Your limit will reset at {stamp}");
        let body = json!({"error": {"code": "1308", "message": message}});
        Log::of(format!("API Error: 429 {body}\n")).ending()
    };
    assert_eq!(ending("2026-12-26 05:38:28"), Ending::Quota { resets_at: None });
    assert_eq!(ending("2026-12-26T05:38:28+08:00"), quota_until("2026-12-25T21:38:28Z"));
}

#[test]
fn a_script_that_succeeds_after_an_overload_has_got_over_it() {
    let output = capture("claude-529") + "Did it by hand\n";
    assert_eq!([kind(&output, true), kind(&output, false)], ["overload", "clean"]);
}

#[test]
fn a_command_is_only_an_agent_if_nothing_else_of_it_does_work() {
    let is_all = |command: &str| AgentCall::is_all_of(&shlex::split(command).unwrap());
    for command in [
        "claude -p hi",
        "env A=1 timeout 1h /bin/codex exec --json",
        "sh -c 'cd app && cat PROMPT | A=1 claude -p 2>&1 | tee log'",
    ] {
        assert!(is_all(command), "{command}");
    }
    for command in [
        "./loop.sh claude -p",
        "claude -p --input-format stream-json",
        "sh -c 'claude -p hi; make'",
        "sh -c 'claude -p hi\nmake'",
        "sh -c 'claude -p hi&&make'",
        "sh -c 'while true; do claude -p hi; done'",
    ] {
        assert!(!is_all(command), "{command}");
    }
}
