//! The watchdog's loop: each phase has its work, and the decision table names the next phase.

use std::process::Child;
use std::time::{Duration, Instant};

use platform::reap::{self, Reaped};
use platform::{ExitWatch, Lock, Pid};

use super::act::{notices, notify};
use super::awake::KeepAwake;
use super::commit_watch::CommitWatch;
use super::decide::exit::ExitMeaning;
use super::decide::order::{DetailedInput, outcome_so_far};
use super::decide::{Policy, WatchdogAction, WatchdogInput, decide};
use super::disk_watch::DiskWatch;
use super::reserve::{DiskReserve, Reserve};
use super::runner_kind::RunnerKind;
use super::signals::Signals;
use super::standby::Standby;
use super::startup::admit::StartReason;
use super::status_writer::StatusWriter;
use super::{foreign, logs};
use crate::clock::Time;
use crate::config::ceilings::Ceilings;
use crate::diagnostics::LogError;
use crate::git::Repo;
use crate::home::events::EventKind;
use crate::home::launch::Launch;
use crate::home::meter_file::MeterFile;
use crate::home::outbox::{AGENT_OUT, Notice, Undelivered};
use crate::home::outcome::{CampaignOutcome, NeedsHumanReason, PauseReason};
use crate::home::pause_record::Pause;
use crate::home::secrets::Secrets;
use crate::home::skip_request::SkipRequest;
use crate::home::watchdog_state::{LaunchCause, Phase};
use crate::home::{Home, file};
use crate::pause::program;
use crate::refusal::Refusal;
use crate::tree::ceilings::{CeilingWatch, PeakMemory, kernel};
use crate::tree::{LentTerminal, Tree};
use crate::waits::{JobsAndWaits, LingerWatch};

/// A survey reads the whole process table, which is too much for each look.
const SURVEYS_PER_STALE_WAIT: u32 = 10;

const METER_CHECKPOINT_GAP: Duration = Duration::from_secs(60);
const NO_DESCRIPTORS_RETRY: Duration = Duration::from_millis(100);

pub struct Watchdog<'a> {
    // These never change.
    pub(super) home: Home,
    pub(super) start_reason: StartReason,
    pub(super) launch: Launch,
    pub(super) terminal: Option<LentTerminal>,
    pub(super) lock: &'a Lock,
    /// Set by `observe`.
    pub(super) repo: Option<Repo>,
    pub(super) disk_watch: DiskWatch,
    /// Replaced by `act::launch`, and kept up to date by `foreign::follow`.
    pub(super) tree: Tree,
    /// Set by `act::request`.
    pub(super) commit_watch: Option<CommitWatch>,
    /// Set by `observe`, and dropped at each launch.
    pub(super) linger: Option<LingerWatch>,
    /// Set by `sleep` once the keeper has died, and dropped at each launch.
    pub(super) ceiling_watch: Option<CeilingWatch>,
    /// Of all that this watchdog has seen.
    pub(super) peak_memory: PeakMemory,
    pub(super) standby: Standby,
    pub(super) signals: &'a mut Signals,
    // The two files that outlive this watchdog. Only `advance` changes the phase.
    pub(super) meter_file: MeterFile,
    pub(super) status: StatusWriter<'a>,
    pub(super) state: LoopState,
}

/// What only this file reads and changes.
pub(super) struct LoopState {
    reserve: Reserve,
    /// Keepers and notifiers, until they are reaped.
    children: Vec<Child>,
    /// Of the latest launch by this process.
    launched: Option<LaunchCause>,
    /// Why the first launch failed, for whoever is waiting to hear that it began.
    refusal: Option<Refusal>,
    surveyed_at: Instant,
    /// The launch that the meter's last checkpoint was about, and when it was written.
    meter_checkpoint: Option<(u32, Instant)>,
    /// The wait that this watchdog found is for agents that are no longer the only ones.
    is_wait_needless: bool,
}

impl LoopState {
    pub fn new() -> Self {
        let (reserve, surveyed_at) = (Reserve::take(), Instant::now());
        Self {
            reserve,
            children: Vec::new(),
            launched: None,
            refusal: None,
            surveyed_at,
            meter_checkpoint: None,
            is_wait_needless: false,
        }
    }
}

impl Watchdog<'_> {
    /// Makes known the phase in which this watchdog begins.
    pub fn take_up(&mut self, found: Option<Phase>) {
        self.meter_file.notified_bytes.get_or_insert_with(|| notify::outbox_bytes(&self.home));
        if let StartReason::Resume { .. } | StartReason::Supervise { once: false } =
            self.start_reason
        {
            file::remove(&Undelivered::file(&self.home)).or_log("forget a failed notification");
        }
        let has_another_agent = self.retry_agents_at_resume();
        match self.status.phase() {
            Phase::Waiting(_) if has_another_agent => self.state.is_wait_needless = true,
            Phase::Running if foreign::live_main_process(&self.tree).is_some() => self.attach(),
            Phase::Stopping { .. } if matches!(found, Some(Phase::Stopping { .. })) => {}
            Phase::Stopping { .. } => {
                crate::tree::foreign::remember(&mut self.tree);
                self.note_request();
                self.enter();
            }
            Phase::Waiting(_) if found == Some(self.status.phase()) => self.status.save(),
            Phase::Waiting(_) => self.enter(),
            Phase::Ended { .. } => {
                self.enter();
                self.disarm();
            }
            Phase::Due(_) | Phase::Running | Phase::Sweeping(_) => {}
        }
    }

    pub fn run(mut self) -> Result<CampaignOutcome, Refusal> {
        let stays =
            !matches!(self.start_reason, StartReason::Stop | StartReason::Supervise { once: true });
        let awake = (stays && !self.launch.options.no_keep_awake).then(KeepAwake::start);
        if let Some(Err(failure)) = &awake {
            self.status.warn(failure);
        }
        if stays {
            self.status.reserve = DiskReserve::take(&self.home, self.repo.as_ref());
        }
        let mut stop_file_watcher = None;
        let outcome = loop {
            match self.status.phase() {
                Phase::Due(_) | Phase::Running | Phase::Waiting(_) => {
                    if !self.state.reserve.can_open_files() {
                        std::thread::sleep(NO_DESCRIPTORS_RETRY);
                        continue;
                    }
                    let was_running = self.status.phase() == Phase::Running;
                    let tokens = self.tokens();
                    let (inputs, has_more_to_read) = self.observe();
                    if self.tokens() > tokens {
                        self.apply((WatchdogInput::Connected, None));
                    }
                    inputs.into_iter().for_each(|input| self.apply(input));
                    if was_running && self.status.phase() == Phase::Running {
                        self.warn_of_what_is_not_seen();
                    }
                    let on_stall = self.launch.options.limits.on_stall;
                    let so_far =
                        outcome_so_far(self.status.memory.standing, self.state.launched, on_stall);
                    let Some(so_far) = so_far else { continue };
                    if self.start_reason == (StartReason::Supervise { once: true }) {
                        self.status.early_exit = Some(so_far);
                    }
                    if let Some(outcome) = self.status.early_exit {
                        self.status.save_at_exit();
                        break outcome;
                    }
                    self.finish_look();
                    if !has_more_to_read {
                        self.sleep_until_event(&mut stop_file_watcher);
                    }
                }
                Phase::Sweeping(_) => self.sweep(),
                Phase::Stopping { .. } => {
                    self.state.reserve.release();
                    self.pause();
                }
                Phase::Ended { outcome, .. } => break outcome,
            }
        };
        self.conclude(outcome);
        self.state.refusal.map_or(Ok(outcome), Err)
    }

    /// Decides an input, and acts on the decision.
    pub(super) fn apply(&mut self, input: DetailedInput) {
        let Some(cause) = self.advance(input) else { return };
        self.state.is_wait_needless = false;
        match self.launch(cause) {
            Ok(None) => {}
            Ok(Some(keeper)) => {
                self.state.children.push(keeper);
                self.state.launched = Some(cause);
            }
            Err(refusal) => {
                if self.status.is_ready()
                    && let lack @ Some(_) = self.disks().blame(&refusal.cause)
                {
                    self.advance((WatchdogInput::Pause(PauseReason::DiskFull), lack));
                    return;
                }
                let detail = format!("{}; {}", refusal.cause, refusal.next_step);
                let is_first = matches!(cause, LaunchCause::Initial | LaunchCause::Resume);
                let is_awaited = is_first && !self.status.is_ready();
                let input = match refusal.may_pass && !is_awaited {
                    true => WatchdogInput::NotLaunched(cause),
                    false => WatchdogInput::Broken,
                };
                self.advance((input, Some(detail)));
                self.state.refusal = is_awaited.then_some(refusal);
            }
        }
    }

    /// Saves and announces what the table decides. A launch is returned unsaved, since its own
    /// save must be able to veto it.
    fn advance(&mut self, (input, detail): DetailedInput) -> Option<LaunchCause> {
        let options = &self.launch.options;
        let is_hurried =
            || SkipRequest { after_launch: self.status.memory.attempt }.is_made(&self.home);
        let skips_waits = self.start_reason == StartReason::Resume { skip_wait: true };
        let is_working = self.status.phase() == Phase::Running;
        let policy = Policy {
            limits: &options.limits,
            repeat: options.repeat,
            has_until: options.until.is_some(),
            has_until_output: options.until_output.is_some(),
            has_fallback_model: options.fallback_model.is_some(),
            can_see_commits: self.repo.is_some(),
            has_armed_request: self.is_armed(),
            has_stop_file: self.home.stop_file().exists(),
            has_skip_request: matches!(self.status.phase(), Phase::Waiting(_))
                && (self.state.is_wait_needless || is_hurried()),
            start: options.limits.start().filter(|_| !(is_working || skips_waits || is_hurried())),
            launch_age: self
                .status
                .memory
                .launched_at
                .map_or(Duration::ZERO, |at| Time::now().since(at)),
            place: self.place(),
        };
        let before = self.status.memory.standing;
        let (after, action) = decide(&policy, before, input, Time::now());
        use WatchdogInput::{Connected, Lively, Silent, Tick};
        let is_idle = matches!(input, Tick | Connected | Lively | Silent);
        if !is_idle || after != before {
            tracing::info!(?input, detail, from = ?before.phase, to = ?after.phase, ?action, "decided");
        }
        if before.put_off.is_some() {
            self.count_time();
        }
        self.status.memory.standing = after;
        match (input, &detail) {
            (WatchdogInput::Exited(ExitMeaning::Finished), _) => self.warn_of_uncounted_budgets(),
            (WatchdogInput::Broken, Some(detail)) if self.status.is_ready() => {
                self.status.warn(detail);
            }
            _ => {}
        }
        // What was denied in one round still explains the fruitless rounds after it.
        let is_fruitless_round = input == WatchdogInput::Exited(ExitMeaning::Finished)
            && after.rounds.without_commit > 0;
        if detail.is_some() || (matches!(input, WatchdogInput::Exited(_)) && !is_fruitless_round) {
            self.status.memory.detail = detail;
        }
        if let (None, Some(outage)) = (before.counters.offline, after.counters.offline) {
            self.status.post(notices::offline(outage.since));
        }
        match action {
            Some(WatchdogAction::Launch(cause)) => return Some(cause),
            Some(WatchdogAction::ReportStall) => self.report_stall(false),
            Some(WatchdogAction::Abandon) => {
                self.report_stall(true);
                self.status.early_exit =
                    Some(CampaignOutcome::NeedsHuman(NeedsHumanReason::Stalled));
            }
            None => {}
        }
        if std::mem::discriminant(&after.phase) != std::mem::discriminant(&before.phase) {
            self.enter();
        } else if after != before {
            self.status.save();
        }
        if input == WatchdogInput::Emptied && !self.status.has_lost_home {
            logs::trim(&self.home, &self.launch, &self.meter_file);
        }
        None
    }

    /// The same for a home at every start. A visit from cron cannot come back a moment later.
    pub(super) fn place(&self) -> u16 {
        let stays = self.start_reason != StartReason::Supervise { once: true };
        u16::from_str_radix(&self.home.digest()[..4], 16).ok().filter(|_| stays).unwrap_or(0)
    }

    fn tokens(&self) -> u64 {
        self.meter_file.meter.totals().tokens.unwrap_or(0)
    }

    fn count_time(&mut self) {
        let now = Time::now();
        self.meter_file.elapsed = self.elapsed(now);
        self.meter_file.saved_at = now;
    }

    pub(super) fn save_meter_file(&mut self) {
        if self.status.has_lost_home {
            return;
        }
        self.count_time();
        let mut saved = file::write_unsynced(&MeterFile::file(&self.home), &self.meter_file);
        let launch = self.meter_file.attempt;
        let is_due =
            |(of, at): (u32, Instant)| of != launch || at.elapsed() >= METER_CHECKPOINT_GAP;
        if saved.is_ok() && self.state.meter_checkpoint.is_none_or(is_due) {
            self.state.meter_checkpoint = Some((launch, Instant::now()));
            saved = file::write(&MeterFile::checkpoint(&self.home), &self.meter_file);
        }
        if let Err(error) = saved {
            self.status.has_failed_to_write = true;
            self.status.warn(error);
        }
    }

    fn finish_look(&mut self) {
        let interval = self.launch.options.limits.stale_wait.0 / SURVEYS_PER_STALE_WAIT;
        if self.state.surveyed_at.elapsed() >= interval && self.status.phase() == Phase::Running {
            self.state.surveyed_at = Instant::now();
            JobsAndWaits::report_overdue(&self.home);
        }
        self.hand_over_notices();
        self.save_meter_file();
        self.status.ready();
        self.reap();
    }

    fn conclude(&mut self, outcome: CampaignOutcome) {
        let was_told = RunnerKind::of(&self.launch).has_told_of(outcome);
        let is_news = self.state.refusal.is_none() && self.status.early_exit.is_none() && !was_told;
        if is_news {
            let record = self.status.pause.as_ref().and_then(Pause::record);
            self.status.post(notices::ending(&self.home, outcome, &self.status.memory, record));
        } else if was_told && self.state.refusal.is_none() && self.status.early_exit.is_none() {
            notices::shipped_cautions(&self.home).into_iter().for_each(|it| self.status.post(it));
        }
        self.status.announce(&EventKind::Exit(outcome.into()));
        self.hand_over_notices();
        self.save_meter_file();
        self.standby.dismiss();
        let has_left_nothing = self.status.early_exit.is_none()
            && outcome != CampaignOutcome::NeedsHuman(NeedsHumanReason::Survivors)
            && !self.status.has_lost_home;
        if has_left_nothing && let Err(error) = program::discard(&self.home) {
            self.status.warn(format!("cannot remove the home's copy of tribe: {error}"));
        }
        if has_left_nothing && Ceilings::of(&self.launch.options.limits).any() {
            kernel::release();
        }
        // The kernel kills all in a container when its first process exits.
        if Pid::current().is_init() && self.status.early_exit.is_none() {
            for child in &self.state.children {
                ExitWatch::wait_up_to(Pid::of_child(child), notify::LONGEST_DELIVERY);
            }
        }
        self.reap();
    }

    fn hand_over_notices(&mut self) {
        let handed = self.meter_file.notified_bytes.get_or_insert(0);
        let secrets = || Secrets::of_launch(&self.home, Some(&self.launch));
        let line = |notice: Notice| format!("{}\n", notice.line(&self.home, &secrets()));
        let mut notices: Vec<_> = self.status.unposted.drain(..).map(line).collect();
        let has_home = !self.status.has_lost_home;
        match has_home.then(|| notify::newly_posted(&self.home, handed)) {
            Some(Ok(posted)) => drop(notices.splice(..0, posted)),
            Some(Err(error)) => {
                let error = &format!("cannot read the outbox: {error}");
                self.status.announce(&EventKind::NotifyFailed { error });
            }
            None => {}
        }
        let posted = notices.iter().filter_map(|line| serde_json::from_str::<Notice>(line).ok());
        posted.filter(|it| it.kind == AGENT_OUT).for_each(|it| self.status.note(it.message));
        match notify::start(&self.home, &self.launch, notices, has_home) {
            Ok(notifier) => self.state.children.extend(notifier),
            Err(refusal) => {
                self.status.announce(&EventKind::NotifyFailed { error: &refusal.cause })
            }
        }
    }

    fn reap(&mut self) {
        self.state.children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        while Pid::current().is_init() && matches!(reap::any(), Reaped::Child(..)) {}
    }
}
