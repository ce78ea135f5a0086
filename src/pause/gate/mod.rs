//! The commit gate: git hooks that make the campaign's own git wait once the signal has landed, so
//! that the stop is exact however slow the watchdog is.
//!
//! The gate holds and never refuses: a refusal leaves a merge half done, and a looping executor
//! runs on.

mod config;
mod hold;
mod hook;
mod user_hook;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use config::VARIABLE;
pub(super) use hold::is_holding;
pub use hook::run;

use crate::home::Home;
use crate::home::file::{self, FileError};
use crate::refusal::{OrRefuse, Refusal};

pub const SUBCOMMAND: &str = "__gate";

/// Every hook that git looks for on the committing side. It clears our config before it receives a
/// push, and some of those hooks change what it does merely by existing.
const HOOKS: [&str; 21] = [
    "applypatch-msg",
    "commit-msg",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    "reference-transaction",
    "sendemail-validate",
];

const ARMING_PATIENCE: Duration = Duration::from_secs(30);

/// The runner's `GIT_CONFIG_PARAMETERS`.
pub fn gate_parameters(home: &Home, common_dir: &Path, inherited: Option<&OsStr>) -> OsString {
    config::with_gate(inherited, common_dir, &config_file(home))
}

/// From now on, each git that the campaign starts runs the gate.
pub(super) fn install(home: &Home) -> Result<(), Refusal> {
    let hooks = write_hooks(home)?;
    // Git would pass over the gate in silence, and over the user's hooks with it.
    if !platform::machine::may_execute(&hooks.join(HOOKS[0])) {
        return Err(Refusal::new(
            format!("git cannot run the commit gate from {}", home.path().display()),
            "use `tribe pause now`, or put the home on a file system not mounted noexec",
        ));
    }
    Ok(replace(&config_file(home), &config::pointing_at(&hooks), 0o600)?)
}

/// Returns their folder, which no git looks in until the gate is installed. They are not links to
/// one script, since a tool that installs a hook would then overwrite them all.
pub(super) fn write_hooks(home: &Home) -> Result<PathBuf, Refusal> {
    let folder = home.gate_dir().join("hooks");
    file::create_folder(&folder).map_err(file::unwritable(&folder))?;
    let program =
        std::env::current_exe().or_refuse("cannot find tribe's own program", "reinstall it")?;
    let [program, home] =
        [&program, home.path()].map(|path| config::quoted(path.as_os_str().as_bytes()));
    for name in HOOKS {
        let words = [
            b"#!/bin/sh\nexec",
            &*program,
            SUBCOMMAND.as_bytes(),
            &home,
            name.as_bytes(),
            b"\"$@\"\n",
        ];
        replace(&folder.join(name), &words.join(&b' '), 0o700)?;
    }
    Ok(folder)
}

/// The config is emptied and not removed: a git that finds it and then cannot open it dies. The
/// hooks stay, for the gits that have read it already.
pub(super) fn uninstall(home: &Home) -> Result<(), FileError> {
    if is_installed(home) { replace(&config_file(home), b"", 0o600) } else { Ok(()) }
}

pub(super) fn is_installed(home: &Home) -> bool {
    config_file(home).metadata().is_ok_and(|found| found.len() > 0)
}

/// Until the returned file is dropped, nobody else arms, and gates wait before they decide.
pub(super) fn exclude(home: &Home) -> Result<File, FileError> {
    file::create_folder(&home.gate_dir()).map_err(file::unwritable(&home.gate_dir()))?;
    file::lock(&arming_lock(home))
}

/// Otherwise a commit could pass between the saving of the tips and the writing of the request.
/// It needs only read access.
fn wait_out_arming(home: &Home) {
    let Ok(lock) = File::open(arming_lock(home)) else { return };
    let begun = Instant::now();
    while matches!(lock.try_lock_shared(), Err(fs::TryLockError::WouldBlock))
        && begun.elapsed() < ARMING_PATIENCE
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn config_file(home: &Home) -> PathBuf {
    home.gate_dir().join("config")
}

fn arming_lock(home: &Home) -> PathBuf {
    home.gate_dir().join("arming.lock")
}

/// Atomic but not synced: a launch writes these files again.
fn replace(path: &Path, content: &[u8], mode: u32) -> Result<(), FileError> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
        file.write_all(content)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        // Closed first, since a file that is open for writing cannot be run.
        Ok(file.into_temp_path().persist(path)?)
    };
    replace().map_err(file::unwritable(path))
}
