//! The cgroup that holds all that one test starts, and so every cgroup that tribe makes for it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::sync::LazyLock;

use super::waiting::{PATIENCE, poll};

/// Moves the shell into the cgroup whose `cgroup.procs` is `$0`, then becomes the command.
const JOIN: &str = r#"echo $$ >"$0" && exec "$@""#;

pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Probes with a real move, since `mkdir` can succeed where joining fails.
    pub fn writable() -> bool {
        static WRITABLE: LazyLock<bool> = LazyLock::new(|| {
            Cgroup::create(&format!("tribe-test-probe-{}", process::id())).is_some_and(|probe| {
                let [shell, words @ ..] = probe.joining_words();
                let joined = Command::new(shell).args(words).arg("true").output().unwrap();
                joined.status.success() && probe.0.join("cgroup.kill").exists()
            })
        });
        *WRITABLE
    }

    /// Makes a cgroup beneath the one that the tests run in.
    pub fn create(name: &str) -> Option<Self> {
        let mounts = fs::read_to_string("/proc/self/mountinfo").ok()?;
        let mount = mounts.lines().find(|line| line.contains(" - cgroup2 "))?.split(' ').nth(4)?;
        let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
        let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
        let path = Path::new(mount).join(own).join(name);
        fs::create_dir(&path).ok()?;
        Some(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Put before a command, these words run it in this cgroup, under the same pid.
    pub fn joining_words(&self) -> [String; 4] {
        let procs = self.0.join("cgroup.procs");
        ["/bin/sh", "-c", JOIN, procs.to_str().unwrap()].map(str::to_owned)
    }

    pub fn populated(&self) -> bool {
        fs::read_to_string(self.0.join("cgroup.events")).unwrap().contains("populated 1")
    }

    /// Every cgroup beneath this one, each before its parent.
    pub fn descendants(&self) -> Vec<PathBuf> {
        fn below(folder: &Path) -> Vec<PathBuf> {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let folders = entries.map(|entry| entry.path()).filter(|path| path.is_dir());
            folders.flat_map(|path| [below(&path), vec![path]].concat()).collect()
        }
        below(&self.0)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let removed = poll(PATIENCE, || {
            _ = fs::write(self.0.join("cgroup.kill"), "1");
            for cgroup in self.descendants() {
                _ = fs::remove_dir(cgroup);
            }
            fs::remove_dir(&self.0).ok()
        });
        if removed.is_none() {
            eprintln!("could not remove {}", self.0.display());
        }
    }
}
