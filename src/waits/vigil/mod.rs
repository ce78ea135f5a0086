//! Waiting, at no token cost, on behalf of an agent that has ended its turn.

mod decide;
mod watch;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use decide::{Cause, Jobs, Situation};
use watch::Watch;

use super::concern::Concern;
use super::deadlock::Graph;
use super::notes::{Notebook, Notes};
use super::wait::Wait;
use super::words::{bullets, one_line};
use super::{sites, survey};
use crate::clock::Time;
use crate::home::Home;
use crate::home::cards::{CardStatus, Cards};
use crate::text::duration;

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
    /// It stands still while the machine sleeps, as the jobs do.
    begun: Instant,
    watch: Watch,
    wait: Option<Wait>,
    /// The `since` of a wait that has had its stale wake, and no longer counts.
    outwaited_since: Option<Time>,
    peers: Vec<String>,
    /// The ids of the concerns that the outbox has.
    reported: HashSet<String>,
}

impl Vigil {
    /// None if there is nothing to wait for.
    pub fn begin(home: &Home, card: &str, stale_wait: Duration) -> Option<Self> {
        let Notes { outwaited, outwaited_since, .. } = Notebook::of_card(home, Some(card)).read();
        let wait = own_wait(&Wait::all(home).unwrap_or_default(), card, outwaited_since);
        let on_its_jobs = wait.as_ref().filter(|wait| wait.is_on_its_jobs());
        let mut watch = Watch::begin(home, card, on_its_jobs.map_or(&[], |wait| &wait.jobs));
        // A job that has had its stale wake is waited for again only if the agent asks for that.
        if on_its_jobs.is_none() || watch.running().any(|job| !outwaited.contains(&job.id)) {
            watch.excused = outwaited;
        }
        if wait.is_none() && watch.look() == Jobs::None {
            return None;
        }
        let cards = Cards::read(home).ok().flatten().unwrap_or_default().cards.into_iter();
        let peers = cards.filter(|(id, peer)| id != card && !decide::has_ended(peer.status));
        Some(Self {
            home: home.clone(),
            card: card.to_owned(),
            stale_wait,
            begun: Instant::now(),
            watch,
            wait,
            outwaited_since,
            peers: peers.map(|(id, _)| id).collect(),
            reported: HashSet::new(),
        })
    }

    /// Whether it waits on another card or a person, and so should not keep others from starting.
    pub fn waits_on_others(&self) -> bool {
        self.wait.as_ref().is_some_and(|wait| !wait.is_on_its_jobs())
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
        let wait = own_wait(&waits, &self.card, self.outwaited_since);
        let was = std::mem::replace(&mut self.wait, wait.clone());
        let on_a_peer = wait.as_ref().filter(|wait| wait.is_on_a_peer());
        let cards = on_a_peer.and_then(|_| Cards::read(&self.home).ok()?).unwrap_or_default();
        if let Some(cycle) = on_a_peer.and_then(|_| self.deadlock(&cards)) {
            return Some(Verdict::Escalate(question(cycle, &waits)));
        }

        let jobs = self.watch.look();
        let since_set = wait.iter().map(|wait| Time::now().since(wait.since));
        let waited = since_set.fold(self.begun.elapsed(), Duration::min);
        let is_stale = waited >= self.stale_wait;
        let (card, peers, was, wait) = (&self.card, &self.peers, was.as_ref(), wait.as_ref());
        let situation =
            Situation { card, was, wait, jobs, is_stale, peers, cards: &cards, waits: &waits };
        let cause = situation.cause();
        if matches!(cause, None | Some(Cause::Stale)) {
            self.report(&waits, &cards, is_stale);
        }
        cause.map(|cause| Verdict::Wake(self.wake(cause, waited)))
    }

    /// A card that is still in its turn may yet clear its wait, so it closes no cycle. The first
    /// card to find one marks them all, as its own escalation would otherwise wake the rest.
    fn deadlock(&self, cards: &Cards) -> Option<Vec<String>> {
        let is_in_turn =
            |card: &String| survey::agent_began(&sites::trees(&self.home, card)).is_some();
        let find = |waits: &mut Vec<Wait>| {
            if let Some(marked) = own_wait(waits, &self.card, self.outwaited_since)?.deadlock {
                return Some(marked);
            }
            let cycle = Graph::of(waits, cards).cycle_through(&self.card);
            let cycle = cycle.filter(|cycle| !cycle.iter().any(is_in_turn))?;
            for wait in waits.iter_mut().filter(|wait| wait.is_of_any(&cycle)) {
                wait.deadlock = Some(cycle.clone());
            }
            Some(cycle)
        };
        Wait::update(&self.home, find).ok()?
    }

    fn report(&mut self, waits: &[Wait], cards: &Cards, is_stale: bool) {
        if !is_stale && self.begun.elapsed() < BRIEF_JOB {
            return;
        }
        let uncovered = self.watch.running().filter(|job| !waits.iter().any(|it| it.covers(job)));
        let stale = self.wait.clone().filter(|_| is_stale).map(|wait| Concern::StaleWait { wait });
        let cycle = Graph::of(waits, cards).possible_cycle();
        let cycle = cycle.filter(|cycle| cycle.contains(&self.card));
        let concerns = uncovered
            .map(|job| Concern::JobWithoutWait { job })
            .chain(stale)
            .chain(cycle.map(|cards| Concern::PossibleDeadlock { cards }));
        for concern in concerns.filter(|concern| self.reported.insert(concern.id(waits))) {
            let _ = concern.post_once(&self.home, waits);
        }
    }

    fn wake(&mut self, cause: Cause, waited: Duration) -> String {
        let next = match (&cause, &self.wait) {
            (Cause::Stale, wait) => {
                let _ = Notebook::of_card(&self.home, Some(&self.card)).update(|notes| {
                    notes.outwaited = self.watch.running().map(|job| job.id).collect();
                    notes.outwaited_since = wait.as_ref().map(|wait| wait.since);
                });
                "You are woken for this only once. To go on waiting, run `tribe waiting set` \
                 again; otherwise what still runs is stopped when you end your turn."
            }
            (Cause::JobsEnded, Some(wait)) if !wait.is_on_its_jobs() => {
                "Your wait still stands; run `tribe waiting clear` if you no longer need it."
            }
            (_, Some(_)) => {
                let _ = Wait::clear(&self.home, Some(&self.card));
                "Your wait has been cleared. Carry on with the card."
            }
            (_, None) => "Carry on with the card.",
        };
        let why = match cause {
            Cause::JobsEnded => "the background work that you left has ended".to_owned(),
            Cause::Answered => "your wait has been answered or cleared".to_owned(),
            Cause::Cleared => "your wait has been cleared".to_owned(),
            Cause::Stale => format!("you have waited {} and it has not ended", duration(waited)),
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

fn own_wait(waits: &[Wait], card: &str, outwaited_since: Option<Time>) -> Option<Wait> {
    let own = waits.iter().find(|wait| wait.card() == Some(card));
    own.filter(|wait| Some(wait.since) != outwaited_since).cloned()
}

fn question(cycle: Vec<String>, waits: &[Wait]) -> String {
    let reasons = bullets(waits.iter().filter(|wait| wait.is_of_any(&cycle)));
    format!("{}\n\n{reasons}\nWhich card should go first?", Concern::Deadlock { cards: cycle })
}
