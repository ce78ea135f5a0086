//! Sleeping until a descriptor is readable.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// Returns when one of `sources` is readable, a signal arrives or the time is up. The caller looks
/// again in every case, so it is not told which.
pub fn wait<'fd>(sources: impl IntoIterator<Item = BorrowedFd<'fd>>, at_most: Duration) {
    let readable = |fd| PollFd::new(fd, PollFlags::POLLIN);
    wait_for(&mut sources.into_iter().map(readable).collect::<Vec<_>>(), at_most);
}

pub(crate) fn wait_for(sources: &mut [PollFd], at_most: Duration) {
    let rounded_up = at_most.as_micros().div_ceil(1000);
    let _ = poll(sources, PollTimeout::try_from(rounded_up).unwrap_or(PollTimeout::MAX));
}
