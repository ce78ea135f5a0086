//! Each task of a card: how it stands, from its plan and branch, and what it took, from its ledger. Pure.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Add;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::remarks::turns::EndedTurn;
use crate::cards::ledger::LedgerEvent::{self, Checked, Closed, Opened, Reset, Rewound};
use crate::cards::outcome::TurnOutcomeKind;
use crate::cards::plan::Plan;
use crate::git::progress::{BranchProgress, MOST_TASKS};
use crate::ids::{Sha, TaskId};
use crate::plan::PlannedState;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskDetail {
    pub number: u32,
    pub id: TaskId,
    pub title: Option<String>,
    pub state: TaskState,
    pub commit: Option<Sha>,
    pub attempts: Option<u32>,
    pub seconds: Option<f64>,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub agent: Option<String>,
    pub check: Option<CheckVerdict>,
    pub last_words: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    #[default]
    Open,
    Working,
    Done,
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckVerdict {
    Passed,
    Failed,
}

/// The few keys that count here, of any `LedgerEntry`. Much of a ledger is an agent's meter, which
/// this passes over without copying.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LedgerFigures {
    event: Option<LedgerEvent>,
    task: Option<u32>,
    tip: Option<Sha>,
    agent: Option<String>,
    woken: bool,
    outcome: Option<TurnOutcomeKind>,
    new_tasks: BTreeSet<u32>,
    duration_ms: u64,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    tasks: Vec<u32>,
    kept: BTreeSet<u32>,
    failure: Option<IgnoredAny>,
    last_words: String,
    denied: Vec<String>,
}

impl LedgerFigures {
    fn is_turned_away(&self) -> bool {
        use TurnOutcomeKind::{Offline, Overloaded, Refused, UsageLimit};
        matches!(self.outcome, Some(UsageLimit | Refused | Overloaded | Offline))
    }
}

#[derive(Default)]
struct TaskEffort {
    attempts: u32,
    millis: Option<u64>,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    /// One of its turns was another task's too, so nobody knows what it took.
    is_shared: bool,
    agent: Option<String>,
    check: Option<CheckVerdict>,
}

/// A goal's tasks have only numbers. A card that has shipped has done them all, whatever has become
/// of its branch.
pub fn list(plan: Option<&Plan>, branch: &BranchProgress, has_shipped: bool) -> Vec<TaskDetail> {
    let task = |number, id, title, planned| {
        let commit = branch.commit_of(number).cloned();
        let state = match planned {
            PlannedState::Skipped if commit.is_none() => TaskState::Skipped,
            PlannedState::Open if commit.is_none() && !has_shipped => TaskState::Open,
            _ => TaskState::Done,
        };
        let attempts = (planned != PlannedState::Open).then_some(0);
        TaskDetail { number, id, title, state, commit, attempts, ..TaskDetail::default() }
    };
    match plan.map_or(&[][..], |plan| &plan.tasks) {
        [] => (1..=branch.total.or(branch.done.last().copied()).unwrap_or(0).min(MOST_TASKS))
            .map(|number| task(number, number.to_string().into(), None, PlannedState::Open))
            .collect(),
        planned => planned
            .iter()
            .map(|it| task(it.number, it.id.clone(), Some(it.title.clone()), it.state))
            .collect(),
    }
}

/// `in_hand` is the task that is being worked on or checked now.
pub fn add_figures(tasks: &mut [TaskDetail], ledger: &[LedgerFigures], in_hand: Option<u32>) {
    let ledger = ledger.rsplit(|line| line.event == Some(Reset)).next().unwrap_or_default();
    let to_do = tasks.iter().filter(|task| task.attempts.is_none()).map(|task| task.number);
    let mut efforts = efforts(ledger, to_do.collect(), in_hand);
    for task in tasks {
        let is_open = task.state == TaskState::Open;
        if let Some(effort) = efforts.remove(&task.number) {
            if !effort.is_shared {
                task.seconds = effort.millis.map(|millis| millis as f64 / 1000.0);
                task.cost_usd = effort.cost_usd.map(|sum| (sum * 1e9).round() / 1e9);
                task.tokens = effort.tokens;
            }
            task.attempts = Some(effort.attempts).filter(|&count| count > 0);
            // A pass was for a commit that the branch has lost.
            task.check = effort.check.filter(|&it| !is_open || it == CheckVerdict::Failed);
            task.agent = effort.agent;
        }
        task.attempts = task.attempts.or(is_open.then_some(0));
        if in_hand == Some(task.number) && task.state != TaskState::Skipped {
            task.state = TaskState::Working;
        }
    }
}

/// Those whose work has not been reset or rewound. A service's words are not the agent's.
pub fn ended_turns(ledger: &[LedgerFigures]) -> Vec<EndedTurn> {
    let (mut turns, mut given) = (Vec::new(), None);
    for line in ledger {
        match line.event {
            Some(Opened) => given = line.task,
            Some(Closed) => turns.push(EndedTurn {
                tasks: line.new_tasks.iter().copied().chain(given.take()).collect(),
                has_finished_one: !line.new_tasks.is_empty(),
                last_words: if line.is_turned_away() { "" } else { &line.last_words }.to_owned(),
                denied: line.denied.clone(),
            }),
            Some(Rewound | Reset) => turns.retain(|turn| !turn.tasks.is_disjoint(&line.kept)),
            _ => {}
        }
    }
    turns
}

/// The commit at which each turn that was given a task left the branch, with that task. A turn
/// ends where the next begins, and the last at `end`.
pub fn turn_ends<'a>(ledger: &'a [LedgerFigures], end: Option<&'a Sha>) -> BTreeMap<&'a Sha, u32> {
    let turns = || ledger.iter().filter(|line| line.event == Some(Opened));
    let ends = turns().skip(1).map(|next| next.tip.as_ref()).chain([end]);
    let moved = turns().zip(ends).filter(|(turn, end)| turn.tip.as_ref() != *end);
    // After a rewind a later turn also seems to end at a commit that an earlier one made.
    let mut made = BTreeMap::new();
    for (end, task) in moved.filter_map(|(turn, end)| end.zip(turn.task)) {
        made.entry(end).or_insert(task);
    }
    made
}

/// Whether a check has passed since the last turn.
pub fn ends_in_a_pass(ledger: &[LedgerFigures]) -> bool {
    let last = ledger.iter().rfind(|line| matches!(line.event, Some(Checked | Opened | Reset)));
    last.is_some_and(|line| line.event == Some(Checked) && line.failure.is_none())
}

/// A turn belongs to the task that it was given and to those that it finished. With neither, it
/// belongs to the first that was left, where it was told to begin.
fn efforts(
    ledger: &[LedgerFigures],
    mut left: BTreeSet<u32>,
    in_hand: Option<u32>,
) -> BTreeMap<u32, TaskEffort> {
    let (mut efforts, mut open) = (BTreeMap::<u32, TaskEffort>::new(), None);
    let to_do = left.clone();
    for line in ledger {
        match line.event {
            Some(Opened) => open = Some(line),
            Some(Closed) => {
                let Some(start) =
                    open.take().filter(|_| line.outcome != Some(TurnOutcomeKind::NotStarted))
                else {
                    continue;
                };
                let mut owners: BTreeSet<_> = line.new_tasks.iter().copied().collect();
                owners.extend(start.task.or(left.first().copied().filter(|_| owners.is_empty())));
                // An agent that was not let repair a task has not taken it from the one that did it.
                let is_turned_away = line.is_turned_away();
                for &number in &owners {
                    let effort = efforts.entry(number).or_default();
                    let finisher =
                        effort.agent.take().filter(|_| is_turned_away && !left.contains(&number));
                    effort.note_start(start);
                    effort.agent = finisher.or(effort.agent.take());
                    effort.is_shared |= owners.len() > 1;
                    add(&mut effort.millis, Some(line.duration_ms));
                    add(&mut effort.cost_usd, line.cost_usd);
                    add(&mut effort.tokens, line.tokens);
                }
                line.new_tasks.iter().for_each(|number| _ = left.remove(number));
            }
            Some(Rewound) => {
                efforts.retain(|number, _| line.kept.contains(number));
                (left, open) = (&to_do - &line.kept, None);
            }
            Some(Checked) => {
                for &number in &line.tasks {
                    let effort = efforts.entry(number).or_default();
                    effort.check =
                        Some(line.failure.map_or(CheckVerdict::Passed, |_| CheckVerdict::Failed));
                    if line.tasks.len() == 1 {
                        effort.millis = effort.millis.map(|it| it.saturating_add(line.duration_ms));
                    }
                }
            }
            _ => {}
        }
    }
    if let Some((start, number)) = open.and_then(|start| Some((start, start.task.or(in_hand)?))) {
        efforts.entry(number).or_default().note_start(start);
    }
    efforts
}

impl TaskEffort {
    /// A turn that is woken from a wait goes on with its attempt.
    fn note_start(&mut self, start: &LedgerFigures) {
        self.attempts = (self.attempts + u32::from(!start.woken)).max(1);
        self.agent.clone_from(&start.agent);
    }
}

fn add<T: Add<Output = T> + Copy>(sum: &mut Option<T>, more: Option<T>) {
    *sum = sum.zip(more).map(|(sum, more)| sum + more).or(*sum).or(more);
}
