mod captures;
mod causes;
mod costs;
mod five_agents;
mod following;
mod repeats;
mod wordings;

use std::io::Write;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tempfile::NamedTempFile;

use super::*;

/// A log that is being written and followed.
struct Log {
    file: NamedTempFile,
    reader: LogReader,
    meter: Meter,
}

impl Log {
    fn of(content: impl AsRef<[u8]>) -> Log {
        let file = NamedTempFile::new().unwrap();
        let mut log = Log {
            reader: LogReader::new(file.path().to_owned(), 0),
            file,
            meter: Meter::default(),
        };
        log.append(content);
        log
    }

    fn append(&mut self, content: impl AsRef<[u8]>) {
        self.file.write_all(content.as_ref()).unwrap();
        while self.reader.advance(&mut self.meter, 1 << 20).unwrap() {}
    }

    fn ending(&self) -> Ending {
        self.reader.ending(&reading("2026-12-25T17:05:00Z", "UTC"), false)
    }
}

fn capture(name: &str) -> String {
    std::fs::read_to_string(format!(
        "{}/fixtures/captures/{name}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn reading(now: &str, zone: &str) -> Reading {
    Reading { now: now.parse().unwrap(), zone: TimeZone::get(zone).unwrap(), limit_pattern: None }
}

fn quota_until(time: &str) -> Ending {
    Ending::Quota { resets_at: Some(time.parse::<Timestamp>().unwrap()) }
}

/// What `claude-429-oauth-rejected` means.
fn captured_limit() -> Ending {
    Ending::Quota { resets_at: Timestamp::from_second(1_798_221_872).ok() }
}

#[test]
fn a_bare_claude_is_told_which_flags_it_lacks() {
    let warning = |command: &str| launch_warning(&shlex::split(command).unwrap());
    assert!(
        warning("/bin/claude -p hi").unwrap().ends_with("`--output-format stream-json --verbose`")
    );
    assert!(
        warning("env A=1 claude --print --output-format=stream-json")
            .unwrap()
            .ends_with("`--verbose`")
    );
    assert_eq!(warning("claude -p --output-format stream-json --verbose"), None);
    assert_eq!(warning("mkdir -p claude"), None);
}
