//! `tribe tell`, `tribe skip` and `tribe rewind`

use std::time::{Duration, Instant};

use super::add;
use super::shared::hints;
use super::shared::print;
use super::shared::select::{Intent, Selection};
use crate::campaign::{CampaignSummary, Condition};
use crate::cards::steering::{self, CourseChange, CourseRequest, Settlement, messages};
use crate::cards::{escalation, state};
use crate::git::Repo;
use crate::home::Home;
use crate::home::cards::CardStatus;
use crate::home::outcome::ExitCode;
use crate::ids::CardId;
use crate::refusal::Refusal;
use crate::text::printable;
use crate::{crash_point, runner};

const LOOK_INTERVAL: Duration = Duration::from_millis(50);
const TIME_TO_SETTLE: Duration = Duration::from_secs(1800);

#[derive(clap::Args)]
pub struct TellArgs {
    /// What the agent should know. It stays in every later brief of the card
    #[arg(required = true)]
    text: Vec<String>,
    /// The card, if more than one could be meant
    #[arg(long, value_name = "ID")]
    card: Option<CardId>,
}

#[derive(clap::Args)]
pub struct SkipArgs {
    /// The task's id or number
    task: String,
    /// The card, if more than one could be meant
    #[arg(long, value_name = "ID")]
    card: Option<CardId>,
}

#[derive(clap::Args)]
pub struct RewindArgs {
    /// The last task to keep, by its id or number
    #[arg(long, value_name = "TASK")]
    to_task: String,
    /// The card, if more than one could be meant
    #[arg(long, value_name = "ID")]
    card: Option<CardId>,
}

pub fn tell(args: TellArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Act)?.home;
    let card = steering::card_meant(&home, args.card)?;
    messages::tell(&home, &card, &args.text.join(" "))?;
    print::line(format_args!(
        "Card {card} has the message; `tribe status` shows when it is delivered. {}",
        what_next(&home, &card)?
    ));
    Ok(ExitCode::Done)
}

pub fn skip(args: SkipArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let (home, repo, card) = choose(args.card, selection)?;
    let request = steering::skip(&home, &repo, &card, &args.task)?;
    let kept = await_settlement(&home, &repo, &card, &request)?;
    let (task, next) = (printable(&args.task), what_next(&home, &card)?);
    print::line(format_args!("Card {card} passes over task {task}. {next}"));
    kept.iter().for_each(|name| print::line(format_args!("Its uncommitted work is on {name}")));
    Ok(ExitCode::Done)
}

pub fn rewind(args: RewindArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let (home, repo, card) = choose(args.card, selection)?;
    let request = steering::rewind(&home, &repo, &card, &args.to_task)?;
    let kept = await_settlement(&home, &repo, &card, &request)?;
    let (task, next) = (printable(&args.to_task), what_next(&home, &card)?);
    print::line(format_args!("Card {card} is back at task {task}. {next}"));
    kept.iter().for_each(|name| print::line(format_args!("What was dropped is on {name}")));
    for (id, other) in state::read(&home)?.in_order() {
        if other.depends_on.contains(&card) && other.base_sha.is_some() {
            let reset = hints::command(&home, &format!("reset-card --card {id}"));
            print::warning(format_args!("card {id} began from the old work\nhint: {reset}"));
        }
    }
    Ok(ExitCode::Done)
}

fn choose(card: Option<CardId>, selection: &Selection) -> Result<(Home, Repo, CardId), Refusal> {
    crash_point::set_role("client");
    let chosen = selection.choose(Intent::Act)?;
    let card = steering::card_meant(&chosen.home, card)?;
    Ok((chosen.home, runner::repository(&chosen.folder)?, card))
}

fn what_next(home: &Home, id: &CardId) -> Result<String, Refusal> {
    if state::card(&mut state::read(home)?, id)?.status != CardStatus::Escalated {
        return Ok(add::what_next(home));
    }
    let answer = hints::shortened(&escalation::answer_command(home, id));
    Ok(format!("It is still escalated: {answer}"))
}

/// Returns the refs that hold what was dropped. A skip that ends no attempt is left to the runner.
fn await_settlement(
    home: &Home,
    repo: &Repo,
    card: &CardId,
    request: &CourseRequest,
) -> Result<Vec<String>, Refusal> {
    let begun = Instant::now();
    while begun.elapsed() < TIME_TO_SETTLE {
        let may_wait = matches!(request.change, CourseChange::Skip(_))
            && !steering::is_urgent(home, repo, card);
        // A pause is let save the worktree as it found it.
        if !may_wait && CampaignSummary::take(home).condition != Condition::Stopping {
            steering::settle(home, repo, card, || false)?;
        }
        match Settlement::of(home, card, request)? {
            Some(Settlement { refs, refusal: None }) => return Ok(refs),
            Some(Settlement { refs, refusal: Some((cause, next_step)) }) => {
                refs.iter().for_each(|it| print::line(format_args!("Its work is saved on {it}")));
                return Err(Refusal::new(cause, next_step));
            }
            None if may_wait && !crate::cards::reset::is_under_way(home, card) => {
                return Ok(Vec::new());
            }
            None => std::thread::sleep(LOOK_INTERVAL),
        }
    }
    let cause = format!("the runner has not let go of card {card}; the request stands");
    Err(Refusal::new(cause, home.command("pause now")))
}
