//! The kernel's process table. A process that has gone, or is hidden from us, reads as absent.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

pub use crate::os::process::{
    SHELL_READS_PARENTS_START, children, entry, guards_its_memory, lineage, owner, pids,
    started_at, working_directory,
};
use crate::{Identity, Pid, os};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessState {
    Running,
    Stopped,
    /// Every thread has exited, and only the exit status remains.
    Zombie,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessInfo {
    pub id: Identity,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    pub session: Option<Pid>,
    pub state: ProcessState,
    /// The kernel's short name for the program.
    pub name: String,
    /// Its own time and, where the kernel tells, that of the children that it has waited for.
    pub cpu: Duration,
    /// The children's part of that.
    pub children_cpu: Duration,
    pub resident_bytes: u64,
}

impl ProcessInfo {
    pub fn is_alive(&self) -> bool {
        self.state != ProcessState::Zombie
    }

    /// By its name, which is no proof. `our_name` is the one that this process has.
    pub fn is_tribe(&self, our_name: Option<&str>) -> bool {
        self.name == "tribe" || our_name == Some(&self.name)
    }
}

/// The names that macOS gives a process and its parent. None is used twice in a boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub unique_id: u64,
    /// It changes at each `exec`.
    pub version: u32,
    /// It outlasts the parent, until this process next calls `exec`.
    pub parent_unique_id: u64,
    /// The parent's version at the fork, which outlasts both. Older kernels lack it.
    pub first_parent_version: Option<u32>,
}

pub fn table() -> io::Result<Vec<ProcessInfo>> {
    Ok(pids()?.into_iter().filter_map(entry).collect())
}

/// The entry of exactly this process, while it lives.
pub fn alive(id: Identity) -> Option<ProcessInfo> {
    entry(id.pid).filter(|entry| entry.id == id && entry.is_alive())
}

/// The process, its parent and so on. Reused ids can make a ring of them, so there is a limit.
pub fn and_ancestors(pid: Pid) -> impl Iterator<Item = Pid> {
    std::iter::successors(Some(pid), |&pid| entry(pid)?.parent).take(1024)
}

/// Far cheaper than [`entry`].
pub fn session(pid: Pid) -> Option<Pid> {
    Pid::new(raw_session(pid)?)
}

/// Whether it exists in a session that has no id here, as a kernel thread does.
pub fn is_sessionless(pid: Pid) -> bool {
    raw_session(pid) == Some(0)
}

fn raw_session(pid: Pid) -> Option<i32> {
    Some(nix::unistd::getsid(Some(nix::unistd::Pid::from_raw(pid.raw()))).ok()?.as_raw())
}

pub fn arguments(pid: Pid) -> Vec<String> {
    let raw = os::process::arguments(pid);
    raw.iter().map(|argument| argument.to_string_lossy().into_owned()).collect()
}

/// A variable of the environment with which the process started.
pub fn variable(pid: Pid, name: &str) -> Option<OsString> {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    os::process::environment(pid).iter().find_map(|pair| {
        let value = pair.as_bytes().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?;
        Some(OsString::from_vec(value.to_vec()))
    })
}

/// The environment with which the process started, without what is not text.
pub fn variables(pid: Pid) -> Vec<(String, String)> {
    let split = |pair: &OsString| {
        pair.to_str()?.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    os::process::environment(pid).iter().filter_map(split).collect()
}

/// Whether its standard input and output are both pipes or sockets.
pub fn is_piped_both_ways(pid: Pid) -> bool {
    [0, 1].into_iter().all(|descriptor| os::process::is_piped(pid, descriptor))
}

/// The arguments as one line, or the short name in brackets if there are none to read.
pub fn command_line(entry: &ProcessInfo) -> String {
    match arguments(entry.id.pid).join(" ") {
        line if line.trim().is_empty() => format!("[{}]", entry.name),
        line => line,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_child_is_described_and_then_gone() {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new("sh")
            .args(["-c", "echo; read line", "a name"])
            .current_dir(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        let pid = Pid::of_child(&child);

        let seen = entry(pid).unwrap();
        assert_eq!(seen.parent, Some(Pid::current()));
        assert!(pids().unwrap().contains(&pid));
        assert_eq!(Vec::from_iter(and_ancestors(pid).take(2)), [pid, Pid::current()]);
        assert_eq!(arguments(pid).last().unwrap(), "a name");
        assert_eq!(owner(pid), Some(crate::machine::user_id()));
        assert_eq!(working_directory(pid), folder.path().canonicalize().ok());
        assert!(started_at(seen.id).elapsed().unwrap_or_default() < Duration::from_secs(600));
        assert_eq!(alive(Identity { start: seen.id.start + 1, ..seen.id }), None);

        child.wait().unwrap();
        assert_eq!(alive(seen.id), None);
    }

    #[test]
    fn our_own_environment_can_be_read() {
        assert_eq!(variable(Pid::current(), "PATH"), std::env::var_os("PATH"));
        assert_eq!(variable(Pid::current(), "PAT"), None);
    }
}
