//! Any bytes read the same in steps as at once, and render as text that a terminal will not obey.
#![no_main]

use jiff::{Timestamp, tz::TimeZone};
use tribe_supervisor::fuzzed::{LogReader, Meter, Reading, render};

libfuzzer_sys::fuzz_target!(|output: &[u8]| {
    let log = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&log, output).unwrap();
    let reading = Reading {
        now: Timestamp::constant(1_798_218_000, 0),
        zone: TimeZone::UTC,
        limit_pattern: None,
    };
    let read = |step| {
        let (mut reader, mut meter) = (LogReader::new(log.path().to_owned(), 0), Meter::default());
        while reader.advance(&mut meter, step).unwrap() {}
        let reader: LogReader =
            serde_json::from_str(&serde_json::to_string(&reader).unwrap()).unwrap();
        (
            reader.ending(&reading, false),
            reader.limit_hits(),
            reader.last_message().map(str::to_owned),
            meter,
        )
    };
    assert_eq!(read(u64::MAX), read(97));
    for line in output.split(|byte| *byte == b'\n').flat_map(render) {
        assert!(!line.contains(|c: char| c.is_control() && c != '\t'));
    }
});
