//! All that the report tells: the snapshot, each card's steps, and each task's diff.

use std::sync::Arc;

use super::cards::CardDepth;
use super::diffs::{self, BoundedDiff, CommitRun, DiffReader};
use super::steps::{self, PastStep};
use super::{CampaignSnapshot, CampaignSummary, Condition, next};
use crate::cards::escalation;
use crate::home::cards::CardStatus;
use crate::home::runs::Run;
use crate::home::{Home, file};
use crate::waits;

pub struct CampaignReport {
    pub snapshot: CampaignSnapshot,
    /// One for each of the snapshot's cards.
    pub accounts: Vec<CardAccount>,
    pub has_repo: bool,
    /// False if nobody has looked for remarks, so that having none means nothing.
    pub is_searched: bool,
    /// Why the runner ended, in the report that it leaves.
    pub runner_ended: Option<String>,
}

#[derive(Default)]
pub struct CardAccount {
    pub steps: Vec<PastStep>,
    /// Each with None if no diff was asked for, or git failed.
    pub commits: Vec<(CommitRun, Option<Arc<BoundedDiff>>)>,
    /// In full.
    pub question: Option<String>,
}

impl CampaignReport {
    /// `snapshot` was taken to [`CardDepth::Tasks`].
    pub fn of(mut snapshot: CampaignSnapshot, reader: Option<&mut DiffReader>) -> Self {
        let (summary, mut problems) = (&snapshot.summary, Vec::new());
        let repo = summary.repository();
        let mut accounts = Vec::new();
        for card in &snapshot.cards {
            let ledger = file::read_lines(&waits::ledger_file(&summary.home, &card.id));
            let ledger = ledger.map_err(|it| problems.push(it.to_string())).unwrap_or_default();
            let runs = repo.as_ref().map_or(Ok(Vec::new()), |it| diffs::runs(summary, card, it));
            let runs = runs.map_err(|it| problems.push(it.to_string())).unwrap_or_default();
            let is_escalated = card.status == CardStatus::Escalated;
            accounts.push(CardAccount {
                steps: steps::of(ledger, card.now.as_ref().map(|_| summary.now)),
                commits: runs.into_iter().map(|run| (run, None)).collect(),
                question: is_escalated
                    .then(|| escalation::question(&summary.home, &card.id))
                    .flatten(),
            });
        }
        if let Some((repo, reader)) = repo.as_ref().zip(reader) {
            let among = accounts.iter().map(|it| it.commits.len()).sum();
            let read =
                accounts.iter_mut().flat_map(|it| &mut it.commits).try_for_each(|(run, diff)| {
                    reader.diff(repo, run, among).map(|read| *diff = Some(read))
                });
            problems.extend(read.err().map(|it| it.to_string()));
        }
        problems.retain(|it| !snapshot.summary.problems.contains(it));
        snapshot.summary.problems.extend(problems);
        Self { snapshot, accounts, has_repo: repo.is_some(), is_searched: true, runner_ended: None }
    }

    /// It has no diffs, and a pause has time only for a `glance`. What becomes of the campaign is not
    /// known yet, so the next steps are those of the cards alone.
    pub fn at_the_end_of(run: &Run, home: &Home, glance: Option<CampaignSnapshot>) -> Self {
        let is_searched = glance.is_none();
        let mut snapshot =
            glance.unwrap_or_else(|| CampaignSnapshot::take_to(home, CardDepth::Tasks));
        snapshot.summary = CampaignSummary { condition: Condition::Elsewhere, ..snapshot.summary };
        snapshot.next = next::steps(&snapshot.summary, &snapshot.cards, &snapshot.background.waits);
        Self { runner_ended: run.reason.clone(), is_searched, ..Self::of(snapshot, None) }
    }
}
