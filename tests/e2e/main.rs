//! The real binary, on real process trees and real repositories.
//!
//! This is one test binary because linking costs more than most of its tests.

#[macro_use]
mod harness;

mod exact;
mod real_agents;
mod queue;
mod runner;
mod sandbox;
mod view;
mod waits;
mod overnight;
mod supervise;
mod faults;
mod stored_homes;
