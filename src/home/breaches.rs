//! `watchdog/ceilings.jsonl`: each time that a tree passed a ceiling. The keepers write it.

use std::fmt;
use std::path::PathBuf;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{Home, file};
use crate::clock::Time;
use crate::config::ceilings::Ceiling;
use crate::diagnostics::LogError;
use crate::ids::CardId;
use crate::text::{count, printable};

const MOST_TOLD: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Breach {
    pub at: Time,
    pub card: Option<CardId>,
    /// The card's attempt or, with no card, the launch.
    pub attempt: u32,
    #[serde(flatten)]
    pub ceiling: Ceiling,
    /// In the ceiling's unit. None if the kernel kept the tree from passing it.
    pub used: Option<u64>,
    /// The name of the chief process that was killed, if that was seen.
    pub program: Option<String>,
    pub killed: usize,
    /// Whether the process that the tree began with was among them.
    pub ended_command: bool,
    /// Counted from 1 in each tree.
    pub number: u32,
}

/// The two ways in which an agent hears of a breach.
#[derive(Clone, Copy)]
pub enum Telling {
    Hook,
    Brief,
}

impl Breach {
    pub fn file(home: &Home) -> PathBuf {
        home.watchdog_dir().join("ceilings.jsonl")
    }

    /// Oldest first.
    pub fn all(home: &Home) -> Vec<Self> {
        file::read_lines(&Self::file(home)).or_log("read the breaches").unwrap_or_default()
    }

    /// With no card, those of a campaign that has none.
    pub fn of_card(home: &Home, card: Option<&CardId>) -> Vec<Self> {
        let mut breaches = Self::all(home);
        breaches.retain(|breach| breach.card.as_ref() == card);
        breaches
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ceiling = self.ceiling;
        match (self.used, ceiling) {
            (Some(bytes), Ceiling::Memory(_)) => {
                write!(f, "{ceiling} was passed, with {} in use, and tribe ", ByteSize(bytes))
            }
            (Some(all), Ceiling::Processes(_)) => {
                write!(f, "{ceiling} was passed, with {all} running, and tribe ")
            }
            (None, _) => write!(f, "{ceiling} was reached, and the kernel "),
        }?;
        match (self.program.as_ref().map(printable), self.killed) {
            (_, 0) => f.write_str("refused to start more threads"),
            (None, all) => write!(f, "killed {}", count(all, "process")),
            (Some(name), 1) => write!(f, "killed `{name}`"),
            (Some(name), all) => write!(f, "killed `{name}` and {} more", all - 1),
        }
    }
}

/// What the agent of a card, or of a campaign without cards, has yet to hear in one way.
pub struct UntoldBreaches {
    breaches: Vec<Breach>,
    /// How many the agent has had in all, told or not.
    total: usize,
    markers: Vec<PathBuf>,
}

impl UntoldBreaches {
    /// A brief repeats what a hook has said, since its session may be a new one.
    pub fn read(home: &Home, card: Option<&CardId>, telling: Telling) -> Self {
        let folder = card.map_or_else(|| home.watchdog_dir(), |card| home.card_dir(card));
        let names: &[&str] = match telling {
            Telling::Hook => &["ceilings-told.json"],
            Telling::Brief => &["ceilings-briefed.json", "ceilings-told.json"],
        };
        let markers = Vec::from_iter(names.iter().map(|name| folder.join(name)));
        let mut breaches = Breach::of_card(home, card);
        let total = breaches.len();
        if total > 0 {
            let told: usize = file::read_or_log(&markers[0]).unwrap_or(0);
            breaches.drain(..told.clamp(total.saturating_sub(MOST_TOLD), total));
        }
        Self { breaches, total, markers }
    }

    pub fn in_words(&self) -> Option<String> {
        words_for_an_agent(&self.breaches)
    }

    pub fn mark_told(&self) {
        for marker in self.markers.iter().filter(|_| !self.breaches.is_empty()) {
            file::write_unsynced(marker, &self.total).or_log("note a breach as told");
        }
    }
}

pub fn words_for_an_agent(breaches: &[Breach]) -> Option<String> {
    let list: String = breaches.iter().map(|breach| format!("- {breach}\n")).collect();
    (!list.is_empty()).then(|| {
        format!(
            "The owner has set a ceiling on what the processes of this work may use together, and \
             it was hit:\n\n{list}\nThe same command would be killed again. Do the work with less at a \
             time, or find out why it needs so much."
        )
    })
}
