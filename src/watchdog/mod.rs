//! The watchdog: it observes, decides and acts, and never calls a model.

mod absences;
pub mod act;
mod activity;
mod announce;
mod awake;
pub mod client;
mod commit_watch;
mod decide;
mod disk_watch;
mod foreign;
mod fruitless;
mod logs;
mod observe;
mod progress;
mod reserve;
mod resources;
mod run;
mod runner_kind;
mod signals;
mod sleep;
pub mod standby;
mod startup;
mod status_writer;
mod until;

use std::path::PathBuf;

use platform::{Lock, Pid};
use serde::{Deserialize, Serialize};

pub use foreign::launch as foreign_launch;
pub use startup::admit::StartReason;
pub use startup::was_finished;

pub use status_writer::Reporter;

use crate::diagnostics::LogError;
use crate::home::launch::Launch;
use crate::home::outcome::{CampaignOutcome, NeedsHumanReason};
use crate::home::pause_record::Request;
use crate::home::status::Status;
use crate::home::{Home, file};
use crate::refusal::{OrRefuse, Refusal};
use crate::tree::LentTerminal;
use signals::Signals;

/// What a watchdog is started with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub home: Home,
    /// Where the campaign works, should the home not say.
    pub folder: PathBuf,
    pub start_reason: StartReason,
    /// Replaces the saved one, unless there is nothing to do.
    pub launch: Option<Launch>,
    /// Likewise.
    pub request: Option<Request>,
    /// How many standbys in a row have taken the place of a watchdog that died.
    pub takeovers: u32,
    /// What the owner should hear of the launch, unless it is declined.
    pub warnings: Vec<String>,
    /// For an interactive launch.
    pub terminal: Option<LentTerminal>,
}

impl Order {
    pub fn new(home: &Home, folder: &std::path::Path, start_reason: StartReason) -> Self {
        let (home, folder) = (home.clone(), folder.into());
        Self {
            home,
            folder,
            start_reason,
            launch: None,
            request: None,
            takeovers: 0,
            warnings: Vec::new(),
            terminal: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WatchdogExit {
    /// Another watchdog has the home.
    Held(Option<Pid>),
    /// There was nothing to do. The outcome is the campaign's, if it has run.
    Declined(Option<CampaignOutcome>),
    Ended(CampaignOutcome),
}

/// Holds the home until the order has been carried out.
pub fn serve(order: &Order, reporter: &mut dyn Reporter) -> Result<WatchdogExit, Refusal> {
    let home = &order.home;
    // Whoever sees the lock may signal us at once.
    let mut signals = Signals::listen().or_refuse("cannot listen for signals", "try again")?;
    home.create()?;
    let path = home.watchdog_lock();
    let Some(lock) = Lock::try_take(&path).map_err(file::unwritable(&path))? else {
        return Ok(WatchdogExit::Held(home.watchdog().and_then(|holder| holder.pid)));
    };
    let mut run = |order: &Order| match startup::open(order, &lock, &mut signals, reporter)? {
        startup::Opened::Watching(watchdog) => watchdog.run().map(WatchdogExit::Ended),
        startup::Opened::Declined(outcome) => Ok(WatchdogExit::Declined(outcome)),
    };
    let would_launch =
        matches!(order.start_reason, StartReason::Supervise { .. } | StartReason::Resume { .. });
    if would_launch && startup::has_unfinished_stop(home) {
        run(&Order::new(home, &order.folder, StartReason::Guard))?;
    }
    // A launch that is refused leaves the campaign as it was, with its command and its budgets.
    let status = || Status::read(home).or_log("read the status").flatten();
    let saved = Launch::read(home).or_log("read the saved launch");
    let saved = saved.map(|saved| saved.filter(|launch| !launch.was_refused));
    let was_new = saved == Some(None);
    let before = status().filter(|status| status.outcome().is_some()).zip(saved.flatten());
    run(order).inspect_err(|_| {
        let failure = CampaignOutcome::NeedsHuman(NeedsHumanReason::Error);
        if status().and_then(|now| now.outcome()) != Some(failure) {
            return;
        }
        let restored = match (before, &order.launch) {
            (Some((status, launch)), _) => {
                launch.write(home).and_then(|()| status.write(home).map(drop))
            }
            (None, Some(launch)) if was_new => {
                Launch { was_refused: true, ..launch.clone() }.write(home)
            }
            (None, _) => Ok(()),
        };
        restored.or_log("undo a refused launch");
    })
}
