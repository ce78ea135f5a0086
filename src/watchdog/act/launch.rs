//! Starting the runner.

use std::process::Child;

use platform::machine;
use platform::reap::Exit;

use super::invocation;
use crate::agent;
use crate::clock::Time;
use crate::config::ceilings::Ceilings;
use crate::diagnostics::LogError;
use crate::home::events::{EventKind, LaunchDetail};
use crate::home::file;
use crate::home::launch::Launch;
use crate::home::meter_file::ActivityRecord;
use crate::home::skip_request::SkipRequest;
use crate::home::watchdog_state::LaunchCause;
use crate::refusal::Refusal;
use crate::tree::unstarted::EndedCommand;
use crate::tree::{self, Spec, TreeDir};
use crate::watchdog::run::Watchdog;
use crate::watchdog::{foreign, logs};

impl Watchdog<'_> {
    /// Returns the keeper, unless another program's runner was there first.
    pub(in crate::watchdog) fn launch(
        &mut self,
        cause: LaunchCause,
    ) -> Result<Option<Child>, Refusal> {
        self.retry_agents_at_launch(cause);
        file::remove(&SkipRequest::file(&self.home)).or_log("remove a spent request");
        if let Some(tree) = foreign::newcomer(&self.home) {
            self.tree = tree;
            self.attach();
            return Ok(None);
        }
        self.spawn(cause).map(Some).inspect_err(|_| {
            // A keeper that died half way may have started the command.
            if let Ok(tree) = tree::Tree::find(&TreeDir::of_campaign(&self.home)) {
                self.tree = tree;
            }
        })
    }

    /// The launch is on disk before it is made, so that a crash cannot lead to a second runner.
    fn spawn(&mut self, cause: LaunchCause) -> Result<Child, Refusal> {
        if self.launch.is_interactive() && self.terminal.is_none() {
            return Err(Refusal::new("the command needs a terminal", "resume in one"));
        }
        let attempt = self.status.memory.attempt.max(self.home.last_launch()) + 1;
        let uses_fallback = self.status.memory.standing.counters.fallback_used;
        let mut command = invocation::command(&self.home, &self.launch, cause, uses_fallback)?;
        let model = invocation::model(&self.launch.options, uses_fallback).map(str::to_owned);

        logs::turn_to_launch(&self.home, &self.launch, &mut self.meter_file, attempt);
        if let Some(dollars) = self.meter_file.dollars_left(&self.launch.options.limits) {
            agent::add_budget_flag(&mut command, dollars);
        }
        let is_first = matches!(cause, LaunchCause::Initial | LaunchCause::Resume);
        self.begin_life(is_first);
        self.linger = None;
        self.ceiling_watch = None;
        self.save_meter_file();
        let memory = &mut self.status.memory;
        (memory.attempt, memory.cause, memory.launched_at) = (attempt, cause, Some(Time::now()));
        // What was denied in one round is still shown during the next.
        memory.detail.take_if(|_| !matches!(cause, LaunchCause::Repeat | LaunchCause::Until));
        (self.status.run_id, self.status.runner_pid) = (None, None);
        self.status.runner_command = Some(command.clone());
        self.status.try_save()?;

        let folder = self.home.launch_logs_dir();
        file::create_folder(&folder).map_err(file::unwritable(&folder))?;
        // One that a killed runner left would excuse this one's silence.
        file::remove(&self.home.idle_marker())?;
        let options = &self.launch.options;
        // The built-in runner has none itself, and gives them to each command of a card.
        let (all, none) = (Ceilings::of(&options.limits), Ceilings::default());
        let (ceilings, card_ceilings) =
            if self.launch.is_built_in() { (none, all) } else { (all, none) };
        let spec = Spec {
            ceilings,
            card_ceilings,
            dir: TreeDir::of_campaign(&self.home),
            attempt,
            stdin: self.stdin_for(&command, cause),
            command,
            folder: self.launch.working_folder().to_owned(),
            log: logs::capped(&self.home, &self.launch, attempt),
            terminal: self.terminal.clone(),
            containment: options.containment,
            grace: options.limits.grace.0,
        };
        let (home, repo) = (&self.home, self.repo.as_ref());
        let mut environment =
            invocation::environment(home, &self.launch, repo, cause, model.as_deref());
        environment.push(("TRIBE_REPEATED".into(), self.loop_before(cause).map(Into::into)));
        environment.push(("TRIBE_CEILING".into(), self.word_on_breaches(cause).map(Into::into)));
        // A passphrase must be asked for where the keys arrive.
        let lent = self.terminal.as_ref().filter(|_| options.variable("GPG_TTY").is_some());
        environment.extend(lent.map(|it| ("GPG_TTY".into(), Some(it.path.clone().into()))));
        self.commit_watch.iter().for_each(|watch| watch.allow_holds(true));
        let (tree, keeper) = tree::launch(&spec, &environment)?;
        let runner_pid = tree.root_process().map(|runner| runner.pid);
        let (model, evidence) = (model.as_deref(), tree.evidence());
        self.status.runner_pid = runner_pid;
        self.tree = tree;

        let event = if is_first { EventKind::Launch } else { EventKind::Relaunch };
        let detail = LaunchDetail { cause, model, attempt, runner_pid, evidence };
        self.status.save_and_announce(&event(detail));
        self.status.ready();
        Ok(keeper)
    }

    /// Whether the owner's command ended so because its program could not be started.
    pub(in crate::watchdog) fn never_started(&self, exit: Option<Exit>) -> bool {
        let Some(((command, exit), launched_at)) =
            self.status.runner_command.as_ref().zip(exit).zip(self.status.memory.launched_at)
        else {
            return false;
        };
        let Launch { options, path, .. } = &self.launch;
        let given = options.env.iter().rfind(|(name, _)| name == "PATH").map(|it| &it.1);
        let ended = EndedCommand {
            program: command.first().map_or("", String::as_str),
            path: given.or(path.as_ref()).cloned(),
            folder: self.launch.working_folder(),
            exit,
            launched_at,
        };
        !self.launch.is_built_in() && ended.never_started(&self.home)
    }

    /// Neither the silence nor the commits from before this moment are the runner's.
    pub(in crate::watchdog) fn begin_life(&mut self, is_owners: bool) {
        self.meter_file.life =
            ActivityRecord { awake: machine::time_awake(), ..ActivityRecord::default() };
        self.note_earlier_work(is_owners);
    }
}
