//! Archiving an ended campaign. Only what its base already holds is removed from the repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use platform::Lock;

use super::checkout::Checkout;
use super::mainline::Mainline;
use super::{graph, start, state};
use crate::git::{GitError, Repo};
use crate::home::cards::{CardStatus, Cards};
use crate::home::pause_record::PauseRecord;
use crate::home::status::Status;
use crate::home::{Home, file};
use crate::refusal::{OrRefuse, Refusal};
use crate::tree::foreign::campaign_tree;

/// What tribe puts in a home. Any folder can be a home, so nothing else in it is moved. The
/// watchdog's folder holds the lock, and goes last.
const OUR_FILES: &str = "campaign-state.json .campaign-state.lock campaign-report.json \
    campaign-report.md .runner.lock .runner.owner .runner.idle .runner.taken STOP answers.md \
    outbox.jsonl attempts escalations github runs waits worktrees watchdog";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Thing {
    /// By its card.
    Worktree(String),
    Branch(String),
    Ref(String),
}

pub struct Item {
    pub thing: Thing,
    /// None if it is to be removed.
    pub kept_because: Option<String>,
}

pub struct Cleaning {
    home: Home,
    repo: Option<Repo>,
    pub items: Vec<Item>,
    pub archive: PathBuf,
    _lock: Lock,
}

impl Cleaning {
    /// Changes nothing, and keeps any watchdog from starting until it is dropped.
    pub fn survey(home: &Home, repo: Option<Repo>) -> Result<Self, Refusal> {
        state::refuse_another_runners(home)?;
        if !home.watchdog_dir().is_dir() {
            let cause = format!("there is no campaign at {}", home.path().display());
            return Err(Refusal::new(cause, "`tribe ls` lists the campaigns"));
        }
        let lock = Lock::try_take(&home.watchdog_lock());
        let lock = lock.map_err(file::unwritable(&home.watchdog_lock()))?;
        let is_empty = campaign_tree(home)?.is_empty().unwrap_or(false);
        let lock = lock.filter(|_| is_empty).ok_or_else(|| {
            let next_step = format!("let it end, or stop it: {}", home.command("pause now"));
            Refusal::new("the campaign is still running", next_step)
        })?;
        let items = repo.as_ref().map(|repo| items(home, repo)).transpose()?.unwrap_or_default();
        Ok(Self { home: home.clone(), repo, items, archive: archive_of(home), _lock: lock })
    }

    /// What git refuses to remove is kept, with git's reason.
    pub fn carry_out(&mut self) -> Result<(), Refusal> {
        if let Some(repo) = &self.repo {
            for (id, _) in Cards::read(&self.home)?.unwrap_or_default().in_order() {
                Checkout::forget(&self.home, repo, id);
            }
            for item in self.items.iter_mut().filter(|item| item.kept_because.is_none()) {
                let removed = remove(&self.home, repo, &item.thing);
                item.kept_because = removed.err().map(|error| error.to_string());
            }
        }
        file::create_folder(&self.archive).map_err(file::unwritable(&self.archive))?;
        for name in OUR_FILES.split_whitespace() {
            let (from, to) = (self.home.path().join(name), self.archive.join(name));
            if from.symlink_metadata().is_ok() {
                let attempt = format_args!("cannot move {} to {}", from.display(), to.display());
                fs::rename(&from, &to)
                    .or_refuse(attempt, "check that both folders are writable")?;
            }
        }
        let _ = fs::remove_dir(self.home.path());
        let mut moved = file::list(&self.archive.join("worktrees"));
        moved.retain(|folder| folder.join(".git").is_file());
        if let Some(repo) = self.repo.as_ref().filter(|_| !moved.is_empty()) {
            repo.git().args(["worktree", "repair"]).args(&moved).run()?;
        }
        Ok(())
    }
}

/// Beside the campaigns of its repository, where no command mistakes it for one; or, for a home that
/// is any other folder, inside it.
fn archive_of(home: &Home) -> PathBuf {
    let campaigns = home.path().parent().filter(|parent| parent.ends_with("campaigns"));
    let stamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ");
    let place = campaigns.and_then(Path::parent).unwrap_or(home.path());
    place.join("archive").join(format!("{}-{stamp}", home.name()))
}

fn items(home: &Home, repo: &Repo) -> Result<Vec<Item>, Refusal> {
    let mainline = Mainline::of(home, repo)?;
    let cards = Cards::read(home)?.unwrap_or_default();
    let (mut items, mut finished) = (Vec::new(), BTreeSet::new());
    let unmerged = || Some("it is not merged".to_owned());
    for (id, card) in cards.in_order().filter(|(id, _)| graph::is_id(id)) {
        let Some(branch) = card.branch.as_ref().filter(|it| start::is_ours(it)) else { continue };
        let tip = mainline.history.resolve(&format!("refs/heads/{branch}"))?;
        let is_merged = tip.as_ref().map_or(Ok(false), |tip| mainline.holds(tip))?;
        let mut kept_because = if is_merged { None } else { unmerged() };
        if let Some(checkout) = Checkout::find(home, repo, id) {
            let unshared = || checkout.unshared_commits().unwrap_or_else(|it| Some(it.to_string()));
            kept_because = checkout.loose_ends(branch)?.or(kept_because).or_else(unshared);
            items.push(Item {
                thing: Thing::Worktree(id.clone()),
                kept_because: kept_because.clone(),
            });
        }
        if kept_because.is_none() && card.status == CardStatus::Shipped {
            finished.insert(id);
        }
        let kept_because = kept_because.map(|_| "its worktree is kept".to_owned());
        let kept_because = if is_merged { kept_because } else { unmerged() };
        items.extend(tip.map(|_| Item { thing: Thing::Branch(branch.clone()), kept_because }));
    }

    // What a pause saved of a card is a draft of what that card went on to ship.
    let saved = pauses(home).into_iter().flat_map(|pause| pause.worktrees);
    let drafts = saved.filter(|it| it.card.as_ref().is_some_and(|card| finished.contains(card)));
    let drafts: BTreeSet<_> = drafts.filter_map(|worktree| worktree.saved_as).collect();
    let prefix = format!("refs/tribe/{}/", home.digest());
    for (name, tip) in mainline.history.tips(&prefix)? {
        let name = format!("{prefix}{name}");
        let is_spent = drafts.contains(&name) || mainline.holds(&tip)?;
        items
            .push(Item { thing: Thing::Ref(name), kept_because: unmerged().filter(|_| !is_spent) });
    }
    Ok(items)
}

fn pauses(home: &Home) -> Vec<PauseRecord> {
    let archived = file::list(&PauseRecord::archive_dir(home));
    let archived = archived.iter().filter_map(|path| file::read(path).ok()?);
    let latest = Status::read(home).ok().flatten().and_then(|it| it.pause?.record().cloned());
    archived.chain(latest).collect()
}

fn remove(home: &Home, repo: &Repo, thing: &Thing) -> Result<(), GitError> {
    match thing {
        Thing::Worktree(id) => Checkout::find(home, repo, id).map_or(Ok(()), |it| it.remove(repo)),
        Thing::Branch(name) => repo.git().args(["branch", "--delete", "--force", name]).run(),
        Thing::Ref(name) => repo.git().args(["update-ref", "-d", name]).run(),
    }
}
