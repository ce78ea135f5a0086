//! Cards: their plans, their order, their ledgers and their worktrees. The runner and the commands
//! both work through these.

pub mod add;
pub mod base;
pub mod branch;
pub mod by_hand;
pub mod clean;
pub mod error;
pub mod escalation;
pub mod graph;
pub mod ledger;
pub mod memo;
pub mod merged;
pub mod outcome;
pub mod owner_changes;
pub mod pause_target;
pub mod plan;
pub mod reset;
pub mod review;
pub mod revise;
pub mod state;
pub mod steering;
pub mod task_history;
pub mod worktree;
