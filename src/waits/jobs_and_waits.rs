//! A campaign's jobs and waits, as they are at this moment.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use platform::process;
use serde::Serialize;

use super::concern::Concern;
use super::deadlock::Graph;
use super::job::Job;
use super::notes::HookLog;
use super::wait::Wait;
use super::{card_trees, harness, orphans, question};
use crate::clock::Time;
use crate::config::options::Options;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::cards::{CardStatus, Cards};
use crate::home::launch::Launch;
use crate::ids::CardId;
use crate::tree::Tree;
use crate::tree::foreign::campaign_tree;

#[derive(Clone, Debug, Default, Serialize)]
pub struct JobsAndWaits {
    pub jobs: Vec<Job>,
    pub waits: Vec<Wait>,
    pub concerns: Vec<Concern>,
}

impl JobsAndWaits {
    /// A file that cannot be read counts as empty.
    pub fn take(home: &Home) -> Self {
        let finder = JobFinder::at(home);
        let (cards, mut waits) =
            (finder.cards(), Wait::all(home).or_log("list the waits").unwrap_or_default());
        question::add_recorded_questions(home, &cards, &mut waits);
        let mut jobs = finder.all_jobs(&cards, orphans::in_tree);
        for job in &mut jobs {
            job.covered = waits.iter().any(|wait| wait.covers(job));
        }
        let is_stale = |wait: &&Wait| Time::now().since(wait.since) >= finder.stale_wait();
        let stale = waits.iter().filter(is_stale).cloned().map(|wait| Concern::StaleWait { wait });
        let uncovered = jobs.iter().filter(|job| !job.covered && !job.is_teammate()).cloned();
        let concerns = deadlocks(&waits, &cards)
            .chain(stale)
            .chain(uncovered.map(|job| Concern::JobWithoutWait { job }))
            .collect();
        Self { jobs, waits, concerns }
    }

    /// The watchdog's periodic look. An agent that is still at work may yet collect its job or
    /// clear its wait, so only what has lasted `--stale-wait` is reported.
    pub fn report_overdue(home: &Home) {
        let Self { jobs, waits, concerns } = Self::take(home);
        if concerns.is_empty() {
            return;
        }
        let finder = JobFinder::at(home);
        let is_overdue = |concern: &&Concern| match concern {
            // Jobs that were started together are told of together.
            Concern::JobWithoutWait { job } => jobs.iter().any(|it| {
                let age = it.started_at.map(|at| Time::now().since(at));
                it.card == job.card && !it.covered && age >= Some(finder.stale_wait())
            }),
            // The built-in runner escalates the cards, which says it.
            Concern::Deadlock { .. } => !finder.is_built_in(),
            Concern::StaleWait { .. } | Concern::PossibleDeadlock { .. } => true,
        };
        let overdue: Vec<_> = concerns.iter().filter(is_overdue).cloned().collect();
        if let Err(error) = Concern::post_new(&overdue, home, &waits) {
            tracing::warn!("{error}");
        }
    }

    /// The jobs that a wait flagged now by this card would cover.
    pub fn jobs_of(home: &Home, card: Option<&CardId>) -> Vec<Job> {
        let finder = JobFinder::at(home);
        finder.jobs_of(card, &finder.cards())
    }
}

fn deadlocks(waits: &[Wait], cards: &Cards) -> impl Iterator<Item = Concern> + use<> {
    let graph = Graph::of(waits, cards);
    let cycle_of = |wait: &Wait| wait.deadlock.clone().or(graph.cycle_through(wait.card()?));
    let cycles: BTreeSet<_> = waits.iter().filter_map(cycle_of).collect();
    let possible = graph.possible_cycle().map(|cards| Concern::PossibleDeadlock { cards });
    cycles.into_iter().map(|cards| Concern::Deadlock { cards }).chain(possible)
}

/// Finds jobs. The built-in runner gives each card trees of its own. Any other runner has one
/// tree, in which only `TRIBE_CARD` tells whose a process is.
pub(super) struct JobFinder<'a> {
    pub home: &'a Home,
    launch: Option<Launch>,
}

impl<'a> JobFinder<'a> {
    pub fn at(home: &'a Home) -> Self {
        Self { home, launch: Launch::read(home).or_log("tell whose the jobs are").flatten() }
    }

    pub fn is_built_in(&self) -> bool {
        self.launch.as_ref().is_some_and(Launch::is_built_in)
    }

    pub fn cards(&self) -> Cards {
        Cards::read(self.home).or_log("tell whose the jobs are").flatten().unwrap_or_default()
    }

    pub fn trees(&self, card: Option<&CardId>) -> Vec<Tree> {
        match card {
            _ if !self.is_built_in() => campaign_tree(self.home).into_iter().collect(),
            // A keeper that is still launching has no jobs, and a stop may have frozen it.
            Some(card) => card_trees::used_dirs(self.home, card)
                .filter_map(|dir| Tree::find_unless_launching(&dir)?.ok())
                .collect(),
            None => Vec::new(),
        }
    }

    /// A process that names no card may be any card's.
    pub fn processes(&self, trees: &[Tree], card: Option<&CardId>) -> Vec<Job> {
        let mut jobs = self.as_jobs(trees.iter().flat_map(orphans::in_tree), card);
        jobs.retain(|job| job.card.as_ref() == card);
        jobs
    }

    /// The tasks of the agent that runs now. Those of an earlier one ended with it.
    pub fn tasks(&self, trees: &[Tree], card: Option<&CardId>, cards: &Cards) -> Vec<Job> {
        let Some(began) = agent_began(trees) else { return Vec::new() };
        let logged = self.log(card, cards).and_then(|log| harness::tasks_in(self.home, &log, card));
        let told_the_hook = || {
            let notes = HookLog::of_card(self.home, card).read();
            if notes.reported_at < Some(began) {
                return Vec::new();
            }
            notes.tasks.into_iter().map(|task| task.clone().started(task.started_at)).collect()
        };
        let mut tasks = logged.unwrap_or_else(told_the_hook);
        tasks.retain(|task| task.started_at.is_none_or(|at| at.plus(CLOCK_SLACK) >= began));
        tasks
    }

    fn jobs_of(&self, card: Option<&CardId>, cards: &Cards) -> Vec<Job> {
        let trees = self.trees(card);
        [self.processes(&trees, card), self.tasks(&trees, card, cards)].concat()
    }

    fn stale_wait(&self) -> Duration {
        let limit = |options: &Options| options.limits.stale_wait.0;
        self.launch.as_ref().map_or_else(|| limit(&Options::default()), |it| limit(&it.options))
    }

    /// `orphans_in` is asked of the campaign's tree, unless each card has trees of its own.
    pub fn all_jobs(
        &self,
        cards: &Cards,
        orphans_in: impl Fn(&Tree) -> Vec<process::ProcessInfo>,
    ) -> Vec<Job> {
        let running = cards.cards.iter().filter(|(_, card)| card.status == CardStatus::Running);
        let running = running.map(|(id, _)| Some(id));
        if self.is_built_in() {
            return running.flat_map(|card| self.jobs_of(card, cards)).collect();
        }
        let trees = self.trees(None);
        let tasks = running.chain([None]).flat_map(|card| self.tasks(&trees, card, cards));
        self.as_jobs(trees.iter().flat_map(orphans_in), None).into_iter().chain(tasks).collect()
    }

    fn as_jobs(
        &self,
        orphans: impl Iterator<Item = process::ProcessInfo>,
        presumed: Option<&CardId>,
    ) -> Vec<Job> {
        let job = |entry: process::ProcessInfo| {
            let named = || process::variable(entry.id.pid, "TRIBE_CARD")?.into_string().ok();
            let named = (!self.is_built_in()).then(named).flatten().map(CardId::from);
            Job::of_process(&entry, named.as_ref().or(presumed))
        };
        orphans.map(job).collect()
    }

    fn log(&self, card: Option<&CardId>, cards: &Cards) -> Option<PathBuf> {
        match card {
            Some(card) => harness::session_log(self.home, card, cards),
            None => Some(self.home.launch_log(self.home.last_launch())),
        }
    }
}

/// Two readings of one process's start time differ by a rounding.
const CLOCK_SLACK: Duration = Duration::from_millis(2);

/// When the command that is running in these trees began.
pub(super) fn agent_began(trees: &[Tree]) -> Option<Time> {
    trees.iter().find_map(Tree::live_root_process).map(|agent| process::started_at(agent.id).into())
}
