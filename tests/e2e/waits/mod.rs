//! Background jobs, flagged waits, the Stop hook and waking.

mod flags;
mod hook;
mod jobs;
mod peers;
mod scene;
mod waking;
