//! Background jobs and flagged waits: no agent goes idle on work that nobody watches.

mod concern;
mod deadlock;
mod harness;
pub mod hook;
mod job;
mod notes;
mod paused;
mod sites;
mod strays;
mod survey;
mod vigil;
mod wait;
mod words;

pub use concern::Concern;
pub use hook::settings as hook_settings;
pub use job::Job;
pub use paused::{drop_waits_on_jobs, ended_by_pause_note, jobs_a_pause_ends};
pub use sites::{free_site, trees};
pub use survey::Survey;
pub use vigil::{Verdict, Vigil};
pub use wait::{Flag, Resolver, Wait, free, writable_folder};

use crate::home::Home;

/// What an agent under the built-in runner needs to know.
pub const BRIEFING: &str = "\
If you end your turn while a background job runs, the job is kept and you are woken when it ends. \
Flag the wait first: `tribe waiting set --reason TEXT --resolver external`. To wait for another \
card, use `--resolver peer --on CARD`. Jobs that still run when the card is finished are stopped. \
If your sandbox ends a job with the command that started it, run it in the foreground.";

/// Drops a card's wait, and what was noted of its jobs, once its attempt has closed.
pub fn forget(home: &Home, card: &str) {
    let _ = Wait::clear(home, Some(card));
    notes::Notebook::of_card(home, Some(card)).discard();
}
