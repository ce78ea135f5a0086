//! Whether any process of a tree is left, by a means that owes nothing to tribe.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use super::waiting::wait_until;

/// A FIFO that a fixture opens for writing and all its descendants inherit. The kernel reports the
/// end of the file only when the last of them has gone, however they were renamed or reparented.
pub struct Tether {
    path: PathBuf,
    reader: File,
}

impl Tether {
    pub fn create(path: PathBuf) -> Self {
        mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR).unwrap();
        let nonblocking = OFlag::O_NONBLOCK.bits();
        let reader = OpenOptions::new().read(true).custom_flags(nonblocking).open(&path).unwrap();
        Self { path, reader }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_held(&self) -> bool {
        match (&self.reader).read_to_end(&mut Vec::new()) {
            Ok(_) => false,
            Err(error) if error.kind() == ErrorKind::WouldBlock => true,
            Err(error) => panic!("cannot read the tether: {error}"),
        }
    }

    #[track_caller]
    pub fn wait_held(&self) {
        wait_until("a process to hold the tether", || self.is_held());
    }

    #[track_caller]
    pub fn wait_released(&self) {
        wait_until("the last holder of the tether to go", || !self.is_held());
    }

    /// Does not wait: a stop that has returned must have finished.
    #[track_caller]
    pub fn assert_released(&self) {
        assert!(!self.is_held(), "a process survived: it still holds the tether");
    }
}
