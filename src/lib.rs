//! The internals of the `tribe` command.

pub mod agent;
pub mod runner;
