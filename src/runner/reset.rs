//! Starting a card over, with its old work kept on refs.

use std::time::{Duration, Instant};

use super::assignment::Assignment;
use super::checkout::{self, Checkout};
use super::ledger::{Entry, Ledger};
use super::{escalation, start, state};
use crate::clock::Time;
use crate::git::{Repo, Sha, save, status};
use crate::home::cards::{Card, CardStatus};
use crate::home::{Home, file};
use crate::refusal::Refusal;
use crate::waits;

const TIME_TO_SAVE: Duration = Duration::from_secs(600);

/// Returns the refs that hold the old work. After a crash it can be run again.
pub fn reset(home: &Home, repo: &Repo, id: &str) -> Result<Vec<String>, Refusal> {
    state::refuse_another_runners(home)?;
    let kept = state::update(home, |cards| {
        let card = state::card(cards, id)?;
        refuse_while_at_work(home, id, card)?;
        let kept = put_away(home, repo, id, card)?;
        if let Ok(latest) = Assignment::original(repo.root(), id, card) {
            latest.keep(home, id)?;
            latest.note_in(card);
        }
        Ledger::open(home, id)?.record(Entry::Reset { at: Time::now() })?;
        file::remove(&escalation::question_file(home, id))?;
        waits::forget(home, id);
        (card.branch, card.base_sha, card.session_id) = (None, None, None);
        (card.pr, card.merge_sha) = (None, None);
        state::mark(card, CardStatus::Staged);
        Ok(kept)
    })?;
    state::wake_runner(home);
    Ok(kept)
}

fn refuse_while_at_work(home: &Home, id: &str, card: &Card) -> Result<(), Refusal> {
    let has_processes = waits::trees(home, id).iter().any(|it| !it.is_empty().unwrap_or(false));
    if has_processes || (card.status == CardStatus::Running && state::has_live_runner(home)) {
        let next_step = format!("stop it first: {}", home.command("pause now"));
        return Err(Refusal::new(format!("card {id} is being worked on"), next_step));
    }
    Ok(())
}

/// Nothing is removed until all of it is on a ref.
fn put_away(home: &Home, repo: &Repo, id: &str, card: &Card) -> Result<Vec<String>, Refusal> {
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ");
    let name = format!("refs/tribe/{}/reset/{id}/{stamp}", home.digest());
    let branch = card.branch.as_ref().map(|branch| format!("refs/heads/{branch}"));
    let tip = branch.map(|branch| repo.history().resolve(&branch)).transpose()?.flatten();
    let checkout = Checkout::find(home, repo, id);

    let mut kept = Vec::new();
    let head = checkout.as_ref().map(|checkout| save_worktree(checkout, &name)).transpose()?;
    kept.extend(head.is_some().then(|| name.clone()));
    if let Some(tip) = tip.as_ref().filter(|&tip| head.flatten().as_ref() != Some(tip)) {
        let name = if kept.is_empty() { name } else { format!("{name}-branch") };
        repo.git().args(["update-ref", &name, tip, ""]).run()?;
        kept.push(name);
    }

    match checkout {
        Some(checkout) => checkout.remove(repo)?,
        None => Checkout::forget(home, repo, id),
    }
    if let Some(branch) = card.branch.as_ref().filter(|it| tip.is_some() && start::is_ours(it)) {
        repo.git().args(["branch", "--delete", "--force", branch]).run()?;
    }
    Ok(kept)
}

/// Points `name` at the worktree as it stands, and returns the commit that was checked out.
fn save_worktree(checkout: &Checkout, name: &str) -> Result<Option<Sha>, Refusal> {
    if let Some(cause) = checkout.unshared_commits()? {
        let folder = checkout.path().display();
        let next_step = format!("in {folder}, push them or remove the submodule; then try again");
        return Err(Refusal::new(cause, next_step));
    }
    let worktree = checkout.worktree();
    let status = status::read(worktree.git())?;
    let selection = save::select(worktree, &status.changes, u64::MAX);
    if !selection.left_out.is_empty() {
        return Err(Refusal::new(
            format!("a ref cannot hold {}", checkout::list(&selection.left_out)),
            format!("move that out of {}, then try again", checkout.path().display()),
        ));
    }
    match &status.head {
        Some(head) if status.changes.is_empty() => {
            worktree.git().args(["update-ref", name, head, ""]).run()?;
        }
        _ => save::commit(worktree, &status, &selection, name, Instant::now() + TIME_TO_SAVE)?,
    }
    Ok(status.head)
}
