//! A file for each kind of step. `script`, `turn`, `turn_start`, `absence` and `idle_timer` hold
//! what they run on.

mod absence;
mod base_check;
mod check;
mod goal;
mod idle_timer;
mod near_misses;
mod owner;
mod recover;
mod review;
mod script;
mod setup;
mod ship;
mod strays;
mod turn;
mod turn_start;
mod unstarted;
mod wait;
mod work;

pub use owner::notice_work_by_hand;
pub use work::Attempt;
