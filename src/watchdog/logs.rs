//! Which logs speak for the present launch, and what they say. An earlier run's never do.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::tz::TimeZone;
use platform::Identity;

use crate::agent::{DroppedPart, LogReader, Reading};
use crate::clock::Time;
use crate::diagnostics::LogError;
use crate::home::cards::Cards;
use crate::home::launch::Launch;
use crate::home::meter_file::MeterFile;
use crate::home::runs::{AgentObstacle, Run};
use crate::home::status::Stall;
use crate::home::{Home, file, logs};
use crate::tree::{CappedLog, Tree};

/// A command resumes one of its latest sessions, if any.
const RESUMABLE_SESSIONS: usize = 16;

/// Counts the last of the old logs, and leaves behind all that is on disk now.
pub fn turn_to_launch(home: &Home, launch: &Launch, meter_file: &mut MeterFile, attempt: u32) {
    follow(home, launch, meter_file, u64::MAX);
    let from_its_end =
        |path: PathBuf| Some(LogReader::new(path.clone(), path.metadata().ok()?.len()));
    let shared = logs::of_command(launch);
    meter_file.readers = shared.into_iter().filter_map(from_its_end).collect();
    meter_file.earlier_runs = Run::folders(home);
    add_own_output(home, meter_file, attempt);
    if let Some(reader) = own_output(home, meter_file).filter(|_| !launch.is_built_in()) {
        let known = meter_file.meter.with_sessions(RESUMABLE_SESSIONS);
        let prepare = |()| DroppedPart::prepare(reader, &known);
        let prepared = file::create_folder(&home.launch_logs_dir()).and_then(prepare);
        prepared.or_log("note what a launch's output follows");
    }
}

pub fn capped(home: &Home, launch: &Launch, attempt: u32) -> CappedLog {
    CappedLog::new(home.launch_log(attempt), &launch.options.limits)
}

/// Brings the logs of a launch that has ended within `--max-log`. Those that a runner of the owner's
/// keeps are its own affair.
pub fn trim(home: &Home, launch: &Launch, meter_file: &MeterFile) {
    let mut ours = vec![home.launch_log(meter_file.attempt)];
    if launch.is_built_in() {
        ours.extend(current_runs(home, meter_file).iter().flat_map(|run| logs::of_run(run)));
        let cards = Cards::read(home).or_log("read the cards").flatten().unwrap_or_default();
        ours.extend(cards.cards.keys().flat_map(|card| logs::of_scripts(home, card)));
    }
    ours.into_iter().for_each(|log| CappedLog::new(log, &launch.options.limits).trim());
}

/// For a runner whose launch we did not see.
pub fn turn_to_live_run(home: &Home, meter_file: &mut MeterFile, runner: Option<Identity>) {
    let is_live = |run: &PathBuf| {
        let run = Run::read(run).filter(|run| run.ended_at.is_none());
        run.is_some_and(|run| run.pid == runner.map(|runner| runner.pid))
    };
    meter_file.earlier_runs = Run::folders(home).into_iter().filter(|run| !is_live(run)).collect();
    let logs: HashSet<_> =
        current_runs(home, meter_file).iter().flat_map(|run| logs::of_run(run)).collect();
    meter_file.readers.retain(|reader| logs.contains(reader.path()));
}

pub fn add_own_output(home: &Home, meter_file: &mut MeterFile, attempt: u32) {
    meter_file.attempt = attempt;
    meter_file.readers.push(LogReader::new(home.launch_log(attempt), 0));
}

/// Oldest first.
pub fn current_runs(home: &Home, meter_file: &MeterFile) -> Vec<PathBuf> {
    let mut runs = Run::folders(home);
    runs.retain(|run| meter_file.earlier_runs.binary_search(run).is_err());
    runs
}

/// Reads up to that many bytes of each log, and returns whether any has more.
pub fn follow(home: &Home, launch: &Launch, meter_file: &mut MeterFile, at_most: u64) -> bool {
    if meter_file.saved_at == Time::default() {
        return false;
    }
    let mut logs: Vec<_> =
        current_runs(home, meter_file).iter().flat_map(|run| logs::of_run(run)).collect();
    logs.extend(logs::of_command(launch));
    let mut known: HashSet<_> = meter_file.readers.iter().map(|it| it.path().to_owned()).collect();
    let new = logs.into_iter().filter(|log| known.insert(log.clone()));
    meter_file.readers.extend(new.map(|log| LogReader::new(log, 0)));

    // A log does not say whose it is, so its record is looked for where each agent would keep one.
    let options = &launch.options;
    let agents: Vec<_> =
        options.runner.agents_in_use().into_iter().map(Some).chain([None]).collect();
    let mut has_more = false;
    for reader in &mut meter_file.readers {
        // A log that cannot be read now is tried again at the next look.
        let advanced = reader.advance(&mut meter_file.meter, at_most);
        if advanced.inspect_err(|error| tracing::debug!("{error}")).unwrap_or(false) {
            has_more = true;
            continue;
        }
        for &agent in &agents {
            let variable = |name: &str| options.variable_of_executor(agent, name);
            if let Err(error) = reader.follow_record(variable, &mut meter_file.meter) {
                tracing::debug!("cannot read an agent's record of its session: {error}");
            }
        }
    }
    has_more
}

/// Of each card only the latest session counts, since a later one has outlived an earlier's error.
pub fn obstacle(
    home: &Home,
    launch: &Launch,
    meter_file: &MeterFile,
    has_failed: bool,
) -> Option<AgentObstacle> {
    let pattern = launch.options.limit_pattern.as_deref();
    let reading = Reading {
        now: Time::now().timestamp(),
        zone: TimeZone::system(),
        limit_pattern: pattern.and_then(|pattern| regex::Regex::new(pattern).ok()),
    };
    let cards = Cards::read(home).or_log("read the cards").flatten().unwrap_or_default();
    let latest = latest_of_each_card(&cards, meter_file);
    AgentObstacle::most_severe(latest.iter().map(|reader| reader.ending(&reading, has_failed)))
}

/// With each log that is no card's.
pub fn latest_of_each_card<'a>(cards: &Cards, meter_file: &'a MeterFile) -> Vec<&'a LogReader> {
    let mut readers: Vec<_> = meter_file.readers.iter().collect();
    readers.sort_by_cached_key(|reader| modified(reader.path()));
    let by_card = readers.into_iter().map(|it| (cards.owner_of(it.path()).ok_or(it.path()), it));
    by_card.collect::<BTreeMap<_, _>>().into_values().collect()
}

pub fn own_output<'a>(home: &Home, meter_file: &'a MeterFile) -> Option<&'a LogReader> {
    let path = home.launch_log(meter_file.attempt);
    meter_file.readers.iter().find(|reader| reader.path() == path)
}

/// The last line of the runner's own output.
pub fn last_words<'a>(home: &Home, meter_file: &'a MeterFile) -> Option<&'a str> {
    own_output(home, meter_file)?.last_message()?.lines().last()
}

/// The log of each command that may be at work, whether or not it is an agent.
fn all(home: &Home, meter_file: &MeterFile, tree: &Tree) -> impl Iterator<Item = PathBuf> {
    let scripts = tree.cards_at_work().into_iter().flat_map(|card| logs::of_scripts(home, &card));
    meter_file.readers.iter().map(|reader| reader.path().to_owned()).chain(scripts)
}

/// It changes with each write, even one that ends no line or that replaces what was there.
pub fn output_digest(home: &Home, meter_file: &MeterFile, tree: &Tree) -> u64 {
    let written =
        all(home, meter_file, tree).flat_map(|log| log.metadata()).filter(|it| it.len() > 0);
    let parts = written.flat_map(|it| [it.len(), it.mtime() as u64, it.mtime_nsec() as u64]);
    parts.fold(0, u64::wrapping_add)
}

pub fn latest_output(home: &Home, meter_file: &MeterFile, tree: &Tree) -> Stall {
    let logs = all(home, meter_file, tree).map(|log| (modified(&log), log));
    let (last_mtime, log_path) = logs.max().unzip();
    Stall { log_path, last_mtime: last_mtime.flatten().map(Into::into), repeated: None, card: None }
}

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
