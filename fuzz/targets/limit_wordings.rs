//! Whatever a message says, a reset lies between now and a week from now.
#![no_main]

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tribe_supervisor::fuzzed::{Ending, LogReader, Meter, Reading};

libfuzzer_sys::fuzz_target!(|message: &str| {
    let log = tempfile::NamedTempFile::new().unwrap();
    let now = Timestamp::constant(1_793_509_800, 0); // Fifty minutes before this zone's clocks go back.
    let reading = Reading {
        now,
        zone: TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap(),
        limit_pattern: None,
    };
    let failed_turn =
        serde_json::json!({"type": "turn.failed", "error": {"message": message}}).to_string();
    for output in [message, &failed_turn] {
        std::fs::write(&log, output).unwrap();
        let mut reader = LogReader::new(log.path().to_owned(), 0);
        reader.advance(&mut Meter::default(), u64::MAX).unwrap();
        if let Ending::Quota { resets_at: Some(reset) } = reader.ending(&reading, false) {
            assert!((now..=now + SignedDuration::from_hours(7 * 24)).contains(&reset));
        }
    }
});
