//! What several commands need, and what is no command itself.

pub mod console;
pub mod follow;
pub mod hints;
pub mod interactive;
pub mod launching;
pub mod option_flags;
pub mod print;
pub mod run_watchdog;
pub mod select;
pub mod short_help;
