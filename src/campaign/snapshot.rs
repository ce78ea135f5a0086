//! All that `status` reports: the summary, and what git and the ledgers add to it.

use super::cards::{self, CardDepth, CardDetail, LastCommit};
use super::next::{self, NextStep};
use super::timeline::Timeline;
use super::{CampaignSummary, Condition};
use crate::diagnostics::LogError;
use crate::git::{Repo, trailers};
use crate::home::Home;
use crate::outside::{self, OutsideReport};
use crate::text;
use crate::waits::JobsAndWaits;

pub struct CampaignSnapshot {
    pub summary: CampaignSummary,
    pub cards: Vec<CardDetail>,
    /// Without cards: the checked-out branch's tip, if the campaign has committed.
    pub head: Option<HeadCommit>,
    pub outside: OutsideReport,
    pub background: JobsAndWaits,
    pub timeline: Timeline,
    pub next: Vec<NextStep>,
    /// Gives a suggested command as this snapshot's reader should see it.
    pub word_hint: fn(&str) -> String,
}

pub struct HeadCommit {
    pub commit: LastCommit,
    /// The value of its `Tribe-Task` trailer.
    pub task: Option<String>,
}

impl CampaignSnapshot {
    pub fn take(home: &Home) -> Self {
        Self::take_to(home, CardDepth::Progress)
    }

    pub fn take_to(home: &Home, depth: CardDepth) -> Self {
        let mut summary = CampaignSummary::take(home);
        let repo = summary.repository();
        let outside = repo.as_ref().map(|repo| outside::report(home, repo)).transpose();
        let outside = outside.map_err(|error| {
            summary
                .problems
                .push(format!("cannot tell what was changed outside the cards: {error}"))
        });
        let outside = outside.ok().flatten().unwrap_or_default();
        let (cards, git_error) =
            cards::read(&summary, summary.cards.in_order(), (repo.as_ref(), &outside), depth);
        summary.problems.extend(git_error.map(|error| error.to_string()));
        let has_committed = summary.memory().is_some_and(|memory| memory.committed == Some(true));
        let may_have_committed = has_committed || !summary.condition.has_ended();
        let is_cardless = cards.iter().all(|card| card.branch.is_none());
        let head = repo.filter(|_| may_have_committed && is_cardless);

        // Nobody knows how long a campaign went on after its watchdog's last sign of life.
        let end = match summary.condition {
            Condition::Unwatched => summary.now,
            condition if condition.is_watched() => summary.now,
            _ => summary.updated_at().unwrap_or_default().max(summary.elapsed.1),
        };
        let stretches = summary.memory().map_or(&[][..], |memory| &memory.timeline);
        let background = JobsAndWaits::take(home);
        Self {
            head: head.and_then(|repo| HeadCommit::read(&repo, &summary)),
            timeline: Timeline::new(stretches, end),
            next: next::steps(&summary, &cards, &background.waits),
            word_hint: str::to_owned,
            outside,
            background,
            cards,
            summary,
        }
    }

    /// False outside git, where there is nothing to commit to.
    pub fn made_no_commit(&self) -> bool {
        self.summary.memory().is_some_and(|memory| memory.committed == Some(false))
            && self.head.is_none()
            && self.cards.iter().all(|card| card.last_commit.is_none())
    }
}

impl HeadCommit {
    /// None if the tip is older than the campaign.
    fn read(repo: &Repo, summary: &CampaignSummary) -> Option<Self> {
        let memory = summary.memory()?;
        let history = repo.history();
        let tip = history.resolve("HEAD").or_log("find HEAD")??;
        let tip = history.latest(&tip, 1).or_log("read HEAD")?.pop()?;
        // Git's times are whole seconds, so within the first second only the watchdog can tell.
        let first_second = memory.timeline.first()?.from.timestamp().as_second();
        let is_new = tip.committed_at > first_second
            || (tip.committed_at == first_second && memory.committed == Some(true));
        let task = tip.trailers(trailers::TASK).last().map(text::one_line);
        is_new.then(|| Self { commit: LastCommit::from(&tip), task })
    }
}
