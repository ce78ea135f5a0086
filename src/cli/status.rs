//! `tribe status`

use super::shared::select::{Intent, Selection};
use super::shared::{hints, print};
use crate::campaign::CampaignSnapshot;
use crate::campaign::cards::CardDepth;
use crate::home::Home;
use crate::home::outbox::Undelivered;
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::{outside, view};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: StatusArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = &selection.choose(Intent::Read)?.home;
    if args.json {
        print::json(&view::json::status(&snapshot_to(home, CardDepth::Tasks)))
    } else {
        print::line(snapshot(home))
    }
    Ok(ExitCode::Done)
}

/// To be printed in this shell.
pub fn snapshot(home: &Home) -> CampaignSnapshot {
    CampaignSnapshot { word_hint: hints::shortened, ..snapshot_to(home, CardDepth::Progress) }
}

/// A runner that died has left its changes outside the cards for whoever looks next.
pub fn snapshot_to(home: &Home, depth: CardDepth) -> CampaignSnapshot {
    let settled = outside::settle_if_abandoned(home);
    let mut snapshot = CampaignSnapshot::take_to(home, depth);
    let problem =
        settled.err().map(|it| format!("cannot settle the changes outside the cards: {it}"));
    snapshot.summary.problems.extend(problem.into_iter().chain(Undelivered::warning(home)));
    snapshot
}
