//! Pausing at a commit: arming a request, judging commits, the gate that holds git back, and the
//! record of what a pause left.

mod arm_warning;
mod arming;
mod baseline;
mod detached;
pub mod gate;
mod gits;
mod held_locks;
mod late;
mod matcher;
mod minding_git;
mod notes;
mod private;
pub mod program;
mod provenance;
pub mod restart;
mod rewrite;
mod scope;
mod snapshot;
mod trigger;
mod ungated;
mod watcher;

pub use arm_warning::{ArmWarning, arm_warnings};
pub use arming::{arm, disarm, note_rewind, prepare_launch};
pub use baseline::older_branches;
pub use gate::{VARIABLE as GATE_VARIABLE, gate_parameters, shim_folder};
pub use gits::writing_gits;
pub use held_locks::{HeldLocks, has_no_git_at_work};
pub use late::{commits_since, late_commits, tips};
pub use minding_git::stop_minding_git;
pub use private::{PrivateFiles, note_foreign_start, note_owners_files, put_back_private_copy};
pub use snapshot::{saved_refs_prefix, snapshot};
pub use trigger::{TriggerError, TriggerFinder, has_fired};
pub use watcher::Watcher;
