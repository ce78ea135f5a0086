//! Holding a tree to its ceilings, and measuring what it uses.

mod hog;
pub mod kernel;
mod memory;
mod watch;

pub use memory::PeakMemory;
pub use watch::CeilingWatch;
