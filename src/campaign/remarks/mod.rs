//! What the owner should know of a card before trusting it.

mod frameworks;
pub(super) mod search;
pub(super) mod settings;
mod source;
mod test_cases;
mod test_losses;
#[cfg(test)]
mod tests;
pub(super) mod turns;

use serde::{Deserialize, Serialize};
pub use settings::named_paths;

use super::cards::CardDetail;
use crate::home::breaches::Breach;
use crate::ids::CardId;
use crate::outside::{self, OutsideReport};
use crate::text;

const GAPS_NAMED: usize = 8;
const NAMES_GIVEN: usize = 3;
const LONGEST_NAME: usize = 80;
const UNCHECKED: &str = "unchecked, since no --check or --task-check was run";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub kind: RemarkKind,
    /// None for one about the whole card.
    pub task: Option<u32>,
    /// It follows the card's id, the task if there is one, and a colon.
    pub text: String,
}

/// In order of importance, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemarkKind {
    MovedSinceCheck,
    /// Deleted, commented out or emptied.
    TestsRemoved,
    TestsSkipped,
    /// The agent's last words warn of something.
    AgentWarning,
    /// The check's own files, the settings of tests or of a linter, or CI.
    CheckChanged,
    OutsideChange,
    Conflict,
    /// Its changes were too large to be searched, or git failed.
    Unread,
    /// Its processes hit `--max-memory` or `--max-processes`.
    Ceiling,
    Denied,
    EmptyCommit,
    Unchecked,
}

impl Remark {
    /// With nothing that the agent said or tried to run, and no name from the owner's checkout.
    pub fn own_words(&self) -> &str {
        match self.kind {
            RemarkKind::AgentWarning => "its agent's last words hold a warning",
            RemarkKind::Denied => "its agent was denied a tool",
            RemarkKind::OutsideChange => "it made a change outside its card",
            _ => &self.text,
        }
    }
}

/// One for all of a card's breaches.
pub(super) fn of_breaches(all: &[Breach], card: &CardId) -> Option<Remark> {
    let own = Vec::from_iter(all.iter().filter(|breach| breach.card.as_ref() == Some(card)));
    let text = match own[..] {
        [] => return None,
        [only] => only.to_string(),
        [.., last] => format!("it hit a ceiling {} times; the last time, {last}", own.len()),
    };
    Some(Remark { kind: RemarkKind::Ceiling, task: None, text })
}

/// Adds those that follow from how the card stands, and puts all in order.
pub(super) fn complete(card: &mut CardDetail, outside: &OutsideReport) {
    let changes = outside.changes.iter().filter(|it| it.card == card.id).map(|it| &*it.text);
    let changes = changes.chain(card.took_stash.then_some(outside::STASH_WARNING));
    let changes = changes.map(|text| (RemarkKind::OutsideChange, Some(format!("it {text}"))));
    let conflict =
        card.conflict.as_ref().filter(|it| !it.is_resolved && card.is_left_to_the_owner());
    let conflict =
        conflict.map(|it| format!("it conflicts with {}, in {}", it.target, some_of(&it.files)));
    let empty = "it has shipped, but its work changes no file";
    let standing = [
        (RemarkKind::MovedSinceCheck, card.moved.as_ref().map(ToString::to_string)),
        (RemarkKind::Conflict, conflict),
        (RemarkKind::EmptyCommit, card.changes_no_file.then(|| empty.to_owned())),
        (RemarkKind::Unchecked, card.is_unchecked.then(|| UNCHECKED.to_owned())),
    ];
    let standing = standing.into_iter().chain(changes);
    card.remarks
        .extend(standing.filter_map(|(kind, text)| Some(Remark { kind, task: None, text: text? })));
    card.remarks.sort_by_key(|remark| (remark.kind, remark.task));
}

/// A sentence for each remark that is wanted, the gravest first. What the owner has merged is
/// passed over, and one sentence serves for all the cards that are unchecked.
pub fn sentences(cards: &[CardDetail], words: impl Fn(&Remark) -> Option<&str>) -> Vec<String> {
    let mut all = Vec::new();
    let mut unchecked = Vec::new();
    for card in cards.iter().filter(|card| !card.is_dealt_with()) {
        all.extend(card.gap().map(|gap| (RemarkKind::Conflict, gap)));
        for (remark, words) in card.remarks.iter().filter_map(|it| Some((it, words(it)?))) {
            match remark.kind {
                RemarkKind::Unchecked => unchecked.push(&card.id),
                RemarkKind::EmptyCommit if card.changes_no_file && remark.task.is_some() => {}
                kind => all.push((kind, format!("{}: {words}", card.subject_of(remark)))),
            }
        }
    }
    // Many of one grave kind must not push the only one of another out of a short list.
    all.sort_by_key(|(kind, _)| *kind);
    let ranked = all.chunk_by(|a, b| a.0 == b.0).flat_map(|same| same.iter().enumerate());
    let mut all = Vec::from_iter(ranked);
    all.sort_by_key(|(rank, (kind, _))| (*kind > RemarkKind::Conflict, *rank));
    let unchecked = (!unchecked.is_empty()).then(|| format!("{}: {UNCHECKED}", some_of(unchecked)));
    let mut seen = std::collections::BTreeSet::new();
    all.into_iter()
        .map(|(_, (_, sentence))| sentence.clone())
        .chain(unchecked)
        .filter(|it| seen.insert(it.clone()))
        .collect()
}

/// For names that are other people's text.
fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let safe = |name: &str| text::clipped(&text::one_line(name), LONGEST_NAME);
    text::some_of(names.into_iter().map(|name| safe(name.as_ref())), NAMES_GIVEN)
}

impl CardDetail {
    fn subject_of(&self, remark: &Remark) -> String {
        let task =
            remark.task.map(|it| format!(", task {}", text::one_line(&self.task_ids.id_of(it))));
        format!("{}{}", self.id, task.unwrap_or_default())
    }

    /// A sentence that names the card and its missing tasks.
    pub fn gap(&self) -> Option<String> {
        let named = self.missing_tasks.iter().take(GAPS_NAMED).map(|id| text::one_line(id));
        let named = Vec::from_iter(named).join(", ");
        let subject = match self.missing_tasks.len() {
            0 => return None,
            1 => format!("task {named} is"),
            2..=GAPS_NAMED => format!("tasks {named} are"),
            all => format!("tasks {named} and {} more are", all - GAPS_NAMED),
        };
        Some(format!("{}: {subject} missing, with no commit though a later task has one", self.id))
    }
}
