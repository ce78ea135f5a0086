//! What people see of a campaign. Everything here only reads.

mod cards;
mod condition;
mod next;
mod overview;
mod paused;
mod processes;
mod screen;
mod sheet;
pub mod text;
mod timeline;

pub use condition::{Condition, Glance};
pub use overview::Overview;
pub use processes::{Process, Role, process_table, roles};
pub use text::printable;

use crate::home::Home;

/// What happened, what it cost and what to type next, ready for standard output.
pub fn summary(home: &Home) -> String {
    Overview::gather(home).to_string()
}
