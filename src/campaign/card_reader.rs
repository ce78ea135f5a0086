//! Reading one card after another, and no more of each than may have changed.

use std::cell::OnceCell;

use super::CampaignSummary;
use super::cards::{CardDepth, CardDetail};
use super::remarks::RemarkKind;
use super::resting::{RestingCard, RestingCards};
use super::standing::{RefsNow, Standing, WorkExtent};
use crate::git::Repo;
use crate::git::progress::BranchProgress;
use crate::home::cards::{Card, CardStatus};
use crate::home::file;
use crate::ids::{CardId, Sha};
use crate::refusal::Refusal;
use crate::waits;

pub struct CardReader<'a> {
    summary: &'a CampaignSummary,
    repo: Option<&'a Repo>,
    depth: CardDepth,
    refs: OnceCell<Result<RefsNow<'a>, Refusal>>,
}

impl<'a> CardReader<'a> {
    pub fn new(summary: &'a CampaignSummary, repo: Option<&'a Repo>, depth: CardDepth) -> Self {
        Self { summary, repo, depth, refs: OnceCell::new() }
    }

    /// What cannot be read is left as the card's file has it, and adds to the `errors`.
    pub fn read(
        &self,
        (id, card): (&CardId, &Card),
        resting: Option<&mut RestingCards>,
        errors: &mut Vec<Refusal>,
    ) -> CardDetail {
        let mut detail = CardDetail::from_files(self.summary, id, card);
        let Some(refs) = self.refs_for(card, errors) else {
            self.read_work(&mut detail, None, false, errors);
            return detail;
        };
        let is_at_work = card.status == CardStatus::Running && self.summary.is_at_work();
        let tip = card.branch.as_ref().and_then(|name| refs.tip_of(name).ok());
        if let Some((resting, tip)) = resting.zip(tip)
            && !is_at_work
        {
            return self.read_resting(detail, (card, tip), refs, resting, errors);
        }
        let work = self.read_work(&mut detail, Some(refs), false, errors);
        if let Some(standing) = work.and_then(|it| self.standing(refs, (id, card), &it, errors)) {
            standing.add_to(&mut detail, &self.summary.home);
        }
        detail
    }

    /// None for a card that has not begun.
    fn refs_for(&self, card: &Card, errors: &mut Vec<Refusal>) -> Option<&RefsNow<'a>> {
        let (repo, _) = self.repo.zip(card.base_sha.as_ref())?;
        let refs = self.refs.get_or_init(|| RefsNow::read(self.summary.launch.as_ref(), repo));
        refs.as_ref().map_err(|error| errors.push(error.clone())).ok()
    }

    /// Its work is read again only if the card has changed, and its standing only if the owner's
    /// refs have too. `tip` is that of its branch.
    fn read_resting(
        &self,
        mut detail: CardDetail,
        (card, tip): (&Card, Option<Sha>),
        refs: &RefsNow,
        resting: &mut RestingCards,
        errors: &mut Vec<Refusal>,
    ) -> CardDetail {
        let (id, home) = (&detail.id.clone(), &self.summary.home);
        let digest = resting.digest(self.summary, (&detail, card), tip.as_ref());
        let kept = resting.get(id, digest);
        if let Some(kept) = kept
            && let Some((_, standing)) = kept.standing.as_ref().filter(|it| it.0 == refs.digest)
        {
            let mut detail = kept.add_to(detail);
            standing.clone().add_to(&mut detail, home);
            return detail;
        }

        // Only a part of the work is searched once the owner's branches have the rest.
        let is_searched_whole = |work: &WorkExtent| {
            let count =
                card.base_sha.as_ref().map(|it| refs.targets.count_reached(it, &work.commits));
            matches!(count, Some(Ok(count)) if count == 0 || count == work.commits.len())
        };
        let errors_before = errors.len();
        let work = match kept.filter(|kept| is_searched_whole(&kept.work)) {
            Some(kept) => {
                detail = kept.add_to(detail);
                Some(kept.work.clone())
            }
            None => self.read_work(&mut detail, Some(refs), true, errors),
        };
        let Some(work) = work else { return detail };
        let Some(standing) = self.standing(refs, (id, card), &work, errors) else { return detail };
        let is_worth_keeping = errors.len() == errors_before
            && work.branch == tip
            && detail.remarks.iter().all(|remark| remark.kind != RemarkKind::Unread)
            && is_searched_whole(&work);
        if is_worth_keeping {
            let mut kept = RestingCard::new(digest, &detail, work);
            kept.standing = (!standing.is_in_doubt).then(|| (refs.digest, standing.clone()));
            resting.keep(kept);
        }
        standing.add_to(&mut detail, home);
        detail
    }

    fn standing(
        &self,
        refs: &RefsNow,
        card: (&CardId, &Card),
        work: &WorkExtent,
        errors: &mut Vec<Refusal>,
    ) -> Option<Standing> {
        let tries_a_merge = self.depth != CardDepth::Glance;
        let standing = Standing::read(&self.summary.home, refs, card, work, tries_a_merge);
        standing.map_err(|error| errors.push(error.into())).ok()
    }

    /// All that its branch, its plan and its ledger say. None if its branch was not read.
    fn read_work(
        &self,
        detail: &mut CardDetail,
        refs: Option<&RefsNow>,
        is_to_be_kept: bool,
        errors: &mut Vec<Refusal>,
    ) -> Option<WorkExtent> {
        let Self { summary, repo, depth, .. } = *self;
        let ledger = match depth {
            CardDepth::Glance => Ok(Vec::new()),
            _ => file::read_lines(&waits::ledger_file(&summary.home, &detail.id)),
        };
        let lines = ledger.as_deref().unwrap_or_default();
        let counts_lines =
            is_to_be_kept || (depth != CardDepth::Cautions && !summary.condition.is_watched());
        let read = refs.map(|refs| detail.read_branch(summary, refs, lines, (depth, counts_lines)));
        let (work, extent) = read.and_then(|it| it.map_err(|it| errors.push(it)).ok()).unzip();
        if depth == CardDepth::Tasks {
            let work: BranchProgress = work.unwrap_or_default();
            errors.extend(detail.read_tasks(summary, repo, &work, lines).err());
        }
        if depth != CardDepth::Glance {
            detail.read_turns(lines);
        }
        errors.extend(ledger.err().map(Refusal::from));
        extent
    }
}
