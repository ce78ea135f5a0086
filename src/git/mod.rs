//! The repository: where it is, what is on its branches, and running git in it.

pub mod changes;
mod command;
mod commit;
pub mod config;
mod fingerprint;
mod growing_branch;
mod history;
pub mod index;
pub mod locks;
pub mod mend;
mod near_miss;
pub mod progress;
mod repo;
pub mod restore;
pub mod save;
#[cfg(test)]
pub(crate) mod scratch;
pub mod status;
mod task_count;
pub mod trailers;
mod worktree;

pub use command::{Git, GitError, REPOSITORY_VARIABLES};
pub use commit::Commit;
pub use fingerprint::{digest, file_version, fingerprint, stamp};
pub use growing_branch::GrowingBranch;
pub use history::{Arrival, History, PlainMerge, Tips, is_branch_name};
pub use near_miss::NearMiss;
pub use repo::Repo;
pub use task_count::TaskCount;
pub use worktree::{HeadLogEntry, Worktree};

/// The folder of the branches of every campaign's cards. If a ref is in its way, it gets a number.
pub const CARD_BRANCHES: &str = "tribe";

/// Any other branch, even one that a hand-written card names, is its owner's and is never deleted.
pub fn is_card_branch(name: &str) -> bool {
    let Some((folder, _)) = name.split_once('/') else { return false };
    let (stem, number) = folder.split_once('+').unwrap_or((folder, "1"));
    stem == CARD_BRANCHES && number.parse::<u32>().is_ok()
}

/// The first with `merge-tree --write-tree`, the newest thing that tribe asks of git.
pub const OLDEST_GIT: &str = "2.38";
