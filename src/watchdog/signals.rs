//! The signals that the watchdog has been sent.

use std::io;

use platform::inbox::{Inbox, Received};

pub struct Signals {
    pub inbox: Inbox,
    is_told_to_stop: bool,
    interrupts: u32,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        use Received::{Hangup, Interrupt, Terminate, Wake};
        let inbox = Inbox::open(&[Hangup, Interrupt, Terminate, Wake])?;
        Ok(Self { inbox, is_told_to_stop: false, interrupts: 0 })
    }

    pub fn is_told_to_stop(&mut self) -> bool {
        self.collect();
        self.is_told_to_stop
    }

    /// After a second Ctrl-C.
    pub fn is_hurried(&mut self) -> bool {
        self.collect();
        self.interrupts >= 2
    }

    fn collect(&mut self) {
        for received in self.inbox.take() {
            self.is_told_to_stop |= received != Received::Wake;
            self.interrupts += u32::from(received == Received::Interrupt);
        }
    }
}
