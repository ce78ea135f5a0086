//! What people see of a campaign. Everything here only reads.

mod cards;
mod condition;
mod jobs;
mod next;
mod overview;
mod paused;
mod processes;
mod screen;
mod sheet;
mod timeline;

pub use condition::{Condition, Glance};
pub use jobs::job_table;
pub use overview::Overview;
pub use processes::{Process, Role, process_table, roles};
pub use text::printable;

use crate::home::Home;
pub use crate::text;

/// What happened, what it cost and what to type next, ready for standard output.
pub fn summary(home: &Home) -> String {
    Overview::gather(home).to_string()
}
