//! `tribe add`

use std::path::PathBuf;

use super::plan::SplitArg;
use super::shared::hints;
use super::shared::select::{Intent, Selection};
use super::shared::{launching, print};
use crate::campaign::{CampaignSummary, Condition};
use crate::cards::add::{Added, NewCard, Placement};
use crate::cards::state;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::cards::CardStatus;
use crate::home::launch::Launch;
use crate::home::outcome::ExitCode;
use crate::ids::CardId;
use crate::refusal::Refusal;
use crate::runner;
use crate::text::count;
use crate::view;

#[derive(clap::Args)]
pub struct AddArgs {
    /// A plan in Markdown or JSON; `tribe plan` shows how it reads
    #[arg(value_name = "PLAN")]
    plan: PathBuf,
    #[command(flatten)]
    reading: SplitArg,
    #[command(flatten)]
    placement: Placement,
}

pub fn run(
    AddArgs { plan, reading, placement }: AddArgs,
    selection: &Selection,
) -> Result<ExitCode, Refusal> {
    crate::crash_point::set_role("client");
    // Read first, so that a mistyped name leaves no empty campaign behind.
    let draft = NewCard::of_plan(&plan, reading.split)?;
    let (home, _) = add(&draft, &placement, selection)?;
    print::line(what_next(&home));
    Ok(ExitCode::Done)
}

/// Adds the card, and prints what was found in it. Returns its id too.
pub fn add(
    draft: &NewCard,
    placement: &Placement,
    selection: &Selection,
) -> Result<(Home, CardId), Refusal> {
    let folder = selection.repo_record()?.folder;
    let repo = runner::repository(&folder)?;
    // So that a plan which is refused leaves no empty campaign behind.
    draft.id_in(&selection.home_to_launch_in()?, &repo, placement)?;
    let home = selection.choose(Intent::Create)?.home;
    let Added { id, was, status, revised } = draft.add(&home, &repo, &folder, placement)?;
    let (plan, tasks) = (&revised.plan, &revised.plan.tasks);
    let card = match was {
        None => format!("Added card {id}"),
        Some(CardStatus::Shipped) if status != CardStatus::Shipped => {
            format!("Card {id} had shipped, and goes on")
        }
        Some(CardStatus::Shipped) => format!("Card {id} has shipped already"),
        Some(_) if revised.is_changed => format!("Card {id} has taken the new plan"),
        Some(_) => format!("Card {id} is in the campaign already"),
    };
    if tasks.is_empty() {
        print::line(format_args!(
            "{card}. It lists no tasks, so the agent splits the work itself."
        ));
    } else {
        print::line(format_args!("{card}, with {}:", count(tasks.len(), "task")));
    }
    view::plan::numbered(tasks).for_each(print::line);
    view::plan::changes(&revised).into_iter().for_each(print::line);
    plan.warnings.iter().for_each(print::warning);
    // Otherwise the launch says it.
    if home.watchdog().is_some() {
        let launch = Launch::read(&home).or_log("read the launch").flatten();
        launch.inspect(|launch| launching::note_differences(&home, launch, Some(&id)));
    }
    Ok((home, id))
}

/// How a card that has just become ready gets worked on.
pub fn what_next(home: &Home) -> String {
    let summary = CampaignSummary::take(home);
    match summary.condition {
        _ if state::has_live_runner(home) => "The running campaign will take it up.".to_owned(),
        _ if !summary.runs_cards() || summary.status.is_none() => {
            format!("To start: {}", hints::command(home, "supervise"))
        }
        Condition::Starting | Condition::Waiting => {
            "The campaign will take it up at its next launch.".to_owned()
        }
        _ => format!("To carry on: {}", hints::command(home, home.resume_words())),
    }
}
