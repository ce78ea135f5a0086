//! Following a card's jobs to their end.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use platform::reap::Exit;
use platform::{ExitWatch, Identity, process, ready};

use super::decide::Jobs;
use crate::home::Home;
use crate::home::pause_record::Evidence;
use crate::tree::Tree;
use crate::waits::job::Job;
use crate::waits::words::bullets;
use crate::waits::{sites, strays};

/// How long a keeper may take to write down how a job ended.
const KEEPER_PATIENCE: Duration = Duration::from_millis(500);
/// Where the kernel cannot tell us of an exit.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

pub struct Watch {
    card: String,
    trees: Vec<Tree>,
    /// Every job since the turn ended, live or not.
    seen: Vec<(Identity, Job)>,
    /// The ids of the jobs that are not waited for.
    pub excused: Vec<String>,
}

impl Watch {
    pub fn begin(home: &Home, card: &str) -> Self {
        let (trees, card) = (sites::trees(home, card), card.to_owned());
        let mut watch = Self { card, trees, seen: Vec::new(), excused: Vec::new() };
        watch.take_census();
        watch
    }

    pub fn running(&self) -> impl Iterator<Item = Job> {
        let live = self.seen.iter().filter(|(id, _)| process::alive(*id).is_some());
        live.map(|(_, job)| job.clone().started(job.started_at))
    }

    /// The process table is read only when the last known job has gone: it may have left others.
    pub fn look(&mut self) -> Jobs {
        if self.awaited().next().is_none() {
            return Jobs::None;
        }
        if self.live_awaited().is_none() {
            self.take_census();
        }
        if self.live_awaited().is_some() { Jobs::Running } else { Jobs::Ended }
    }

    /// All must end before anything is done, so it is enough to watch one.
    pub fn sleep(&self, limit: Duration) {
        match self.live_awaited().map(|id| ExitWatch::new(id.pid)) {
            Some(Some(watch)) => ready::wait([watch.as_fd()], limit),
            Some(None) => std::thread::sleep(limit.min(POLL_INTERVAL)),
            None if self.awaited().next().is_some() => {}
            None => std::thread::sleep(limit),
        }
    }

    /// Which jobs have ended, and how, and which have not.
    pub fn account(&mut self) -> String {
        self.trees.iter_mut().for_each(Tree::refresh);
        let ended = self.seen.iter().filter(|(id, _)| process::alive(*id).is_none());
        let ended = ended.map(|(id, job)| match self.exit_of(*id) {
            Some(Exit::Code(code)) => format!("{} exited with code {code}", job.name()),
            Some(Exit::Signal(signal)) => format!("{} was killed by signal {signal}", job.name()),
            None => format!("{} ended; its exit code is not known", job.name()),
        });
        let lists =
            [("have ended", bullets(ended)), ("are still running", bullets(self.running()))];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(state, list)| format!("These background jobs {state}:\n{list}")).collect()
    }

    fn awaited(&self) -> impl Iterator<Item = Identity> {
        self.seen.iter().filter(|(_, job)| !self.excused.contains(&job.id)).map(|(id, _)| *id)
    }

    fn live_awaited(&self) -> Option<Identity> {
        self.awaited().find(|&id| process::alive(id).is_some())
    }

    fn exit_of(&self, id: Identity) -> Option<Exit> {
        let mut reaped = self.trees.iter().flat_map(Tree::reaped);
        reaped.rfind(|(pid, _)| *pid == id.pid).map(|(_, exit)| *exit)
    }

    /// A job that forks and exits can slip through one listing, so "none" needs a keeper's word.
    fn take_census(&mut self) {
        let begun = Instant::now();
        loop {
            self.trees.iter_mut().for_each(Tree::refresh);
            let live = self.trees.iter().filter(|tree| !tree.is_empty().unwrap_or(false));
            for entry in live.flat_map(strays::in_tree) {
                let job = Job::of_process(&entry, Some(&self.card));
                match self.seen.iter_mut().find(|(id, _)| *id == entry.id) {
                    Some(known) => known.1 = job,
                    None => self.seen.push((entry.id, job)),
                }
            }
            if self.live_awaited().is_some()
                || self.is_settled()
                || begun.elapsed() > KEEPER_PATIENCE
            {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn is_settled(&self) -> bool {
        let are_collected = self.awaited().all(|id| self.exit_of(id).is_some());
        self.trees.iter().all(|tree| {
            let is_expected = |entry: &process::Entry| {
                strays::is_helper(tree, entry) || self.seen.iter().any(|(id, _)| *id == entry.id)
            };
            let lives_on_as_expected =
                || tree.entries().unwrap_or_default().iter().any(is_expected);
            tree.evidence() == Evidence::Scan
                || tree.is_empty().unwrap_or(true)
                || (are_collected && lives_on_as_expected())
        })
    }
}
