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

/// Sleeps, and says whether whoever reads `output` has gone. It wakes early if so.
pub fn reader_leaves_within(output: BorrowedFd, at_most: Duration) -> bool {
    let mut sources = [PollFd::new(output, PollFlags::empty())];
    wait_for(&mut sources, at_most);
    let seen = sources[0].revents().unwrap_or(PollFlags::empty());
    // macOS cannot poll a device, and says so at once.
    if seen.contains(PollFlags::POLLNVAL) {
        std::thread::sleep(at_most);
    }
    seen.intersects(PollFlags::POLLERR | PollFlags::POLLHUP)
}

pub(crate) fn wait_for(sources: &mut [PollFd], at_most: Duration) {
    let rounded_up = at_most.as_micros().div_ceil(1000);
    let _ = poll(sources, PollTimeout::try_from(rounded_up).unwrap_or(PollTimeout::MAX));
}
