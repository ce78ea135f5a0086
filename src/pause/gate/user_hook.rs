//! Running the hook that git would have run, were the gate not in its place.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use platform::{Pid, process};

use super::config;

const LOOKUP_DEADLINE: Duration = Duration::from_secs(60);
const ENOEXEC: i32 = 8;

pub struct UserHook<'a> {
    /// None if the user has no such hook.
    path: Option<PathBuf>,
    arguments: &'a [OsString],
    parameters: Option<OsString>,
}

impl<'a> UserHook<'a> {
    /// Asks git, in the folder and the environment that it gave us less the gate's own entries, so
    /// that the user's `core.hooksPath` is honoured wherever it was set.
    pub fn find(name: &str, arguments: &'a [OsString], gate_config: &Path) -> io::Result<Self> {
        let parameters = env::var_os(config::VARIABLE);
        let parameters = parameters.and_then(|all| config::without_gate(&all, gate_config));
        let hook = Self { path: None, arguments, parameters };

        let mut lookup = hook.ungated("git");
        lookup.args(["rev-parse", "--git-path", "hooks"]);
        // `git worktree add` finds this hook where it stands, and then runs it in the new worktree.
        let callers_folder = Pid::parent().filter(|_| name == "post-checkout");
        let callers_folder = callers_folder.and_then(process::working_directory);
        let callers_folder =
            callers_folder.filter(|it| env::current_dir().is_ok_and(|here| here != *it));
        if let Some(folder) = &callers_folder {
            lookup.current_dir(folder);
        }
        let answer = platform::subprocess::run(&mut lookup, &[], LOOKUP_DEADLINE)?;
        let Some(folder) = answer.stdout.strip_suffix(b"\n").filter(|_| answer.status.success())
        else {
            return Err(io::Error::other(
                String::from_utf8_lossy(&answer.stderr).trim().to_owned(),
            ));
        };
        let path = callers_folder.unwrap_or_default().join(OsStr::from_bytes(folder)).join(name);
        // A wrapper that sets `core.hooksPath` to what it read earlier would have us run ourselves.
        let is_the_gate = gate_config.parent().is_some_and(|gate| path.starts_with(gate));
        let is_runnable = !is_the_gate && platform::machine::may_execute(&path);
        Ok(Self { path: is_runnable.then_some(path), ..hook })
    }

    /// Becomes the hook, which so inherits its input and gives its result directly.
    pub fn exec(&self) -> io::Result<u8> {
        self.start(|command| Err::<u8, _>(command.exec())).map(Option::unwrap_or_default)
    }

    /// Runs it to its end, which is the user's to decide, and returns its exit code.
    pub fn run(&self, input: &[u8]) -> io::Result<u8> {
        let Some(mut child) = self.start(|command| command.stdin(Stdio::piped()).spawn())? else {
            return Ok(0);
        };
        // A hook need not read its input.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        let status = child.wait()?;
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
    }

    /// Like git, gives a script with no `#!` line to the shell.
    fn start<T>(&self, start: impl Fn(&mut Command) -> io::Result<T>) -> io::Result<Option<T>> {
        let Some(path) = &self.path else { return Ok(None) };
        let started = match start(self.ungated(path).args(self.arguments)) {
            Err(error) if error.raw_os_error() == Some(ENOEXEC) => {
                start(self.ungated("/bin/sh").arg(path).args(self.arguments))
            }
            started => started,
        };
        let describe = |error| io::Error::other(format!("{}: {error}", path.display()));
        started.map(Some).map_err(describe)
    }

    fn ungated(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        match &self.parameters {
            Some(parameters) => command.env(config::VARIABLE, parameters),
            None => command.env_remove(config::VARIABLE),
        };
        command
    }
}
