//! The background tasks that an agent's own harness reports in its log.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::job::Job;
use crate::agent::{HarnessTask, LogReader, Meter};
use crate::clock::Time;
use crate::home::runs::Run;
use crate::home::{Home, file};

/// Inside a tool's output the quotes would be escaped, so only the harness can write this.
const REPORT: &[u8] = br#""subtype":"background_tasks_changed""#;
const LONGEST_REPORT: u64 = 64 * 1024;
const WINDOW: u64 = 256 * 1024;
/// Keeps `status` quick over a huge log. An older report still reaches us through the hook.
const FURTHEST_BACK: u64 = 16 * 1024 * 1024;

/// The log that the card's agent wrote last, in the newest run.
pub fn session_log(home: &Home, card: &str, all_cards: &[&str]) -> Option<PathBuf> {
    let is_of = |name: &str, id: &str| name.strip_prefix(id).is_some_and(|it| it.starts_with('-'));
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let owners = all_cards.iter().filter(|id| is_of(&name, id));
        owners.max_by_key(|id| id.len()) == Some(&card)
    };
    let logs = file::list(&Run::folders(home).last()?.join("logs")).into_iter().filter(is_ours);
    logs.max_by_key(|path| path.metadata().and_then(|it| it.modified()).ok())
}

/// None if the log holds no report. Each report lists all the tasks, so only the last is read.
pub fn tasks_in(log: &Path, card: Option<&str>) -> Option<Vec<Job>> {
    let mut reader = LogReader::new(log.to_owned(), last_report(log)?);
    reader.advance(&mut Meter::default(), LONGEST_REPORT).ok()?;
    let job = |task: &HarnessTask| {
        Job::of_task(&task.id, &task.kind, &task.description, card)
            .started(task.started_at.map(Time::from))
    };
    Some(reader.background_tasks().iter().map(job).collect())
}

/// Where its line begins.
fn last_report(log: &Path) -> Option<u64> {
    let file = File::open(log).ok()?;
    let length = file.metadata().ok()?.len();
    let (mut end, mut window) = (length, Vec::new());
    while length - end < FURTHEST_BACK {
        let start = end.saturating_sub(WINDOW);
        window.resize((end - start) as usize, 0);
        file.read_exact_at(&mut window, start).ok()?;
        let found = memchr::memmem::find_iter(&window, REPORT).last();
        match found.map(|at| memchr::memrchr(b'\n', &window[..at])) {
            Some(Some(line_break)) => return Some(start + line_break as u64 + 1),
            _ if start == 0 => return found.map(|_| 0),
            // The windows overlap, so that a report on a border is whole in one of them.
            _ => end = start + LONGEST_REPORT,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPTURE: &str = include_str!("../../fixtures/captures/claude-bg-short.jsonl");

    fn commands_in(log: &str) -> Option<Vec<String>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, log).unwrap();
        Some(tasks_in(file.path(), None)?.into_iter().map(|job| job.command).collect())
    }

    #[test]
    fn the_last_report_counts() {
        let lines: Vec<_> = CAPTURE.split_inclusive('\n').collect();
        assert_eq!(commands_in(&lines[..2].concat()), None);
        assert_eq!(commands_in(&lines[..7].concat()).unwrap(), ["sleep 3; echo finished"]);
        assert_eq!(commands_in(CAPTURE), Some(Vec::new()));
    }

    #[test]
    fn a_report_is_found_wherever_a_window_cuts_it() {
        let report = CAPTURE.lines().nth(2).unwrap();
        for cut in (0..report.len()).step_by(9) {
            let rest = "x".repeat(WINDOW as usize - cut);
            let found = commands_in(&format!("before\n{report}\n{rest}"));
            assert_eq!(found.unwrap(), ["sleep 3; echo finished"], "{cut}");
        }
    }
}
