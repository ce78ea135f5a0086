//! Facts about the machine that we run on.

use std::io;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::os;

/// Where process ids mean something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub host: String,
    pub boot_id: String,
    pub pid_namespace: String,
}

impl Place {
    pub fn here() -> Self {
        let host = nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned();
        Self { host, boot_id: os::boot_id(), pid_namespace: os::pid_namespace() }
    }
}

/// A clock that all processes share, which stops while the machine sleeps and is never set.
pub fn time_awake() -> std::time::Duration {
    let now = nix::time::clock_gettime(nix::time::ClockId::from_raw(os::AWAKE_CLOCK));
    now.map(Into::into).unwrap_or_default()
}

pub fn user_id() -> u32 {
    nix::unistd::geteuid().as_raw()
}

/// False also on a file system that is mounted `noexec`.
pub fn may_execute(path: &Path) -> bool {
    nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DiskSpace {
    pub free_bytes: u64,
    pub total_bytes: u64,
}

pub fn disk_space(path: &Path) -> io::Result<DiskSpace> {
    let disk = nix::sys::statvfs::statvfs(path)?;
    // The counts are 32 bits wide on macOS.
    #[allow(clippy::useless_conversion)]
    let bytes = |blocks| disk.fragment_size().saturating_mul(u64::from(blocks));
    Ok(DiskSpace { free_bytes: bytes(disk.blocks_available()), total_bytes: bytes(disk.blocks()) })
}

/// A command that keeps the machine awake until its standard input closes.
pub fn keep_awake_command() -> Command {
    let mut command = Command::new(os::KEEP_AWAKE[0]);
    command.args(&os::KEEP_AWAKE[1..]).arg("cat");
    command
}

/// Whether this kernel can hand orphans to a process of our choice.
pub const HAS_SUBREAPER: bool = cfg!(target_os = "linux");

/// What this process belongs to that a logout could end. None means that the system would not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Login {
    None,
    /// A session of systemd's, which may be set to kill what is left in it.
    Session {
        kills: Option<bool>,
    },
    /// The user's own systemd, which stops at their last logout unless they linger.
    UserManager {
        lingers: Option<bool>,
    },
    Desktop,
}

pub fn login() -> Login {
    os::login()
}
