//! Background jobs that end when the test says so.

use std::fs;

use serde_json::Value;

use super::invocation::quote;
use super::sandbox::Sandbox;
use super::waiting::wait_for_file;

impl Sandbox {
    /// Puts `job NAME [CODE]` on the `PATH`. It leaves `started-NAME`, and runs until it is ended.
    pub fn install_job(&self) {
        let started = format!(": >{}/\"started-$1\"", quote(self.path()));
        self.script("job", &format!("{started}; await \"end-$1\"; exit \"${{2-0}}\""));
    }

    pub fn end_job(&self, name: &str) {
        self.write(format!("end-{name}"), "");
    }

    /// Waits for a file that a turn leaves.
    #[track_caller]
    pub fn left(&self, file: &str) -> String {
        wait_for_file(self.join(file));
        fs::read_to_string(self.join(file)).unwrap()
    }

    /// Until no card is in a turn, and the runner only waits.
    #[track_caller]
    pub fn wait_until_idle(&self) {
        wait_for_file(self.home().join(".runner.idle"));
    }

    #[track_caller]
    pub fn listed(&self, command: &str) -> Vec<Value> {
        self.tribe(format!("{command} --json")).exits(0).json().as_array().unwrap().clone()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}
