use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn a_missing_file_is_empty_and_an_offset_skips_an_old_run() {
    let mut meter = Meter::default();
    assert!(!LogReader::new("/no/such/log".into(), 0).advance(&mut meter, 10).unwrap());
    let old = Log::of(capture("claude-529"));
    let mut reader = LogReader::new(old.reader.path().to_owned(), old.reader.offset());
    reader.advance(&mut meter, u64::MAX).unwrap();
    assert_eq!(reader.ending(&reading("2026-12-25T17:05:00Z", "UTC"), false), Ending::Clean);
}

#[test]
fn a_last_line_needs_no_newline_and_counts_once_when_it_gets_one() {
    let mut log = Log::of("working\nYou've hit your limit · resets 6pm");
    assert_eq!((log.ending(), log.reader.limit_hits()), (quota_until("2026-12-25T18:00:00Z"), 1));
    log.append(" (Europe/Berlin)\nNEEDS_DIRECTION: which?");
    assert_eq!(log.reader.limit_hits(), 1);
    assert!(
        log.reader.last_message().unwrap().ends_with("(Europe/Berlin)\nNEEDS_DIRECTION: which?")
    );
    assert_eq!(Log::of(capture("claude-basic").trim_end()).meter.totals().cost_usd, Some(0.006));
}

#[test]
fn a_torn_line_hides_nothing_glued_to_it() {
    for length in [10, 200_000] {
        let torn = format!(r#"{{"type":"user","message":{{"content":"{}"#, "x".repeat(length));
        assert_eq!(Log::of(torn + &capture("claude-resume-unknown")).ending(), Ending::SessionLost);
    }
}

#[test]
fn a_huge_line_hides_neither_its_own_signal_nor_a_later_one() {
    let words = format!("{}\nNEEDS_DIRECTION: which?", "é\"\\ and more ".repeat(300_000));
    let mut log =
        Log::of(format!("{}\n", json!({"result": words, "type": "result", "total_cost_usd": 2.5})));
    assert!(log.reader.last_message().unwrap().ends_with("more \nNEEDS_DIRECTION: which?"));
    log.append(format!(
        "{}\n",
        json!({"type": "result", "total_cost_usd": 1, "result": "\\".repeat(100_001)})
    ));
    assert_eq!(log.meter.totals().cost_usd, Some(3.5));
    log.append([&vec![0xff; 3 << 20][..], b"\n"].concat());
    assert!(serde_json::to_vec(&log.reader).unwrap().len() < 32 * 1024);
    log.append(capture("claude-429-oauth-rejected"));
    assert_eq!(log.ending(), captured_limit());
}

#[test]
fn a_log_that_was_truncated_is_read_from_its_start() {
    let mut log = Log::of(capture("claude-basic"));
    std::fs::write(log.file.path(), capture("codex-500")).unwrap();
    log.append("");
    assert_eq!(log.ending(), Ending::Overload);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn neither_the_size_of_writes_nor_a_restart_changes_the_reading(step in 20..3000usize) {
        let content = [&capture("claude-bg-short"), "é plain\n", &capture("claude-429-oauth-rejected")].concat();
        let (whole, mut log) = (Log::of(&content), Log::of(""));
        for piece in content.as_bytes().chunks(step) {
            log.append(piece);
            let saved = serde_json::to_string(&(&log.reader, &log.meter)).unwrap();
            (log.reader, log.meter) = serde_json::from_str(&saved).unwrap();
        }
        prop_assert_eq!((log.ending(), log.reader.limit_hits()), (captured_limit(), 1));
        prop_assert_eq!(log.meter, whole.meter);
    }
}
