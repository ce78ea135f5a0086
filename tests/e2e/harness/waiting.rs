//! Waiting on a condition, with a deadline.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can afford to allow for a very busy machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `probe` yields, or returns `None` after `limit`.
pub fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || started.elapsed() > limit {
            return found;
        }
        let gap = started.elapsed() / 10;
        thread::sleep(gap.clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(PATIENCE, probe) {
        Some(found) => found,
        None => panic!("timed out waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn wait_for_file(path: impl AsRef<Path>) {
    let path = path.as_ref();
    wait_until(&path.display().to_string(), || path.exists());
}

/// Waits until the file has at least `count` whole lines, and returns all that it has.
#[track_caller]
pub fn wait_for_lines(path: impl AsRef<Path>, count: usize) -> Vec<String> {
    let path = path.as_ref();
    let what = format!("{count} lines in {}", path.display());
    wait_for(&what, || Some(read_lines(path)).filter(|lines| lines.len() >= count))
}

/// The whole lines of a file that may be missing, or still being written.
pub fn read_lines(path: impl AsRef<Path>) -> Vec<String> {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default())
        .split_inclusive('\n')
        .filter_map(|line| line.strip_suffix('\n').map(str::to_owned))
        .collect()
}
