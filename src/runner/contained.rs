//! Running a card's commands, each in a tree of its own, and removing what they leave.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use platform::{ExitWatch, ready};

use super::context::RunContext;
use crate::cards::error::CardError;
use crate::cards::outcome::End;
use crate::config::ceilings::Ceilings;
use crate::diagnostics::LogError;
use crate::home::breaches::Breach;
use crate::home::file;
use crate::ids::CardId;
use crate::outside::{self, RefWatch};
use crate::pause;
use crate::refusal::Refusal;
use crate::tree::ceilings::CeilingWatch;
use crate::tree::{self, CappedLog, Spec, Tree};
use crate::waits;

/// The first looks come quickly, so that a session's id is saved as soon as it is printed.
const FIRST_LOOK: Duration = Duration::from_millis(20);
const LONGEST_INTERVAL: Duration = Duration::from_secs(2);
const KEEPER_EXIT_TIMEOUT: Duration = Duration::from_millis(5);
/// A keeper that was stopped, or whose disk is full, never writes the exit status.
const EXIT_STATUS_TIMEOUT: Duration = Duration::from_secs(10);
/// A service manager signals the executor and the runner together, and ours may be seen second.
const OWN_SIGNAL_TIMEOUT: Duration = Duration::from_secs(1);
/// Only a stop that has died half way takes this long to reach the runner.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(10);

/// A value of None removes the variable.
pub type Environment = Vec<(OsString, Option<OsString>)>;

pub struct ContainedCommand<'a> {
    pub attempt: u32,
    pub command: Vec<String>,
    pub folder: &'a Path,
    pub stdin: Option<&'a Path>,
    pub log: &'a Path,
    pub environment: Environment,
}

pub struct Trees<'a> {
    context: &'a RunContext,
    card: &'a CardId,
    keepers: Vec<Child>,
    /// Those that have been written to since the last sweep.
    logs: Vec<CappedLog>,
    is_swept: bool,
}

impl<'a> Trees<'a> {
    pub fn new(context: &'a RunContext, card: &'a CardId) -> Self {
        Self { context, card, keepers: Vec::new(), logs: Vec::new(), is_swept: false }
    }

    pub fn start(&mut self, mut job: ContainedCommand) -> Result<RunningCommand<'a>, Refusal> {
        let RunContext { home, repo, options, .. } = self.context;
        let refs = RefWatch::begin(home, repo, self.card)?;
        job.environment.extend(refs.variables());
        let dir = waits::free_dir(home, self.card);
        let spec = Spec {
            terminal: None,
            ceilings: Ceilings::of(&options.limits),
            card_ceilings: Ceilings::default(),
            dir: dir.map_err(file::unwritable(&home.card_dir(self.card)))?,
            attempt: job.attempt,
            command: job.command,
            folder: job.folder.to_owned(),
            stdin: job.stdin.map(Path::to_owned),
            log: CappedLog::new(job.log.to_owned(), &options.limits),
            containment: options.containment,
            grace: options.limits.grace.0,
        };
        self.is_swept = false;
        let (tree, keeper) = tree::launch(&spec, &job.environment)?;
        self.keepers.push(keeper);
        self.logs.push(spec.log.clone());
        crate::crash_point::reach("launched");
        Ok(RunningCommand {
            context: self.context,
            tree,
            refs,
            log: spec.log,
            ceilings: spec.ceilings,
        })
    }

    /// The times that the card's commands have hit a ceiling, oldest first.
    pub fn breaches(&self) -> Vec<Breach> {
        Breach::of_card(&self.context.home, Some(self.card))
    }

    /// Stops all that the card's commands have started, under this runner or an earlier one.
    pub fn sweep(&mut self) -> Result<(), CardError> {
        if self.is_swept {
            return Ok(());
        }
        // A pause lists what it ends and ends it in order, and comes to us last.
        if self.context.is_halted() {
            ready::wait([self.context.halt_fd()], PAUSE_TIMEOUT);
        }
        let RunContext { home, repo, options, .. } = self.context;
        let trees = waits::trees(home, self.card);
        let survivors = pause::stop_minding_git(home, repo, trees, options.limits.grace.0);
        // What cannot be settled now stays on disk, for the next sweep or whoever reads the campaign.
        outside::settle(home, repo, Some(self.card))
            .or_log(format_args!("tell what {} changed outside its card", self.card));
        self.keepers.retain_mut(|keeper| matches!(keeper.try_wait(), Ok(None)));
        self.is_swept = survivors.is_empty();
        if self.is_swept {
            self.logs.drain(..).for_each(|log| log.trim());
            self.context.leave(self.card);
            return Ok(());
        }
        Err(CardError::Question(format!(
            "some of its processes outlived SIGKILL: {}\n\nAnswer once they have gone.",
            survivors.join("; ")
        )))
    }
}

pub struct RunningCommand<'a> {
    context: &'a RunContext,
    tree: Tree,
    refs: RefWatch<'a>,
    log: CappedLog,
    ceilings: Ceilings,
}

impl RunningCommand<'_> {
    /// Signals nobody. Now and then `look` gives up on the command, or says how long it has in all.
    pub fn follow(mut self, mut look: impl FnMut() -> ControlFlow<End, Duration>) -> End {
        let (begun, mut interval) = (Instant::now(), FIRST_LOOK);
        let exit = self.tree.root_process().and_then(|command| ExitWatch::new(command.pid));
        let mut stand_in = None;
        let end = loop {
            if let Some(end) = end_of(&mut self.tree) {
                break end;
            }
            if self.context.was_signalled() {
                break End::Halted;
            }
            self.refs.look();
            self.log.stand_in(&self.tree);
            let keepers_exit = self.tree.watch_keeper();
            let next_look = CeilingWatch::stand_in(&mut stand_in, &self.tree, self.ceilings);
            let deadline = match look() {
                ControlFlow::Continue(deadline) => deadline,
                ControlFlow::Break(end) => break end,
            };
            let Some(left) = deadline.checked_sub(begun.elapsed()) else { break End::Deadline };
            let exits = exit.iter().chain(&keepers_exit).map(AsFd::as_fd);
            let longest = if exit.is_some() { interval } else { FIRST_LOOK };
            ready::wait(exits.chain([self.context.halt_fd()]), left.min(longest).min(next_look));
            interval = (interval * 5 / 4).min(LONGEST_INTERVAL);
        };
        // With nobody left, the keeper is on its way out, and then nothing has to be searched for.
        if let (End::Exited(_) | End::Ceiling(_), Some(keeper)) = (end, self.tree.live_keeper()) {
            ExitWatch::wait_until_gone(keeper, KEEPER_EXIT_TIMEOUT);
        }
        if matches!(end, End::Exited(exit) if exit.is_by_sigterm()) {
            ready::wait([self.context.halt_fd()], OWN_SIGNAL_TIMEOUT);
        }
        if self.context.is_halted() { End::Halted } else { end }
    }
}

/// None while the command runs.
fn end_of(tree: &mut Tree) -> Option<End> {
    if tree.live_root_process().is_some() {
        return None;
    }
    let exit = tree.await_runner_exit(EXIT_STATUS_TIMEOUT).map_or(End::Unseen, End::Exited);
    Some(tree.ended_by_ceiling().map_or(exit, End::Ceiling))
}
