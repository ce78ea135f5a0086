//! Parking a card with a question for its owner, and the answer that frees it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::ledger::{CardHistory, Escalation, Ledger, LedgerEntry, OwnersCommand};
use super::outcome::TurnOutcome;
use super::state;
use crate::clock::Time;
use crate::config::options::Options;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::cards::{Card, CardStatus, Cards};
use crate::home::file::{self, FileError};
use crate::home::outbox::Notice;
use crate::ids::CardId;
use crate::refusal::Refusal;
use crate::text::{clipped, printable, printable_lines};
use crate::waits::{self, Reply};

const LONGEST_SUMMARY: usize = 400;

/// What an answer did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answered {
    Freed,
    EndedAWait,
    /// The card had asked nothing. Its next brief has the ruling.
    Noted,
}

pub fn question_file(home: &Home, id: &CardId) -> PathBuf {
    home.escalations_dir().join(format!("{id}.md"))
}

/// After a crash it can be called again: the ledger's question stands, and nobody is told twice.
pub fn escalate(
    home: &Home,
    id: &CardId,
    question: &str,
    failed: Option<OwnersCommand>,
) -> Result<(), Refusal> {
    // Under the lock, so that an answer sent by the notification finds the card escalated.
    state::update(home, |cards| {
        let card = state::card(cards, id)?;
        let mut ledger = Ledger::open(home, id)?;
        let escalation = match ledger.history().escalation.clone() {
            Some(begun) => begun,
            None => {
                // The owner has been told of a failure that was only tried again.
                let told = ledger.history().retried.as_ref().filter(|it| it.failed == failed);
                let id = told.map_or_else(|| uuid::Uuid::new_v4().to_string(), |it| it.id.clone());
                let question = question.trim().into();
                let escalation = Escalation { id, at: Time::now(), question, failed };
                ledger.record(LedgerEntry::Escalated(escalation.clone()))?;
                escalation
            }
        };
        let (summary, answer) = (summary(&escalation.question), answer_command(home, id));
        let page = format!("# {id}: {}\n\nTo answer:\n\n    {answer}\n", escalation.question);
        let page = printable_lines(&page.replace('\t', "    ").replace("\r\n", "\n"));
        let (folder, path) = (home.escalations_dir(), question_file(home, id));
        file::create_folder(&folder).map_err(file::unwritable(&folder))?;
        file::write_bytes(&path, page.as_bytes())?;
        Notice::new("escalation", format!("card {id} needs you: {summary}"))
            .with("card", &**id)
            .with("question", path.to_string_lossy())
            .with("answerCommand", answer)
            .post_once(home, &escalation.id)?;
        state::mark(card, CardStatus::Escalated);
        tracing::info!("{id}: escalated; its question is in {}", path.display());
        Ok(())
    })
}

/// Why the card is escalated, if it is.
pub fn question(home: &Home, id: &CardId) -> Option<String> {
    Some(CardHistory::read(home, id).or_log("read a ledger")?.escalation?.question)
}

/// The first line of its question. Another runner has no ledger, and only writes a page.
pub fn headline(home: &Home, id: &CardId) -> Option<String> {
    let page = || {
        fs::read(question_file(home, id)).ok().map(|it| String::from_utf8_lossy(&it).into_owned())
    };
    let question = question(home, id).or_else(page)?;
    let first =
        question.lines().find(|line| !line.trim().is_empty())?.trim_start_matches(['#', ' ']);
    Some(summary(first.strip_prefix(&format!("{id}: ")).unwrap_or(first)))
}

/// Gives an escalated card a fresh set of attempts. Any other is left as it is.
pub fn free(home: &Home, id: &CardId) -> Result<(), Refusal> {
    restage_if_escalated(home, id, LedgerEntry::Freed { at: Time::now() })
}

pub(super) fn restage_if_escalated(
    home: &Home,
    id: &CardId,
    entry: LedgerEntry,
) -> Result<(), Refusal> {
    state::update(home, |cards| match state::card(cards, id)? {
        card if card.status == CardStatus::Escalated => restage(home, id, card, entry),
        _ => Ok(()),
    })
}

/// For `--include-escalated`, which does not apply to issues.
pub fn free_escalated(home: &Home, options: &Options) -> Result<(), Refusal> {
    let cards = state::read(home)?;
    let ordinary = escalated(&cards, options).filter(|(_, card)| card.issue.is_none());
    ordinary.map(|(id, _)| id).try_for_each(|id| free(home, id))
}

/// Frees each card that escalated over a check or a setup which the owner has since changed. With
/// `unchanged_too` the others have theirs run again, in case its cause has been mended.
pub fn retry_commands(home: &Home, options: &Options, unchanged_too: bool) -> Result<(), Refusal> {
    for (id, card) in escalated(&state::read(home)?, options) {
        let escalation = CardHistory::read(home, id)?.escalation;
        let Some(command) = escalation.and_then(|it| it.failed) else { continue };
        if !command.is_among(&options.runner) {
            free(home, id)?;
        } else if unchanged_too && card.issue.is_none() {
            restage_if_escalated(home, id, LedgerEntry::Retried { at: Time::now() })?;
        }
    }
    Ok(())
}

/// Those that `--cards` admits.
pub(super) fn escalated<'a>(
    cards: &'a Cards,
    options: &'a Options,
) -> impl Iterator<Item = (&'a CardId, &'a Card)> {
    let chosen = &options.runner.cards;
    let parked = cards.in_order().filter(|(_, card)| card.status == CardStatus::Escalated);
    parked.filter(|(id, _)| chosen.is_empty() || chosen.contains(id))
}

pub fn answer(home: &Home, id: &CardId, ruling: &str) -> Result<Answered, Refusal> {
    state::refuse_another_runners(home)?;
    if ruling.trim().is_empty() {
        return Err(Refusal::new("the answer is empty", answer_command(home, id)));
    }
    let answered = state::update(home, |cards| {
        let card = state::card(cards, id)?;
        if card.status == CardStatus::Shipped {
            return Err(Refusal::new(
                format!("card {id} has shipped, so no agent would read the answer"),
                format!("add a card that follows it: tribe add PLAN.md --after {id}"),
            ));
        }
        // A crash or a pause may have come between the question and the card's status.
        let escalated = CardHistory::read(home, id)?.escalation.map(|it| it.question);
        let escalated = escalated.or(unescalated_question(home, id)?);
        let flagged = waits::open_questions(home, id)?.into_iter().map(|wait| wait.flag.reason);
        record_ruling(home, id, escalated.clone().into_iter().chain(flagged), ruling)?;
        let reply = Reply::Ruling { text: ruling.trim().to_owned() };
        let ended = waits::answer_questions(home, id, &reply)?;
        if card.status == CardStatus::Escalated || escalated.is_some() {
            return restage(home, id, card, LedgerEntry::Freed { at: Time::now() })
                .map(|()| Answered::Freed);
        }
        Ok(if ended.is_empty() { Answered::Noted } else { Answered::EndedAWait })
    })?;
    state::wake_runner(home);
    Ok(answered)
}

/// What the agent asked as its last turn ended, if no runner is there to escalate it.
fn unescalated_question(home: &Home, id: &CardId) -> Result<Option<String>, FileError> {
    Ok(match CardHistory::read(home, id)?.unanswered() {
        Some(TurnOutcome::Asked { question }) if !state::has_live_runner(home) => {
            Some(question.clone())
        }
        _ => None,
    })
}

/// All of `answers.md`, which the owner may also write by hand.
pub fn rulings(home: &Home) -> Result<String, FileError> {
    Ok(String::from_utf8_lossy(&rulings_as_saved(home)?).into_owned())
}

fn rulings_as_saved(home: &Home) -> Result<Vec<u8>, FileError> {
    match fs::read(home.answers_file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(|error| FileError::Unreadable { path: home.answers_file(), error }),
    }
}

fn record_ruling(
    home: &Home,
    id: &CardId,
    asked: impl Iterator<Item = String>,
    ruling: &str,
) -> Result<(), FileError> {
    let mut all = rulings_as_saved(home)?;
    let gap = if all.is_empty() { "" } else { "\n" };
    let asked: String = asked.map(|asked| format!("> {}\n\n", summary(&asked))).collect();
    // A heading in the ruling would pass for the start of another.
    let ruling = format!("\n{}", ruling.trim()).replace("\n## ", "\n### ");
    all.extend(format!("{gap}## {id}, {}\n\n{asked}{}\n", Time::now(), &ruling[1..]).bytes());
    file::write_bytes(&home.answers_file(), &all)
}

fn restage(home: &Home, id: &CardId, card: &mut Card, entry: LedgerEntry) -> Result<(), Refusal> {
    Ledger::open(home, id)?.record(entry)?;
    file::remove(&question_file(home, id))?;
    state::mark(card, CardStatus::Staged);
    Ok(())
}

fn summary(question: &str) -> String {
    clipped(&printable(question.lines().next().unwrap_or_default()), LONGEST_SUMMARY)
}

pub fn answer_command(home: &Home, id: &CardId) -> String {
    home.command(&format!("answer {id} 'YOUR RULING'"))
}
