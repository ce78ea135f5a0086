//! Carrying out skips and rewinds. After a crash at any point, it can be done again.

use platform::Lock;
use serde::{Deserialize, Serialize};

use super::position::CardPosition;
use super::{
    CourseChange, CourseRequest, REQUEST, drop_work, dropped_refs_prefix, note_skip, path,
    work_lock,
};
use crate::cards::ledger::{Ledger, LedgerEntry};
use crate::cards::{escalation, reset, state};
use crate::clock::Time;
use crate::config::options::Options;
use crate::diagnostics::LogError;
use crate::git::Repo;
use crate::home::Home;
use crate::home::cards::CardStatus;
use crate::home::file::{self, FileError};
use crate::home::launch::Launch;
use crate::ids::CardId;
use crate::pause;
use crate::refusal::Refusal;
use crate::waits::{self, Reply};

const SETTLEMENT: &str = "settlement";

/// What came of a request, for the command that made it.
#[derive(Default, Serialize, Deserialize)]
pub struct Settlement {
    /// They hold what was dropped.
    pub refs: Vec<String>,
    /// Its cause and its next step.
    pub refusal: Option<(String, String)>,
}

impl Settlement {
    pub fn of(home: &Home, card: &CardId, it: &CourseRequest) -> Result<Option<Self>, FileError> {
        file::read(&path(home, card, &it.id, SETTLEMENT))
    }

    pub fn record(&self, home: &Home, card: &CardId, it: &CourseRequest) -> Result<(), FileError> {
        file::write(&path(home, card, &it.id, SETTLEMENT), self)?;
        file::remove(&path(home, card, &it.id, REQUEST))
    }
}

/// Does nothing while a runner works on the card, or another process settles or resets it. A failure
/// is no answer to a request if a stop `may_be_the_cause`.
pub fn settle(
    home: &Home,
    repo: &Repo,
    id: &CardId,
    may_be_the_cause: impl Fn() -> bool,
) -> Result<(), Refusal> {
    let is_at_work = || {
        let path = work_lock(home, id);
        Lock::holder(&path).map(|it| it.is_some()).map_err(file::unwritable(&path))
    };
    if CourseRequest::pending(home, id).is_empty() || is_at_work()? {
        return Ok(());
    }
    // A runner takes its lock and then looks at this one, so at least one of us sees the other.
    let Some(lock) = reset::try_lock(home, id)? else { return Ok(()) };
    let card = SettledCard { home, repo, id };
    let requests = if is_at_work()? { Vec::new() } else { CourseRequest::pending(home, id) };
    let settled = requests.iter().try_for_each(|request| {
        if Settlement::of(home, id, request)?.is_none() {
            let prefix = dropped_refs_prefix(home, id);
            let refusal = match card.carry_out(request, &format!("{prefix}{}", request.id)) {
                Err(refusal) if refusal.may_pass || may_be_the_cause() => return Err(refusal),
                done => done.err().map(|it| (it.cause, it.next_step)),
            };
            let names = repo.history().tips(&prefix)?.into_keys();
            let refs =
                names.filter(|it| it.starts_with(&request.id)).map(|it| prefix.clone() + &it);
            let refs = Vec::from_iter(refs);
            refs.iter().for_each(|name| tracing::info!("{id}: dropped work is kept on {name}"));
            Settlement { refs, refusal }.record(home, id, request)?;
        }
        Ok(file::remove(&path(home, id, &request.id, REQUEST))?)
    });
    drop(lock);
    state::wake_runner(home);
    settled
}

struct SettledCard<'a> {
    home: &'a Home,
    repo: &'a Repo,
    id: &'a CardId,
}

impl SettledCard<'_> {
    fn carry_out(&self, request: &CourseRequest, name: &str) -> Result<(), Refusal> {
        let (home, card, id, at) = (self.home, self.id, request.id.clone(), Time::now());
        self.stop_processes()?;
        let position = CardPosition::read(home, self.repo, &state::read(home)?, card)?;
        let branch = position.card.branch.as_deref().unwrap_or_default();
        let mut ledger = Ledger::open(home, card)?;
        if !ledger.history().steering_ids.contains(&id) {
            let entry = match request.change {
                CourseChange::Skip(task) => {
                    let in_hand = position.task_in_hand() == Some(task);
                    if in_hand {
                        drop_work(home, self.repo, card, branch, None, name)
                            .or_log("drop a skipped task's work");
                    }
                    LedgerEntry::Skipped { id, at, task, in_hand }
                }
                CourseChange::RewindTo(task) => {
                    let (sha, kept) = position.commit_ending(task)?;
                    drop_work(home, self.repo, card, branch, Some(&sha), name)?;
                    pause::note_rewind(home, branch, &sha)?;
                    LedgerEntry::Rewound { id, at, task, sha, kept }
                }
            };
            if !matches!(entry, LedgerEntry::Skipped { in_hand: false, .. }) {
                waits::answer_questions(home, card, &Reply::Cleared)?;
                waits::forget(home, card);
            }
            ledger.record(entry)?;
        }
        state::update(home, |cards| {
            let entry = state::card(cards, card)?;
            match request.change {
                CourseChange::Skip(task) => note_skip(entry, task),
                CourseChange::RewindTo(_) => {
                    entry.session_id = None;
                    entry.checked_sha = None;
                    entry.merge_sha = None;
                }
            }
            let has_ended = matches!(entry.status, CardStatus::Shipped | CardStatus::Escalated);
            if has_ended && ledger.history().escalation.is_none() {
                file::remove(&escalation::question_file(home, card))?;
                state::mark(entry, CardStatus::Staged);
            }
            Ok(())
        })
    }

    /// Those that a runner which died has left.
    fn stop_processes(&self) -> Result<(), Refusal> {
        let options = Launch::read(self.home)?.map_or_else(Options::default, |it| it.options);
        let trees = waits::trees(self.home, self.id);
        let survivors =
            pause::stop_minding_git(self.home, self.repo, trees, options.limits.grace.0);
        if survivors.is_empty() {
            return Ok(());
        }
        let cause =
            format!("some of the card's processes outlived SIGKILL: {}", survivors.join("; "));
        Err(Refusal::new(cause, "try again once they have gone"))
    }
}
