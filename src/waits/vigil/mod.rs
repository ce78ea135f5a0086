//! Waiting, at no token cost, on behalf of an agent that has ended its turn.

mod decide;
mod watch;

use std::time::Duration;

use decide::{Cause, Jobs, Situation};
use watch::Watch;

use super::concern::Concern;
use super::deadlock::Graph;
use super::notes::Notebook;
use super::wait::{Resolver, Wait};
use super::words::{bullets, one_line, rounded};
use super::{sites, survey};
use crate::clock::Time;
use crate::home::Home;
use crate::home::cards::{CardStatus, Cards};

/// A job's end is noticed at once. This is for all else, which is in files.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// Git's own housekeeping detaches after a commit, and is not worth a notification.
const BRIEF_JOB: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Resume the session with this news.
    Wake(String),
    /// The card is deadlocked. This is the question for its owner.
    Escalate(String),
}

pub struct Vigil {
    home: Home,
    card: String,
    stale_wait: Duration,
    begun: Time,
    watch: Watch,
    wait: Option<Wait>,
    /// The `since` of a wait that has had its stale wake, and no longer counts.
    outwaited_since: Option<Time>,
    peers: Vec<String>,
    has_reported_jobs: bool,
    reported_since: Option<Time>,
}

impl Vigil {
    /// None if there is nothing to wait for.
    pub fn begin(home: &Home, card: &str, stale_wait: Duration) -> Option<Self> {
        let notes = Notebook::of_card(home, Some(card)).read();
        let mut vigil = Self {
            home: home.clone(),
            card: card.to_owned(),
            stale_wait,
            begun: Time::now(),
            watch: Watch::begin(home, card),
            wait: None,
            outwaited_since: notes.outwaited_since,
            peers: Vec::new(),
            has_reported_jobs: false,
            reported_since: None,
        };
        vigil.wait = vigil.own_wait(&Wait::all(home).unwrap_or_default());
        // A job that has had its stale wake is waited for again only if the agent asks for that.
        let has_new_job = vigil.watch.running().any(|job| !notes.outwaited.contains(&job.id));
        if has_new_job || !vigil.wait.as_ref().is_some_and(|wait| !wait.is_on_a_peer()) {
            vigil.watch.excused = notes.outwaited;
        }
        if vigil.wait.is_none() && vigil.watch.look() == Jobs::None {
            return None;
        }
        let cards = Cards::read(home).ok().flatten().unwrap_or_default().cards.into_iter();
        let peers = cards.filter(|(id, peer)| id != card && !decide::has_ended(peer.status));
        vigil.peers = peers.map(|(id, _)| id).collect();
        Some(vigil)
    }

    /// Whether it waits on another card or a person, and so should not keep others from starting.
    pub fn waits_on_others(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| wait.flag.resolver != Resolver::External)
    }

    /// Blocks for a quarter of a second at most.
    pub fn step(&mut self) -> Option<Verdict> {
        self.look().or_else(|| {
            self.watch.sleep(LOOK_INTERVAL);
            (self.watch.look() == Jobs::Ended).then(|| self.look())?
        })
    }

    fn look(&mut self) -> Option<Verdict> {
        let waits = Wait::all(&self.home).unwrap_or_default();
        let wait = self.own_wait(&waits);
        let was = std::mem::replace(&mut self.wait, wait.clone());
        let on_a_peer = wait.as_ref().filter(|wait| wait.is_on_a_peer());
        let cards = on_a_peer.and_then(|_| Cards::read(&self.home).ok()?).unwrap_or_default();
        if let Some(cycle) = on_a_peer.and_then(|_| self.deadlock(&cards)) {
            return Some(Verdict::Escalate(question(cycle, &waits)));
        }

        let jobs = match self.watch.look() {
            Jobs::None if wait.as_ref().is_some_and(|wait| self.missed_jobs_of(wait)) => {
                Jobs::Ended
            }
            jobs => jobs,
        };
        let waited = Time::now().since(wait.iter().fold(self.begun, |at, it| at.max(it.since)));
        let is_stale = waited >= self.stale_wait;
        let (card, peers, was, wait) = (&self.card, &self.peers, was.as_ref(), wait.as_ref());
        let situation =
            Situation { card, was, wait, jobs, is_stale, peers, cards: &cards, waits: &waits };
        let cause = situation.cause();
        if matches!(cause, None | Some(Cause::Stale)) {
            self.report(&waits, is_stale);
        }
        cause.map(|cause| Verdict::Wake(self.wake(cause, waited)))
    }

    fn own_wait(&self, waits: &[Wait]) -> Option<Wait> {
        let own = waits.iter().find(|wait| wait.card() == Some(&self.card));
        own.filter(|wait| Some(wait.since) != self.outwaited_since).cloned()
    }

    /// Whether the jobs that the wait was for ended before the turn did.
    fn missed_jobs_of(&self, wait: &Wait) -> bool {
        let is_gone = |id| !self.watch.excused.contains(id);
        wait.flag.resolver == Resolver::External && wait.jobs.iter().any(is_gone)
    }

    /// A card that is still in its turn may yet clear its wait, so it closes no cycle. The first
    /// card to find one marks them all, as its own escalation would otherwise wake the rest.
    fn deadlock(&self, cards: &Cards) -> Option<Vec<String>> {
        let is_in_turn =
            |card: &String| survey::agent_began(&sites::trees(&self.home, card)).is_some();
        let find = |waits: &mut Vec<Wait>| {
            if let Some(marked) = self.own_wait(waits)?.deadlock {
                return Some(marked);
            }
            let cycle = Graph::of(waits, cards).cycle_through(&self.card);
            let cycle = cycle.filter(|cycle| !cycle.iter().any(is_in_turn))?;
            for wait in waits {
                if cycle.iter().any(|card| Some(card.as_str()) == wait.card()) {
                    wait.deadlock = Some(cycle.clone());
                }
            }
            Some(cycle)
        };
        Wait::update(&self.home, find).ok()?
    }

    fn report(&mut self, waits: &[Wait], is_stale: bool) {
        let mut concerns = Vec::new();
        if !self.has_reported_jobs && (is_stale || Time::now().since(self.begun) >= BRIEF_JOB) {
            self.has_reported_jobs = true;
            let uncovered =
                self.watch.running().filter(|job| !waits.iter().any(|it| it.covers(job)));
            concerns.extend(uncovered.map(|job| Concern::JobWithoutWait { job }));
        }
        let unreported = self.wait.as_ref().filter(|wait| self.reported_since != Some(wait.since));
        if let Some(wait) = unreported.filter(|_| is_stale) {
            self.reported_since = Some(wait.since);
            concerns.push(Concern::StaleWait { wait: wait.clone() });
        }
        for concern in concerns {
            let _ = concern.post_once(&self.home, waits);
        }
    }

    fn wake(&mut self, cause: Cause, waited: Duration) -> String {
        let mut next = "Carry on with the card.";
        if cause == Cause::Stale {
            let _ = Notebook::of_card(&self.home, Some(&self.card)).update(|notes| {
                notes.outwaited = self.watch.running().map(|job| job.id).collect();
                notes.outwaited_since = self.wait.as_ref().map(|wait| wait.since);
            });
            next = "You are woken for this only once. To go on waiting, run `tribe waiting set` \
                    again; otherwise what still runs is stopped when you end your turn.";
        } else if self.wait.is_some() {
            let _ = Wait::clear(&self.home, Some(&self.card));
            next = "Your wait has been cleared. Carry on with the card.";
        }
        let why = match cause {
            Cause::JobsEnded => "the background work that you left has ended".to_owned(),
            Cause::Answered => "your wait has been answered or cleared".to_owned(),
            Cause::Cleared => "your wait has been cleared".to_owned(),
            Cause::Stale => format!("you have waited {} and it has not ended", rounded(waited)),
            Cause::PeerEnded(peer, CardStatus::Shipped) => {
                format!("card {} has shipped", one_line(&peer))
            }
            Cause::PeerEnded(peer, _) => {
                format!("card {} has stopped without shipping", one_line(&peer))
            }
        };
        format!("You are woken because {why}.\n{}{next}", self.watch.account())
    }
}

fn question(cycle: Vec<String>, waits: &[Wait]) -> String {
    let in_cycle = |wait: &&Wait| cycle.iter().any(|card| Some(card.as_str()) == wait.card());
    let reasons = bullets(waits.iter().filter(in_cycle));
    format!("{}\n\n{reasons}\nWhich card should go first?", Concern::Deadlock { cards: cycle })
}
