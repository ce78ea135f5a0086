//! What a watchdog in the foreground shows while it works.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::tz::TimeZone;

use super::print;
use crate::clock::Time;
use crate::home::Home;
use crate::home::cards::Cards;
use crate::home::events::Event;
use crate::view::events;
use crate::view::progress::Progress;
use crate::view::sheet::paint;
use crate::watchdog::Audience;

/// Events come in bursts, and the progress is read once after each.
const SETTLING: Duration = Duration::from_millis(200);
const LIVE_GAP: Duration = Duration::from_secs(1);
const PLAIN_GAP: Duration = Duration::from_secs(5);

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
    pub fn open(home: &Home) -> Self {
        let ((messages, received), home) = (mpsc::channel(), home.clone());
        let printer = std::thread::spawn(move || show(&home, &received));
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

/// On a terminal a live line stays below the events. Elsewhere a change of progress is a line too.
fn show(home: &Home, messages: &Receiver<Message>) {
    let live = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
        .with_style(ProgressStyle::with_template("{wide_msg}").expect("a valid template"));
    let (zone, mut last_cards, mut gap) = (TimeZone::system(), String::new(), Duration::MAX);
    loop {
        match messages.recv_timeout(gap) {
            Ok(message) => {
                live.suspend(|| match message {
                    Message::Event(event) => print::line(events::line(&event, &zone)),
                    Message::Warning(text) => print::warning(text),
                });
                gap = SETTLING;
            }
            Err(RecvTimeoutError::Timeout) if !live.is_hidden() => {
                if let Some(progress) = Progress::read(home) {
                    live.set_message(paint(&progress.line()));
                }
                gap = LIVE_GAP;
            }
            Err(RecvTimeoutError::Timeout) if !Cards::file(home).exists() => gap = Duration::MAX,
            Err(RecvTimeoutError::Timeout) => {
                let cards = Progress::read(home).map(|progress| progress.cards);
                if let Some(cards) = cards.filter(|it| !it.is_empty() && *it != last_cards) {
                    print::line(events::remark("progress", &cards, Time::now(), &zone));
                    last_cards = cards;
                }
                gap = PLAIN_GAP;
            }
            Err(RecvTimeoutError::Disconnected) => return live.finish_and_clear(),
        }
    }
}
