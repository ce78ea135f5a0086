//! The jobs that a pause ends, and telling the agent of them afterwards.

use platform::process::ProcessInfo;

use super::jobs_and_waits::JobFinder;
use super::notes::HookLog;
use super::orphans;
use super::wait::Wait;
use super::words::bullets;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::pause_record::{EndedJob, PauseRecord};
use crate::ids::CardId;
use crate::text::one_line;

/// To be called while the tree is frozen. It takes no lock, since a member may hold it.
/// `members` are those of the campaign's tree, if they have been read.
pub fn jobs_a_pause_ends(home: &Home, members: Option<&[ProcessInfo]>) -> Vec<EndedJob> {
    let finder = JobFinder::at(home);
    let jobs = finder.all_jobs(&finder.cards(), |tree| match members {
        Some(members) => orphans::among(tree, members),
        None => orphans::in_frozen_tree(tree),
    });
    let jobs = jobs.into_iter();
    jobs.map(|job| EndedJob { command: job.plain_command(), card: job.card, pid: job.pid })
        .collect()
}

/// To be called once the campaign's tree is empty. Left in place, such a wait would go stale, and
/// setting it again would cover none of the new jobs.
pub fn drop_waits_on_jobs(home: &Home) {
    let is_on_jobs = |wait: &Wait| wait.is_on_its_jobs() && !wait.jobs.is_empty();
    let waits = Wait::all(home).or_log("drop the waits on jobs").unwrap_or_default();
    if !waits.iter().any(is_on_jobs) {
        return;
    }
    let drop_them = |waits: &mut Vec<Wait>| {
        let dropped = Vec::from_iter(waits.extract_if(.., |wait| is_on_jobs(wait)));
        dropped.iter().try_for_each(|wait| {
            HookLog::of_card(home, wait.card()).update(|notes| notes.lost_a_wait = true)
        })
    };
    if let Err(error) = Wait::update(home, drop_them).flatten() {
        tracing::warn!("cannot drop the waits on jobs that have been stopped: {error}");
    }
}

/// Whether [`drop_waits_on_jobs`] has dropped a wait of the card's present attempt.
pub fn lost_a_wait_to_a_stop(home: &Home, card: &CardId) -> bool {
    HookLog::of_card(home, Some(card)).read().lost_a_wait
}

/// For the first prompt of a card after a resume.
pub fn ended_by_pause_note(home: &Home, card: &CardId) -> Option<String> {
    let mut jobs = PauseRecord::last_archived(home)?.jobs;
    jobs.retain(|job| job.card.as_ref() == Some(card));
    let list = bullets(jobs.iter().map(|job| format!("`{}`", one_line(&job.command))));
    (!jobs.is_empty()).then(|| {
        format!(
            "The pause ended these background jobs before they finished:\n{list}\
             Start again any that you still need."
        )
    })
}
