//! Adding up cost and tokens across attempts, when agents report running totals for each session.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Only a session that is resumed after this many newer ones has its earlier cost counted again.
const SESSIONS_KEPT: usize = 256;

/// What has been used. `None` means that nothing was reported, which is not the same as zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    /// The share of the fullest quota window, as a fraction of 1. Stale after `quota_resets_at`.
    pub quota_used: Option<f64>,
    pub quota_resets_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meter {
    totals: Spent,
    quota: Option<Quota>,
    /// The most recently active comes last.
    sessions: Vec<Session>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Quota {
    pub used: f64,
    pub resets_at: Option<Timestamp>,
}

/// The figures with which a turn ends.
#[derive(Clone, Copy, Default)]
pub(super) struct Report {
    pub cumulative_cost_usd: Option<f64>,
    pub cumulative_tokens: Option<u64>,
    pub turn_tokens: Option<u64>,
}

/// Money is in whole billionths of a dollar, so that sums and a trip through JSON are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Spent {
    nanodollars: Option<u64>,
    tokens: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Session {
    id: String,
    spent: Spent,
    /// The agent's own running totals, as it last gave them.
    counter: Spent,
    /// Tokens already counted from the messages of the turn in progress.
    floor: u64,
}

impl Meter {
    pub fn totals(&self) -> Usage {
        self.usage(self.totals)
    }

    /// What one session has used over all its resumes.
    pub fn session(&self, id: &str) -> Usage {
        let session = self.sessions.iter().rfind(|session| session.id == id);
        self.usage(session.map(|session| session.spent).unwrap_or_default())
    }

    /// Starts a fresh budget. Sessions are remembered, so a resumed one adds only what is new.
    pub fn restart_totals(&mut self) {
        self.totals = Spent::default();
        self.quota = None;
    }

    pub(super) fn note_quota(&mut self, quota: Quota) {
        self.quota = Some(quota);
    }

    /// Counts a message's tokens at once, so that a budget can end a turn that runs for hours.
    pub(super) fn note_message(&mut self, session: Option<&str>, tokens: u64) {
        let more = Spent { nanodollars: None, tokens: Some(tokens) };
        let session = self.activate(session);
        session.floor = session.floor.saturating_add(tokens);
        session.spent.add(more);
        self.totals.add(more);
    }

    pub(super) fn note_report(&mut self, id: Option<&str>, report: Report) {
        let session = self.activate(id);
        if id.is_none() {
            // Nothing ties this report to an earlier one, so it stands alone.
            session.counter = Spent::default();
        }
        let more = session.settle(report);
        session.spent.add(more);
        self.totals.add(more);
    }

    fn activate(&mut self, id: Option<&str>) -> &mut Session {
        let id = id.unwrap_or_default();
        let session = match self.sessions.iter().rposition(|session| session.id == id) {
            Some(at) => self.sessions.remove(at),
            None => Session { id: id.to_owned(), ..Session::default() },
        };
        if self.sessions.len() >= SESSIONS_KEPT {
            self.sessions.remove(0);
        }
        let last = self.sessions.len();
        self.sessions.push(session);
        &mut self.sessions[last]
    }

    fn usage(&self, spent: Spent) -> Usage {
        Usage {
            cost_usd: spent.nanodollars.map(|nanodollars| nanodollars as f64 / 1e9),
            tokens: spent.tokens,
            quota_used: self.quota.map(|quota| quota.used),
            quota_resets_at: self.quota.and_then(|quota| quota.resets_at),
        }
    }
}

impl Session {
    /// Moves the counter to `report`, and returns what has not been counted yet.
    fn settle(&mut self, report: Report) -> Spent {
        let nanodollars = report.cumulative_cost_usd.map(|cost| (cost * 1e9).round() as u64);
        let now = Spent { nanodollars, tokens: report.cumulative_tokens };
        if self.counter_restarted(now, report.turn_tokens) {
            self.counter = Spent::default();
        }
        let before = self.counter;
        let since =
            |now: Option<u64>, before: Option<u64>| Some(now?.saturating_sub(before.unwrap_or(0)));
        self.counter = Spent {
            nanodollars: now.nanodollars.max(before.nanodollars),
            tokens: now.tokens.max(before.tokens),
        };
        let turn = since(now.tokens, before.tokens).or(report.turn_tokens);
        let counted = if turn.is_some() { std::mem::take(&mut self.floor) } else { 0 };
        Spent {
            nanodollars: since(now.nanodollars, before.nanodollars),
            tokens: since(turn, Some(counted)),
        }
    }

    /// A running total that fell, or that rose by less than this turn alone used, began again from
    /// zero. A total of zero says nothing: a turn that fails before its first request reports it.
    fn counter_restarted(&self, now: Spent, turn_tokens: Option<u64>) -> bool {
        let fell = |now: Option<u64>, before: Option<u64>| now > Some(0) && now < before;
        let rise =
            now.tokens.zip(self.counter.tokens).map(|(now, before)| now.saturating_sub(before));
        fell(now.nanodollars, self.counter.nanodollars)
            || fell(now.tokens, self.counter.tokens)
            || (rise > Some(0) && rise < turn_tokens)
    }
}

impl Spent {
    fn add(&mut self, more: Spent) {
        let sum =
            |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        *self = Spent {
            nanodollars: sum(self.nanodollars, more.nanodollars),
            tokens: sum(self.tokens, more.tokens),
        };
    }
}
