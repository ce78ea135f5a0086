//! A campaign as a person reads it: the state, the facts, the cards, and what to type next.

use std::fmt;

use super::table::{Cell, TextTable, Tone, cell, paint};
use super::{cards, jobs, paused};
use crate::agent::Usage;
use crate::campaign::remarks::{self, RemarkKind};
use crate::campaign::{CampaignSnapshot, Condition};
use crate::home::cards::ReviewTotals;
use crate::home::resources::TreeUsage;
use crate::{outside, text};

const REMARKS_SHOWN: usize = 5;

impl fmt::Display for CampaignSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut next = TextTable::default();
        for card in self.cards.iter().filter(|card| card.took_stash && !card.is_dealt_with()) {
            next.fact("Beware", format_args!("{} {}", card.id, outside::STASH_WARNING));
        }
        for step in &self.next {
            next.fact(step.purpose, (self.word_hint)(&step.command));
        }
        let facts = self.facts().lines().into_iter().map(|line| format!("  {line}"));
        let top: Vec<_> = std::iter::once(paint(&self.headline())).chain(facts).collect();
        let cards = cards::table(&self.cards, &self.summary);
        let blocks = [top.join("\n"), cards.to_string(), next.to_string()];
        let blocks: Vec<_> = blocks.into_iter().filter(|block| !block.is_empty()).collect();
        f.write_str(&blocks.join("\n\n"))
    }
}

impl CampaignSnapshot {
    pub(super) fn headline(&self) -> Vec<Cell> {
        let summary = &self.summary;
        let since = summary.updated_at().filter(|_| summary.condition.has_ended());
        let since =
            since.map(|at| format!(" ({})", text::ago(at, summary.now))).unwrap_or_default();
        vec![
            cell(format_args!("[{}] ", summary.home.name())).toned(Tone::Strong),
            summary.condition.cell(),
            cell(format_args!(": {}{since}", summary.explanation())),
        ]
    }

    pub(super) fn facts(&self) -> TextTable {
        let summary = &self.summary;
        let mut facts = TextTable::default();
        facts.facts("Problem", &summary.problems);
        let detail = summary.memory().and_then(|memory| memory.detail.as_deref());
        let detail = detail.filter(|_| !summary.ended_on_questions());
        facts.facts("Detail", detail.into_iter().flat_map(str::lines));
        facts.facts("Remarks", self.chief_remarks());
        facts.facts("Ceiling", self.last_breach());
        facts.facts("Command", self.command());
        let steps = self.cards.iter().filter_map(|card| {
            let now = card.now.as_ref()?;
            let age = text::duration(summary.now.since(now.since));
            Some(format!("{} ({age}): {}", card.id, now.line(60)))
        });
        facts.facts("Now", steps);
        let absences = summary.agents_out.iter().map(|(name, it)| it.in_words(name, summary.now));
        facts.facts("Out", absences);
        if summary.condition != Condition::Stopping {
            facts.facts("Armed", summary.armed.iter().map(|request| format!("pause {request}")));
        }
        let stop = summary.launch.as_ref().and_then(|it| it.options.limits.stop());
        let stop = stop.filter(|&at| at > summary.now && summary.condition != Condition::Done);
        facts.facts("Stops", stop.map(|at| summary.countdown(at)));
        let lapsed = summary.lapsed().map(|it| format!("pause {it}: the campaign finished first"));
        facts.facts("Lapsed", lapsed);
        if summary.condition.is_watched() && summary.has_stop_file {
            facts.fact("STOP", "the work in flight will finish, and nothing new will start");
        }
        if let Some(record) = summary.pause_record().filter(|_| summary.condition.has_ended()) {
            paused::describe(record, &mut facts);
            let reset = record.resume_not_before.filter(|&at| at > summary.now);
            let waits = |at| format!("a resume launches {}, unless --now", summary.countdown(at));
            facts.facts("Not before", reset.map(waits));
        }
        let skips = self.cards.iter().filter(|card| !card.skipped.is_empty()).map(|card| {
            let tasks = Vec::from_iter(card.skipped.iter().map(|id| &**id)).join(", ");
            format!("{}: skipped task {tasks}", card.id)
        });
        facts.facts("Steered", skips);
        let told =
            self.cards.iter().flat_map(|card| card.messages.iter().map(move |it| (card, it)));
        facts.facts(
            "Told",
            told.map(|(card, message)| {
                let when = message.delivered_at.map(|at| text::ago(at, summary.now));
                let state = when.map_or("pending".into(), |when| format!("delivered {when}"));
                let words = text::clipped(&text::one_line(&message.text), 80);
                format!("{} ({state}): {words}", card.id)
            }),
        );
        for card in &self.cards {
            let Some(question) = &card.question else { continue };
            let asked = format!("{}: {}", card.id, question.summary);
            facts.facts("Question", [asked, format!("in full: {}", question.file.display())]);
        }
        for change in &self.outside.changes {
            let done = format!("{} {}", change.card, change.text);
            facts.facts("Outside", [done, format!("to undo: {}", change.undo)]);
        }
        jobs::describe(self, &mut facts);
        let delivered =
            self.cards.iter().filter_map(|it| Some((&it.id, it.pull_request.as_ref()?)));
        facts.facts("Pull requests", delivered.map(|(id, pull)| format!("{id}: {pull}")));
        if let Some(head) = &self.head {
            facts.facts("Task", &head.task);
            facts.fact("Last commit", head.commit.line(60, summary.now));
        }
        if self.made_no_commit() && summary.condition.has_ended() {
            facts.fact("Commits", "this run made no commit");
        }
        facts.facts("Used", self.used());
        facts.facts("Machine", self.resources());
        facts.facts("Reviewed", self.reviews());
        facts.facts("Paid by", &summary.payer);
        facts.facts("Time", self.timeline.lines(summary.now));
        facts
    }

    /// A change outside a card has lines of its own, with the command that undoes it.
    fn chief_remarks(&self) -> Vec<String> {
        let mut all = remarks::sentences(&self.cards, |remark| {
            (remark.kind != RemarkKind::OutsideChange).then_some(&remark.text)
        });
        if all.len() > REMARKS_SHOWN {
            let more = all.split_off(REMARKS_SHOWN).len();
            let report = (self.word_hint)(&self.summary.home.command("report"));
            all.push(format!("and {more} more, in `{report}`"));
        }
        all
    }

    fn command(&self) -> Option<String> {
        let words = match &self.summary.launch {
            Some(launch) => launch.command.as_ref()?,
            None => self.summary.status.as_ref()?.runner_command.as_ref()?,
        };
        let words: Vec<_> = words.iter().map(|word| text::quoted(word)).collect();
        Some(text::clipped(&words.join(" "), 100))
    }

    /// A card's breaches are among its remarks.
    fn last_breach(&self) -> Option<String> {
        let all = self.summary.recent_breaches();
        let last = all.last().filter(|last| last.card.is_none())?;
        let times =
            if all.len() > 1 { format!("hit {} times, last", all.len()) } else { "hit".into() };
        Some(format!("{times} {}: {last}", text::ago(last.at, self.summary.now)))
    }

    fn resources(&self) -> Option<String> {
        let TreeUsage { cpu, peak_bytes } = self.summary.resources.totals()?;
        let (peak, cpu) = (bytesize::ByteSize(peak_bytes), text::duration(cpu));
        Some(format!("peak memory {peak}, CPU time {cpu}, as far as measured"))
    }

    /// The reviewers' part of what was used.
    fn reviews(&self) -> impl Iterator<Item = String> {
        self.cards.iter().filter_map(|card| {
            let ReviewTotals { agent, rounds, cost_usd, cost_is_estimate, tokens } =
                card.review.clone()?;
            let cost = Usage { cost_usd, cost_is_estimate, ..Usage::default() }.cost();
            let tokens = tokens.map(|tokens| format!("{} tokens", text::tokens(tokens)));
            let verdicts = format!("{} by {agent}", text::count(rounds as usize, "verdict"));
            let figures = Vec::from_iter([Some(verdicts), cost, tokens].into_iter().flatten());
            Some(format!("{}: {}", card.id, figures.join(", ")))
        })
    }

    /// Each figure that an agent has reported, beside its budget.
    pub(super) fn used(&self) -> Option<String> {
        fn of(budget: Option<String>) -> String {
            budget.map(|budget| format!(" of {budget}")).unwrap_or_default()
        }
        let (usage, now) = (self.summary.usage, self.summary.now);
        let limits = self.summary.launch.as_ref().map(|launch| &launch.options.limits);
        let cost = usage
            .cost()
            .map(|cost| cost + &of(limits.and_then(|it| it.max_cost).map(text::dollars)));
        let tokens = usage.tokens.map(|tokens| {
            let budget = of(limits.and_then(|it| it.max_tokens).map(text::tokens));
            format!("{}{budget} tokens", text::tokens(tokens))
        });
        let quota = usage.quota_used.map(|share| {
            let reset = usage.quota_resets_at.map(|at| text::clock(at.into(), now));
            let reset = reset.map(|at| format!(" (resets {at})")).unwrap_or_default();
            format!("{:.0}% of quota{reset}", share * 100.0)
        });
        let figures: Vec<_> = [cost, tokens, quota].into_iter().flatten().collect();
        (!figures.is_empty()).then(|| figures.join(", "))
    }
}

impl Condition {
    pub(super) fn cell(self) -> Cell {
        cell(self.name()).toned(match self {
            Self::Starting | Self::Running | Self::Done => Tone::Good,
            Self::Waiting | Self::Stopping | Self::Paused | Self::Unwatched => Tone::Notable,
            Self::Stalled | Self::NeedsHuman | Self::Dead | Self::Unknown => Tone::Bad,
            Self::NotStarted | Self::Elsewhere => Tone::Plain,
        })
    }
}
