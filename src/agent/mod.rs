//! Reading what agents print: Claude Code's and Codex's JSON lines, and any command's plain text.

mod abridge;
mod ending;
mod event;
mod launch;
mod meter;
mod reader;
mod render;
mod reset;
mod transcript;
mod wording;

#[cfg(test)]
mod tests;

pub use ending::{Ending, Reading};
pub use event::HarnessTask;
pub use launch::{CREDENTIAL_VARIABLES, launch_warning};
pub use meter::{Meter, Usage};
pub use reader::LogReader;
pub use render::render;
