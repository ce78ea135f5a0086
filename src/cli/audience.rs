//! What a watchdog in the foreground shows while it works.

use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use jiff::tz::TimeZone;

use super::print;
use crate::home::Home;
use crate::home::events::Event;
use crate::view;
use crate::watchdog::Audience;

enum Message {
    Event(Event),
    Warning(String),
}

/// A thread does the printing, so that a full pipe or a held terminal never delays a stop.
pub struct Console {
    messages: Option<Sender<Message>>,
    printer: Option<JoinHandle<()>>,
}

impl Console {
    pub fn open(_: &Home) -> Self {
        let (messages, received) = mpsc::channel();
        let printer = std::thread::spawn(move || {
            for message in received {
                match message {
                    Message::Event(event) => {
                        print::line(view::events::line(&event, &TimeZone::system()));
                    }
                    Message::Warning(text) => print::warning(text),
                }
            }
        });
        Self { messages: Some(messages), printer: Some(printer) }
    }

    fn send(&self, message: Message) {
        let _ = self.messages.as_ref().map(|messages| messages.send(message));
    }
}

impl Audience for Console {
    fn event(&mut self, event: &Event) {
        self.send(Message::Event(event.clone()));
    }

    fn warn(&mut self, text: &str) {
        self.send(Message::Warning(text.to_owned()));
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.messages = None;
        let _ = self.printer.take().map(JoinHandle::join);
    }
}
