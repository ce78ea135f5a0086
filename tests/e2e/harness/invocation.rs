//! Running a command with a deadline, and checking what it did.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{fmt, mem};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::waiting::{PATIENCE, poll, wait_until};

/// Arguments: one string, split as a shell would but with nothing expanded, or a list, taken as it is.
pub trait Words {
    fn words(self) -> Vec<String>;
}

impl Words for &str {
    fn words(self) -> Vec<String> {
        shlex::split(self).unwrap_or_else(|| panic!("unbalanced quotes in {self:?}"))
    }
}

impl Words for String {
    fn words(self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<S: AsRef<OsStr>> Words for &[S] {
    fn words(self) -> Vec<String> {
        self.iter().map(|word| word.as_ref().to_str().unwrap().to_owned()).collect()
    }
}

impl<S: AsRef<OsStr>, const N: usize> Words for [S; N] {
    fn words(self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<S: AsRef<OsStr>> Words for Vec<S> {
    fn words(self) -> Vec<String> {
        self.as_slice().words()
    }
}

/// One word, for a script or for a string of [`Words`].
pub fn quote(word: impl AsRef<OsStr>) -> String {
    shlex::try_quote(word.as_ref().to_str().unwrap()).unwrap().into_owned()
}

/// Signals one process that the test started, directly or through tribe.
#[track_caller]
pub fn signal(pid: i32, signal: Signal) {
    assert!(pid > 1, "{pid} does not name one process of ours");
    kill(Pid::from_raw(pid), signal).unwrap();
}

#[must_use = "an invocation does nothing until it is run or spawned"]
pub struct Invocation {
    command: Command,
    shown: String,
}

impl Invocation {
    pub(super) fn new(mut command: Command, shown: String) -> Self {
        command.stdin(Stdio::null()).process_group(0);
        Self { command, shown }
    }

    pub fn env(mut self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(key, value);
        self
    }

    pub fn without_env(mut self, key: &str) -> Self {
        self.command.env_remove(key);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        file.rewind().unwrap();
        self.command.stdin(file);
        self
    }

    /// For a test that needs its own pipes or a terminal.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Output goes to files: a pipe would keep us waiting for whatever the command leaves running.
    pub fn spawn(mut self) -> Background {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let appending = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let child = self.command.stdout(appending(&stdout)).stderr(appending(&stderr)).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot run {}: {error}", self.shown));
        Background { child, shown: self.shown, stdout, stderr }
    }

    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().finish()
    }
}

/// A command that is still running. Dropping it kills that one process.
#[must_use = "dropping this kills the command"]
pub struct Background {
    child: Child,
    shown: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Background {
    pub fn pid(&self) -> i32 {
        self.child.id().try_into().unwrap()
    }

    #[track_caller]
    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Its stdout so far, then its stderr.
    pub fn output(&self) -> String {
        text_of(&self.stdout) + &text_of(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        wait_until(&format!("`{}` to say {text:?}", self.shown), || self.output().contains(text));
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        let Some(status) = poll(PATIENCE, || self.child.try_wait().unwrap()) else {
            panic!("`{}` did not end. Its output:\n{}", self.shown, self.output());
        };
        Outcome {
            shown: mem::take(&mut self.shown),
            code: status.code(),
            stdout: text_of(&self.stdout),
            stderr: text_of(&self.stderr),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

pub struct Outcome {
    shown: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit {code}, but {self}");
        self
    }

    /// Whether the text is on stdout or stderr.
    pub fn mentions(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.mentions(text), "expected {text:?}, but {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.mentions(text), "did not expect {text:?}, but {self}");
        self
    }

    /// Exit 1, with this cause on stderr and another line for the next step.
    #[track_caller]
    pub fn refuses(self, cause: &str) -> Self {
        let explained = self.stderr.contains(cause) && self.stderr.trim().lines().count() > 1;
        assert!(explained, "expected the cause {cause:?} and a next step, but {self}");
        self.exits(1)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("expected JSON ({error}), but {self}"),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { shown, code, stdout, stderr } = self;
        write!(f, "`{shown}` ended with {code:?}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
