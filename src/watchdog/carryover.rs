//! What a campaign has used stays used, whichever watchdog carries it on.

use super::admit::{Admission, Occupants};
use super::{budget, logs};
use crate::clock::Time;
use crate::home::Home;
use crate::home::file::{self, FileError};
use crate::home::gauges::Gauges;
use crate::home::launch::Launch;
use crate::home::options::Limits;
use crate::refusal::Refusal;

/// As of now, and with all that the last launch printed counted.
pub fn gauges(
    home: &Home,
    launch: &Launch,
    admission: Admission,
    occupants: Occupants,
    only_stops: bool,
) -> Result<Gauges, Refusal> {
    let continues_a_budget =
        launch.options.limits.has_budget() && !matches!(admission, Admission::Begin(_));
    let mut gauges = match Gauges::read(home) {
        Err(error) if continues_a_budget && !only_stops => return Err(error.into()),
        Err(FileError::Damaged { path, .. }) => {
            let _ = file::set_aside(&path);
            Gauges::default()
        }
        read => read.unwrap_or_default(),
    };
    if !only_stops {
        logs::follow(home, launch, &mut gauges, u64::MAX);
    }
    if let Admission::Begin(_) = admission {
        gauges.meter.restart_totals();
        gauges.elapsed = Default::default();
    }
    let has_worked_unwatched =
        matches!(admission, Admission::TakeOver(_)) && occupants != Occupants::Nobody;
    if !has_worked_unwatched || gauges.saved_at == Time::default() {
        gauges.saved_at = Time::now();
    }
    Ok(gauges)
}

/// A restart of the watchdog can change a budget, and never lifts one by leaving it out.
pub fn keep_budgets(
    home: &Home,
    limits: &mut Limits,
    saved: &Limits,
    once: bool,
) -> Result<(), Refusal> {
    limits.max_cost = limits.max_cost.or(saved.max_cost);
    limits.max_tokens = limits.max_tokens.or(saved.max_tokens);
    limits.max_time = limits.max_time.or(saved.max_time);
    limits.max_quota = limits.max_quota.or(saved.max_quota);
    if once && limits.has_budget() {
        return Err(Refusal::new(
            "this campaign has a budget, which --once cannot enforce",
            format!("carry on with `{}`", home.command("resume --detach")),
        ));
    }
    Ok(())
}

pub fn refuse_a_futile_resume(
    home: &Home,
    launch: &Launch,
    gauges: &Gauges,
) -> Result<(), Refusal> {
    if home.stop_file().exists() {
        let cause = format!("{} says to start nothing new", home.stop_file().display());
        return Err(Refusal::new(cause, "remove that file, then resume"));
    }
    let usage = gauges.meter.totals();
    if let Some(spent) = budget::spent(&launch.options.limits, &usage, gauges.elapsed, Time::now())
    {
        return Err(Refusal::new(spent, "give `tribe resume` a higher value for that option"));
    }
    match super::look::full_disk(home, launch) {
        Some(cause) => Err(Refusal::new(cause, "free some space, then resume")),
        None => Ok(()),
    }
}
