//! Gemini CLI, opencode, Copilot CLI, pi and Qwen Code, as they were captured.

use std::fs;

use jiff::SignedDuration;
use serde_json::json;
use tempfile::TempDir;

use super::causes::kind;
use super::*;

const AGENTS: [&str; 5] = ["gemini", "opencode", "copilot", "pi", "qwen"];

fn of(agent: &str, case: &str) -> String {
    capture(&format!("{agent}-{case}"))
}

/// The lines before the first that has this text.
fn before(capture: &str, text: &str) -> String {
    capture.split_inclusive('\n').take_while(|line| !line.contains(text)).collect()
}

/// A home in which an agent keeps the record of one session.
struct AgentHome(TempDir);

impl AgentHome {
    fn with(path: &str, record: &str) -> Self {
        let home = TempDir::new().unwrap();
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, record).unwrap();
        Self(home)
    }

    fn follow(&self, reader: &mut LogReader, meter: &mut Meter) {
        let variable = |name: &str| (name == "HOME").then(|| self.0.path().display().to_string());
        reader.follow_record(variable, meter).unwrap();
    }
}

#[test]
fn a_turn_gives_its_session_and_last_words_and_a_resume_keeps_the_session() {
    for agent in AGENTS {
        let mut log = Log::of(of(agent, "basic"));
        let session = log.reader.session_id().expect(agent).to_owned();
        let read = |log: &Log| (log.ending(), log.reader.turn_ended(), log.reader.ends_in_text());
        assert_eq!(read(&log), (Ending::Clean, true, false), "{agent}");
        assert_eq!(log.reader.last_message(), Some("done"), "{agent}");
        let resumed = of(agent, "basic-resumed");
        let begun = before(&resumed, r#""resumed""#);
        log.append(&begun);
        assert!(!log.reader.turn_ended(), "{agent}");
        log.append(&resumed[begun.len()..]);
        assert_eq!(read(&log), (Ending::Clean, true, false), "{agent}");
        assert_eq!(log.reader.last_message(), Some("resumed"), "{agent}");
        assert_eq!(log.reader.session_id(), Some(&*session), "{agent}");
    }
}

#[test]
fn every_failure_is_read_rightly_and_a_good_turn_clears_it() {
    let cases = [
        ("401", "refused", &AGENTS[..]),
        ("nologin", "refused", &AGENTS),
        ("credits", "refused", &["opencode", "copilot", "pi"]),
        ("429", "limit", &["gemini", "opencode", "copilot", "pi"]),
        ("overflow", "dead", &AGENTS),
        ("lost", "lost", &AGENTS),
        ("offline", "offline", &AGENTS),
        ("500", "overload", &["gemini", "copilot", "pi"]),
        ("recover", "clean", &["opencode", "pi"]),
        ("term", "clean", &["gemini"]),
    ];
    let mut wrong = Vec::new();
    for (case, expected, agents) in cases {
        for agent in agents {
            // pi exits 0 after any failed request.
            let has_failed = *agent != "pi" || ["nologin", "lost"].contains(&case);
            let failure = of(agent, case);
            let read = [kind(&failure, has_failed), kind(&(failure + &of(agent, "basic")), false)];
            wrong
                .extend((read != [expected, "clean"]).then(|| format!("{agent}-{case}: {read:?}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_limit_has_its_reset_time_if_the_agent_gives_one() {
    let ending = |agent| {
        let log = Log::of(of(agent, "429"));
        assert!(log.reader.limit_hits() > 0, "{agent}");
        log.reader.ending(&reading("2026-12-29T17:00:00Z", "UTC"), false)
    };
    assert_eq!(ending("gemini"), quota_until("2026-12-30T01:44:07Z"));
    assert_eq!(ending("copilot"), quota_until("2026-12-29T19:05:00Z"));
    assert_eq!(ending("opencode"), quota_until("2026-12-29T19:24:15Z"));
    assert_eq!(ending("pi"), Ending::Quota { resets_at: None });
}

#[test]
fn other_wordings_of_these_agents() {
    let read = |status: u16, message: &str| {
        let error =
            json!({"type": "session.error", "data": {"statusCode": status, "message": message}});
        Log::of(error.to_string()).ending()
    };
    let in_two_hours = quota_until("2026-12-25T19:05:00Z");
    let chatgpt = "You have hit your ChatGPT usage limit (plus plan). Try again in ~120 min.";
    assert_eq!(read(429, chatgpt), in_two_hours);
    assert_eq!(read(429, "You've hit your rate limit. Please try again in 2 hours."), in_two_hours);
    assert_eq!(read(429, "Rate limit reached. Please try again in 20s."), Ending::Overload);
    let full = json!({"type": "result", "status": "success", "stats": {"models": {}}});
    assert_eq!(kind(&full.to_string(), false), "dead");
    let lost =
        "Error resuming session: Invalid session identifier \"a\".\n  Searched for sessions.\n";
    assert_eq!(kind(lost, true), "lost");
    for text in ["Session not found in the cache", "No API key found for maps.\nBuilt it anyway"] {
        assert_eq!(kind(text, false), "clean", "{text}");
    }
}

#[test]
fn each_request_is_counted_once_across_a_resume() {
    let cases = [
        ("gemini", 0.01125, true),
        ("qwen", 0.0075, true),
        ("opencode", 0.0225, false),
        ("pi", 0.0225, false),
    ];
    for (agent, cost, is_estimate) in cases {
        let mut log = Log::of(of(agent, "basic"));
        assert_eq!(log.meter.totals().tokens, Some(3300), "{agent}");
        log.append(of(agent, "basic-resumed"));
        let Usage { tokens, cost_usd, cost_is_estimate, .. } = log.meter.totals();
        assert_eq!((tokens, cost_usd), (Some(5500), Some(cost)), "{agent}");
        assert_eq!(cost_is_estimate, is_estimate, "{agent}");
    }
}

#[test]
fn cached_tokens_are_counted_once() {
    for (agent, key) in [("gemini", "cached"), ("qwen", "cache_read_input_tokens")] {
        let cached = of(agent, "basic").replace(&format!("{key}\":0"), &format!("{key}\":900"));
        let [all, some] = [of(agent, "basic"), cached].map(|it| Log::of(it).meter.totals());
        assert!(some.tokens == Some(3300) && some.cost_usd < all.cost_usd, "{agent}");
    }
}

#[test]
fn geminis_record_counts_a_turn_before_its_result_and_nothing_twice() {
    let (turn, record) = (of("gemini", "basic"), of("gemini", "basic.record"));
    let begun = before(&turn, r#""type":"result""#);
    let mut log = Log::of(&begun);
    let session = log.reader.session_id().unwrap();
    let path = format!(".gemini/tmp/repo/chats/session-2026-12-29T17-17-{session:.8}.jsonl");
    let home = AgentHome::with(&path, &before(&record, "echo again"));
    home.follow(&mut log.reader, &mut log.meter);
    assert_eq!(log.meter.totals().tokens, Some(4400));
    log.append(&turn[begun.len()..]);
    assert_eq!(log.meter.totals().tokens, Some(4400));
    fs::write(home.0.path().join(path), record).unwrap();
    home.follow(&mut log.reader, &mut log.meter);
    log.append(of("gemini", "basic-resumed"));
    let usage = log.meter.totals();
    assert_eq!((usage.tokens, usage.cost_usd), (Some(5500), Some(0.01125)));
}

#[test]
fn copilots_record_is_found_by_its_result_or_by_the_name_of_the_log() {
    let mut log = Log::of(of("copilot", "basic"));
    let session = log.reader.session_id().unwrap().to_owned();
    let path = format!(".copilot/session-state/{session}/events.jsonl");
    let home = AgentHome::with(&path, &of("copilot", "basic.record"));
    home.follow(&mut log.reader, &mut log.meter);
    let usage = log.meter.totals();
    assert_eq!((usage.tokens, usage.cost_usd), (Some(5500), Some(0.02)));

    let named = home.0.path().join(format!("A-{session}.log"));
    fs::write(&named, before(&of("copilot", "basic"), "tool.execution_start")).unwrap();
    for mut meter in [Meter::default(), log.meter] {
        let mut reader = LogReader::new(named.clone(), 0);
        reader.advance(&mut meter, u64::MAX).unwrap();
        home.follow(&mut reader, &mut meter);
        assert_eq!(meter.totals(), usage);
    }
}

#[test]
fn a_limit_that_qwen_retries_in_silence_is_found_in_its_record() {
    let ending = |printed_at: &str| {
        let mut log = Log::of(of("qwen", "429"));
        let printed_at: Timestamp = printed_at.parse().unwrap();
        log.file.as_file().set_modified(printed_at.try_into().unwrap()).unwrap();
        let path = format!(".qwen/projects/-repo/chats/{}.jsonl", log.reader.session_id().unwrap());
        AgentHome::with(&path, &of("qwen", "429.record")).follow(&mut log.reader, &mut log.meter);
        log.reader.ending(&reading("2026-12-29T17:19:00Z", "UTC"), false)
    };
    assert_eq!(ending("2026-12-29T17:17:56Z"), quota_until("2026-12-29T19:24:00Z"));
    assert_eq!(ending("2026-12-29T17:18:59Z"), Ending::Clean, "it has gone on since");
}

#[test]
fn a_rate_limit_that_opencode_retries_is_a_usage_limit_after_five_minutes() {
    let line = of("opencode", "429-retry-after");
    let at: Timestamp = line["timestamp=".len()..].split(' ').next().unwrap().parse().unwrap();
    let after = |output: &str, minutes| {
        let now = at + SignedDuration::from_mins(minutes);
        Log::of(output).reader.ending(&reading(&now.to_string(), "UTC"), false)
    };
    let limit = Ending::Quota { resets_at: None };
    for line in [line.clone(), line.replace("would exceed your account's", "hit a")] {
        assert_eq!([after(&line, 4), after(&line, 5)], [Ending::Clean, limit.clone()]);
    }
    assert!(Log::of(&line).reader.session_id().is_some_and(|id| id.starts_with("ses_")));
    let answered = line.clone() + &before(&of("opencode", "basic"), "tool_use");
    let aside = [("small=false", "small=true"), ("mode=primary", "mode=subagent")];
    for output in aside.map(|(from, to)| line.replace(from, to)).into_iter().chain([answered]) {
        assert_eq!(after(&output, 60), Ending::Clean, "{output}");
    }
}

#[test]
fn so_is_one_that_pis_libraries_retry() {
    let mut log = Log::of(of("pi", "429-retry-after"));
    let written = Timestamp::try_from(log.file.path().metadata().unwrap().modified().unwrap());
    let after = |log: &Log, minutes| {
        let now = written.clone().unwrap() + SignedDuration::from_mins(minutes);
        log.reader.ending(&reading(&now.to_string(), "UTC"), false)
    };
    let limit = Ending::Quota { resets_at: None };
    assert_eq!([after(&log, 4), after(&log, 5)], [Ending::Clean, limit]);
    let answered =
        "[log_621ca5] post http://127.0.0.1/v1/messages succeeded with status 200 in 9ms\n";
    log.append(answered);
    assert_eq!((after(&log, 60), render(answered.as_bytes())), (Ending::Clean, Vec::new()));

    let command = "pi".parse::<Agent>().unwrap().command(|_| Vec::new());
    assert_eq!(command.join(" "), "env ANTHROPIC_LOG=info OPENAI_LOG=info pi -p --mode json");
    assert!(AgentCall::is_all_of(&command));
}

#[test]
fn geminis_last_words_are_put_together_from_their_pieces() {
    let piece =
        |text| json!({"type": "message", "timestamp": "", "role": "assistant", "content": text});
    let turn = before(&of("gemini", "basic"), "assistant");
    let output =
        format!("{}\n{turn}{}\nnoise\n{}\n", piece("Old."), piece("REVIEW:"), piece(" pass"));
    assert_eq!(Log::of(output).reader.last_message(), Some("REVIEW: pass"));
}

#[test]
fn lines_are_rendered_alike() {
    for agent in AGENTS {
        let capture = of(agent, "basic");
        let events = capture.lines().filter(|line| line.starts_with('{'));
        let lines: Vec<_> = events.flat_map(|line| render(line.as_bytes())).collect();
        let at = lines.iter().position(|line| line.starts_with("> ")).expect(agent);
        assert!(at <= 1 && lines[at].ends_with(": echo hello"), "{agent}: {lines:#?}");
        assert_eq!(lines[at + 1], "  hello", "{agent}");
        let [words, end] = lines.last_chunk().unwrap();
        assert!(words == "done" && end.starts_with("* finished"), "{agent}: {lines:#?}");
        assert!(!lines.iter().any(|line| line.contains('{')), "{agent}: {lines:#?}");
    }
    for line in [r#"{"type":"message","role":"a"}"#, r#"{"type":"login","sessionId":"a"}"#] {
        assert_eq!(render(line.as_bytes()), [line]);
    }
}

#[test]
fn a_call_that_is_repeated_with_the_same_result_is_noticed() {
    for agent in AGENTS {
        let capture = of(agent, "basic");
        let is_of_the_call = |line: &&str| line.contains("oops") && !line.contains("agent_end");
        let call: String = capture.split_inclusive('\n').filter(is_of_the_call).collect();
        let is_noticed = |vary: &dyn Fn(u32) -> String| {
            Log::of((0..30).map(vary).collect::<String>()).reader.repeated_calls().is_some()
        };
        let in_shell = |n: u32| {
            let call = call.replace("PGID: ", &format!("PGID: {n}"));
            call.replace("shellId: ", &format!("shellId: {n}"))
        };
        assert!(is_noticed(&in_shell), "{agent}");
        let with_news = |n| {
            let call = call.replace("echo oops", "echo it");
            call.replace("oops", &format!("oops {n}"))
        };
        assert!(!is_noticed(&with_news), "{agent}");
    }
    assert_eq!(open_call(&of("gemini", "term")).as_deref(), Some("sleep 25"));
}

#[test]
fn each_is_known_on_a_command_line_by_either_name_of_a_flag() {
    let words = |command: &str| shlex::split(command).unwrap();
    for command in [
        "gemini -o stream-json",
        "qwen --output-format=stream-json",
        "opencode run --format json",
        "copilot -p hi --output-format json",
        "pi -p --mode json",
    ] {
        assert!(AgentCall::is_all_of(&words(command)), "{command}");
        assert_eq!(launch_warning(&words(command)), None);
    }
    let warning = launch_warning(&words("gemini -p hi -o json")).unwrap();
    assert!(warning.ends_with("add `--output-format stream-json`"), "{warning}");
}
