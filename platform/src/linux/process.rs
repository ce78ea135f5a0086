//! The process table, from /proc.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use nix::time::{ClockId, clock_gettime};
use procfs::FromRead;
use procfs::process::{Stat, Status};

use crate::mark::MarkValue;
use crate::process::{Lineage, ProcessInfo, ProcessState};
use crate::{Identity, Pid, as_macos};

/// Where macOS keeps the programs whose environment it hides.
const SYSTEM_FOLDERS: [&str; 5] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/libexec"];

/// A line of `sh` that runs no program, and sets `$tribe_start` as in the [`Identity`] of its parent.
pub const SHELL_READS_PARENTS_START: &str =
    "read -r _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ tribe_start _ 2>/dev/null </proc/$PPID/stat";

/// Lowest first.
pub fn pids() -> io::Result<Vec<Pid>> {
    let numbered = |entry: fs::DirEntry| Pid::new(entry.file_name().to_str()?.parse().ok()?);
    fs::read_dir("/proc")?.filter_map(|entry| entry.map(numbered).transpose()).collect()
}

pub fn entry(pid: Pid) -> Option<ProcessInfo> {
    // One open and one read, a third of the calls that `Process::stat` makes. A stop does this
    // several times for each of thousands of processes.
    let mut line = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
    let stat = Stat::from_read(&line[..length]).ok()?;
    let state = match stat.state {
        // The main thread alone shows as a zombie while other threads run on.
        'Z' | 'X' if stat.num_threads <= 1 => ProcessState::Zombie,
        'T' => ProcessState::Stopped,
        _ => ProcessState::Running,
    };
    let waited_for = (stat.cutime + stat.cstime).unsigned_abs();
    Some(ProcessInfo {
        id: Identity { pid, start: stat.starttime },
        parent: Pid::new(stat.ppid),
        group: Pid::new(stat.pgrp),
        session: Pid::new(stat.session),
        state,
        name: stat.comm,
        cpu: from_ticks(stat.utime + stat.stime + waited_for),
        children_cpu: from_ticks(waited_for),
        resident_bytes: stat.rss * procfs::page_size(),
    })
}

/// Those of its main thread, orphans that it has adopted included. None if the kernel does not tell.
pub fn children(pid: Pid) -> Option<Vec<Pid>> {
    let listed = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok()?;
    listed.split_ascii_whitespace().map(|word| Pid::new(word.parse().ok()?)).collect()
}

pub fn owner(pid: Pid) -> Option<u32> {
    // The name in it is cut at 15 bytes, which may be within a character.
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    Some(Status::from_read(String::from_utf8_lossy(&status).as_bytes()).ok()?.euid)
}

/// Whether it runs as our user with no privilege, and yet has forbidden that user to look into it.
pub fn guards_its_memory(pid: Pid) -> bool {
    let is_plain = || {
        let status = fs::read(format!("/proc/{pid}/status")).ok()?;
        let it = Status::from_read(String::from_utf8_lossy(&status).as_bytes()).ok()?;
        Some([it.ruid, it.euid, it.suid] == [crate::machine::user_id(); 3] && it.capprm == 0)
    };
    // The kernel then gives its files to root, as it does those of one that is exiting.
    let environ = fs::metadata(format!("/proc/{pid}/environ"));
    environ.is_ok_and(|it| std::os::unix::fs::MetadataExt::uid(&it) != crate::machine::user_id())
        && is_plain() == Some(true)
        && !arguments(pid).is_empty()
}

pub fn arguments(pid: Pid) -> Vec<OsString> {
    strings(pid, "cmdline")
}

pub fn environment(pid: Pid) -> Vec<OsString> {
    let is_system_program = || {
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        SYSTEM_FOLDERS.iter().any(|folder| program.starts_with(folder))
    };
    if as_macos::is_on() && is_system_program() {
        return Vec::new();
    }
    strings(pid, "environ")
}

/// Linux keeps no trace of an orphan's parent.
pub fn lineage(_: Pid) -> Option<Lineage> {
    None
}

pub fn open_file(pid: Pid, descriptor: i32) -> Option<MarkValue> {
    fs::metadata(format!("/proc/{pid}/fd/{descriptor}")).ok().as_ref().map(MarkValue::of_file)
}

pub fn working_directory(pid: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub fn is_piped(pid: Pid, descriptor: i32) -> bool {
    let target = fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).unwrap_or_default();
    ["pipe:", "socket:"].iter().any(|kind| target.to_string_lossy().starts_with(kind))
}

/// By today's wall clock, and up to one clock tick (10 ms) early.
pub fn started_at(id: Identity) -> SystemTime {
    let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default();
    SystemTime::now() - uptime.saturating_sub(from_ticks(id.start))
}

/// procfs's readers drop empty and non-UTF-8 arguments, which a resumed command must keep.
fn strings(pid: Pid, file: &str) -> Vec<OsString> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let unterminated = |text: &[u8]| text.strip_suffix(&[0]).unwrap_or(text).to_vec();
    bytes.split_inclusive(|&byte| byte == 0).map(unterminated).map(OsString::from_vec).collect()
}

fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}
