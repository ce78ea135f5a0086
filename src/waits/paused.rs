//! The jobs that a pause ends, and telling the agent of them afterwards.

use super::survey::Survey;
use super::wait::Wait;
use super::words::{bullets, one_line};
use crate::home::Home;
use crate::home::pause_record::{EndedJob, PauseRecord};

/// To be called just before the stop. A wait on these jobs can never be met, so it is cleared.
pub fn jobs_a_pause_ends(home: &Home) -> Vec<EndedJob> {
    let Survey { jobs, waits, .. } = Survey::take(home);
    for wait in waits.iter().filter(|wait| jobs.iter().any(|job| wait.covers(job))) {
        let _ = Wait::clear(home, wait.card());
    }
    let jobs = jobs.into_iter();
    jobs.map(|job| EndedJob { card: job.card, pid: job.pid, command: job.command }).collect()
}

/// For the first prompt of a card after a resume.
pub fn ended_by_pause_note(home: &Home, card: &str) -> Option<String> {
    let mut jobs = PauseRecord::last_archived(home)?.jobs;
    jobs.retain(|job| job.card.as_deref() == Some(card));
    let list = bullets(jobs.iter().map(|job| format!("`{}`", one_line(&job.command))));
    (!jobs.is_empty()).then(|| {
        format!(
            "The pause ended these background jobs before they finished:\n{list}\
             Start again any that you still need."
        )
    })
}
