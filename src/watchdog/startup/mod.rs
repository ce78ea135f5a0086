//! A watchdog's first steps. Loading is crash recovery: the files say what was meant, and the
//! kernel says which of it is still true.

pub mod admit;
mod carryover;

use platform::Lock;

use super::act::{invocation, notices};
use super::run::{LoopState, Watchdog};
use super::runner_kind::RunnerKind;
use super::signals::Signals;
use super::standby::Standby;
use super::status_writer::{Reporter, StatusWriter};
use super::{Order, foreign};
use crate::clock::Time;
use crate::config::options::Options;
use crate::diagnostics::LogError;
use crate::git::Repo;
use crate::home::events::EventKind;
use crate::home::file::{self, FileError};
use crate::home::launch::Launch;
use crate::home::outcome::CampaignOutcome;
use crate::home::pause_record::{Pause, Request};
use crate::home::status::{Mode, RecoveryState, Status};
use crate::home::watchdog_state::{LaunchCause, Phase, WatchdogState};
use crate::home::{Home, RepoRecord};
use crate::pause::{self, program, restart};
use crate::refusal::Refusal;
use crate::tree::Tree;
use crate::tree::foreign::campaign_tree;
use admit::{Admission, LiveProcesses, StartFacts, StartReason, admit};
pub use carryover::was_finished;
use carryover::{meter_file, refuse_a_futile_resume};

pub enum Opened<'a> {
    Watching(Box<Watchdog<'a>>),
    Declined(Option<CampaignOutcome>),
}

/// Whether a stop was begun, or asked for, and nobody lived to see it through.
pub fn has_unfinished_stop(home: &Home) -> bool {
    match Status::saved_phase(home) {
        None | Some(Phase::Ended { .. }) => false,
        Some(Phase::Stopping { .. }) => true,
        Some(Phase::Due(_) | Phase::Running | Phase::Waiting(_) | Phase::Sweeping(_)) => {
            Request::read(home).is_ok_and(|request| request.is_some_and(|it| !it.is_waiting()))
        }
    }
}

pub fn open<'a>(
    order: &Order,
    lock: &'a Lock,
    signals: &'a mut Signals,
    reporter: &'a mut dyn Reporter,
) -> Result<Opened<'a>, Refusal> {
    let Order { home, start_reason, .. } = order;
    let only_stops = matches!(start_reason, StartReason::Stop | StartReason::Guard);
    let mut tree = campaign_tree(home)?;
    let status = Status::read(home).or_else(|error| only_stops.then_some(None).ok_or(error))?;
    let mut live_processes = foreign::live_processes(&tree);
    if !only_stops {
        foreign::refuse_another_watchdog(home, &tree)?;
    }
    let standing = standing(status.as_ref(), &tree, live_processes);
    if live_processes == LiveProcesses::Nobody && standing.is_none_or(|it| has_ended(it.phase)) {
        drop_spent_request(home, status.as_ref());
    }
    if let StartReason::Attach(process) = *start_reason {
        tree = foreign::take(order, process, live_processes)?;
        live_processes = LiveProcesses::Foreign;
    }

    let given = order.launch.clone().or_else(|| foreign::launch(home, &tree));
    let saved = Launch::read(home).or_log("read the saved launch").flatten();
    let known = given.as_ref().or(saved.as_ref());
    let has_cards_left = known.is_some_and(|it| RunnerKind::of(it).has_cards_left(home, it));
    let found = StartFacts {
        standing,
        live_processes,
        has_cards_left,
        has_launch: Launch::file(home).exists(),
    };
    let admission = admit(*start_reason, found, Time::now());
    let (Admission::Begin(admitted) | Admission::Resume(admitted) | Admission::TakeOver(admitted)) =
        admission
    else {
        return Ok(Opened::Declined(standing.and_then(|it| outcome(it.phase))));
    };
    if !only_stops {
        home.refuse_under_takeover()?;
    }
    let is_new = matches!(admission, Admission::Begin(_));
    let starts_afresh = is_new && was_finished(home, status.as_ref());
    let succession = saved.as_ref().zip(order.launch.as_ref());
    let changes = succession.map(|(saved, given)| saved.changes_to(given)).unwrap_or_default();
    let adopts_another_command = !is_new
        && succession.is_some_and(|(saved, given)| given.command != saved.command)
        && tree.live_root_process().is_some();
    let launch = (given.clone().or(saved))
        .unwrap_or_else(|| Launch::new(order.folder.clone(), Some(Vec::new()), Options::default()));
    // Read now, so that a later change to their file does not cost a relaunch its secrets.
    launch.options.runner.secret_carriers();
    let repo = Repo::discover(&launch.repo).or_log("find the repository").flatten();
    let stretch = status.as_ref().and_then(restart::before_the_restart);
    if let (Some(repo), Some(stretch), LiveProcesses::Nobody) = (&repo, stretch, live_processes) {
        let mending = restart::mend(home, repo, launch.is_built_in(), &stretch);
        for note in &mending.notes {
            tracing::info!("{note}");
            reporter.note(note);
        }
        for failure in &mending.failures {
            tracing::warn!("{failure}");
            reporter.warn(failure);
        }
    }
    let meter_file =
        meter_file(home, &launch, admission, live_processes, starts_afresh, only_stops)?;
    if matches!(start_reason, StartReason::Resume { .. }) {
        refuse_a_futile_resume(home, &launch, repo.as_ref(), &meter_file)?;
    }

    if *start_reason != StartReason::Stop {
        match program::pin(home) {
            Ok(copy) => platform::spawn::prefer_copy(copy),
            Err(error) => reporter.warn(&format!(
                "cannot copy tribe into the home, so do not upgrade it meanwhile: {error}"
            )),
        }
    }
    let prepare = || {
        given.iter().try_for_each(|launch| save_launch(home, launch, repo.as_ref()))?;
        order.request.iter().try_for_each(|request| request.replace(home))?;
        let record = status.as_ref().and_then(|status| status.pause.as_ref()?.record());
        record.iter().try_for_each(|record| record.archive(home))?;
        foreign::note_start(home, &tree)?;
        if only_stops {
            return Ok(());
        }
        Request::read(home)?;
        let Some(repo) = repo.as_ref().filter(|_| live_processes == LiveProcesses::Nobody) else {
            return Ok(());
        };
        RunnerKind::of(&launch).prepare(home, repo, starts_afresh)?;
        pause::prepare_launch(home, repo, is_new, matches!(admission, Admission::Resume(_)))
    };
    match prepare() {
        Err(refusal) if only_stops => reporter.warn(&refusal.cause),
        prepared => prepared?,
    }

    let once = *start_reason == StartReason::Supervise { once: true };
    let mode = if once { Mode::Once } else { Mode::Follow };
    let sees_every_commit = repo.is_some() && live_processes != LiveProcesses::Foreign;
    let memory = memory(home, status.as_ref(), admission, admitted, &tree, sees_every_commit);
    let mut status_writer = StatusWriter::new(home, mode, memory, reporter);
    status_writer.runner_command = launch.command.clone();
    if let (Admission::TakeOver(_), Some(status)) = (admission, status) {
        status_writer.pause =
            status.pause.filter(|it| it.record().is_some() == has_ended(admitted.phase));
        (status_writer.run_id, status_writer.stall) = (status.run_id, status.stall);
        status_writer.runner_command = status.runner_command;
        status_writer.runner_pid = tree.live_root_process().map(|runner| runner.id.pid);
    }
    let poll_seconds = launch.options.limits.poll.0.as_secs_f64();
    let listed = (!changes.is_empty()).then_some(&*changes);
    status_writer.announce(&EventKind::Start { mode, home, poll_seconds, changes: listed });
    if let Admission::Resume(_) = admission {
        let after = standing.and_then(|it| outcome(it.phase));
        status_writer.announce(&EventKind::Resume { after });
    }
    changes.iter().for_each(|change| status_writer.note(format_args!("changed {change}")));
    order.warnings.iter().for_each(|warning| status_writer.warn_and_post(warning.clone()));
    if let Some(payer) = order.launch.as_ref().and_then(|launch| launch.payer.as_ref()) {
        status_writer.note(format_args!("paid by {payer}"));
    }
    if order.launch.is_some() {
        let skips_waits = *start_reason == StartReason::Resume { skip_wait: true };
        let limits = &launch.options.limits;
        let start = limits.start().filter(|&at| !skips_waits && admitted.met_start != Some(at));
        let times = [("--start-at", start), ("--stop-at", limits.stop())];
        for line in times.into_iter().filter_map(|(flag, at)| Some(notices::time_set(flag, at?))) {
            status_writer.note(line);
        }
    }
    if adopts_another_command {
        status_writer.warn(notices::ANOTHER_COMMAND);
    }
    if !only_stops && !matches!(start_reason, StartReason::Attach(_)) {
        let is_resume = matches!(admission, Admission::Resume(_))
            && admitted.put_off != Some(LaunchCause::Initial);
        for warning in invocation::warnings(home, &launch, is_resume) {
            status_writer.warn(warning);
        }
    }

    let mut watchdog = Watchdog {
        home: home.clone(),
        start_reason: *start_reason,
        launch,
        terminal: order.terminal.clone(),
        lock,
        repo,
        tree,
        meter_file,
        status: status_writer,
        signals,
        commit_watch: None,
        disk_watch: Default::default(),
        linger: None,
        ceiling_watch: None,
        peak_memory: Default::default(),
        standby: Standby::new(order.takeovers),
        state: LoopState::new(),
    };
    watchdog.take_up(standing.map(|standing| standing.phase));
    Ok(Opened::Watching(Box::new(watchdog)))
}

fn standing(status: Option<&Status>, tree: &Tree, live: LiveProcesses) -> Option<WatchdogState> {
    let saved = status.and_then(|status| match &status.memory {
        Some(memory) => Some(memory.standing),
        None => foreign::standing(status),
    });
    // The file was lost, or set aside as damaged, while the runner worked on.
    let is_running = live == LiveProcesses::Ours && tree.live_root_process().is_some();
    saved.or(is_running.then(|| WatchdogState::fresh(Phase::Running)))
}

fn outcome(phase: Phase) -> Option<CampaignOutcome> {
    if let Phase::Ended { outcome, .. } = phase { Some(outcome) } else { None }
}

fn has_ended(phase: Phase) -> bool {
    outcome(phase).is_some()
}

/// A crash can come between a pause's record and the removal of its request.
fn drop_spent_request(home: &Home, status: Option<&Status>) {
    let recorded = status.and_then(|status| status.pause.as_ref()).and_then(Pause::record);
    let is_spent = |request: Request| {
        !request.is_waiting() || recorded.is_some_and(|record| record.request == request)
    };
    if Request::read(home).or_log("read the pause request").flatten().is_some_and(is_spent) {
        pause::disarm(home).or_log("remove a spent pause request");
    }
}

fn save_launch(home: &Home, launch: &Launch, repo: Option<&Repo>) -> Result<(), FileError> {
    let mut launch = launch.clone();
    match Launch::read(home) {
        Ok(Some(saved)) if saved == launch => return Ok(()),
        Ok(Some(saved)) => launch.unknown = saved.unknown,
        Err(FileError::Damaged { path, .. }) => drop(file::set_aside(&path)?),
        Ok(None) | Err(_) => {}
    }
    if matches!(home.repo_record(), Ok(None)) {
        let identity = repo.map_or(launch.repo.as_path(), Repo::common_dir).to_owned();
        home.record_repo(&RepoRecord { folder: launch.repo.clone(), identity })?;
    }
    launch.write(home)
}

fn memory(
    home: &Home,
    status: Option<&Status>,
    admission: Admission,
    standing: WatchdogState,
    tree: &Tree,
    sees_every_commit: bool,
) -> RecoveryState {
    let earlier = status.and_then(|status| status.memory.clone());
    let attempt = earlier.as_ref().map(|memory| memory.attempt).or(tree.attempt());
    let fresh = RecoveryState {
        standing,
        attempt: attempt.unwrap_or_else(|| home.last_launch()),
        cause: LaunchCause::Initial,
        launched_at: None,
        timeline: Vec::new(),
        committed: sees_every_commit.then_some(false),
        detail: None,
        lapsed: None,
    };
    match (admission, earlier) {
        (Admission::Resume(_), Some(earlier)) => {
            RecoveryState { standing, detail: None, lapsed: None, ..earlier }
        }
        (Admission::TakeOver(_), Some(earlier)) => RecoveryState { standing, ..earlier },
        _ => fresh,
    }
}
