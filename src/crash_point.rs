//! Places where a test can make a process die. A release build has none.
//!
//! With `TRIBE_CRASH_AT=<role>:<n>:<file>`, processes of that role append each point that they pass
//! to the file, and the one that writes line `n` dies on the spot, running no destructor. A test
//! counts upwards until nothing dies, so it visits every point without listing them.

#[cfg(not(debug_assertions))]
pub use absent::{reach, set_role};
#[cfg(debug_assertions)]
pub use present::{reach, set_role};

#[cfg(not(debug_assertions))]
mod absent {
    pub fn set_role(_: &'static str) {}
    pub fn reach(_: impl std::fmt::Display) {}
}

#[cfg(debug_assertions)]
mod present {
    use std::io::Write;
    use std::sync::OnceLock;

    static ROLE: OnceLock<&str> = OnceLock::new();

    /// `watchdog`, `keeper`, `runner` or `client`. The first call wins.
    pub fn set_role(role: &'static str) {
        let _ = ROLE.set(role);
    }

    pub fn reach(point: impl std::fmt::Display) {
        if is_fatal(&point) == Some(true) {
            std::process::exit(137);
        }
    }

    fn is_fatal(point: &dyn std::fmt::Display) -> Option<bool> {
        let plan = std::env::var("TRIBE_CRASH_AT").ok()?;
        let (nth, path) = plan.strip_prefix(ROLE.get()?)?.strip_prefix(':')?.split_once(':')?;
        let mut passed = std::fs::File::options().append(true).create(true).open(path).ok()?;
        passed.lock().ok()?;
        passed.write_all(format!("{point}\n").as_bytes()).ok()?;
        Some(std::fs::read_to_string(path).ok()?.lines().count() == nth.parse::<usize>().ok()?)
    }
}
