//! `tribe jobs`

use super::choose::{Intent, Selection};
use super::print;
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::tree::foreign::campaign_tree;
use crate::waits::{Job, Survey, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// Only the jobs of this card
    #[arg(long, value_name = "ID")]
    card: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Read)?.home;
    if let Err(elsewhere) = campaign_tree(&home) {
        print::refusal(&elsewhere.into());
        return Ok(ExitCode::CannotTell);
    }
    let mut jobs = Survey::take(&home).jobs;
    jobs.retain(|job| args.card.is_none() || job.card == args.card);
    if args.json {
        print::json(&jobs);
    } else if jobs.is_empty() {
        print::line("No background jobs.");
    } else {
        print_table(&jobs);
    }
    Ok(ExitCode::Done)
}

fn print_table(jobs: &[Job]) {
    let row = |job: &Job| {
        [
            one_line(job.card.as_deref().unwrap_or("-")),
            job.handle(),
            job.age().map_or_else(|| "-".to_owned(), |age| age.to_string()),
            if job.covered { "covered" } else { "none" }.to_owned(),
            one_line(&job.command),
        ]
    };
    let header = ["CARD", "JOB", "AGE", "WAIT", "COMMAND"].map(str::to_owned);
    let rows: Vec<_> = [header].into_iter().chain(jobs.iter().map(row)).collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let [a, b, c, d] = [0, 1, 2, 3].map(width);
    for [card, job, age, wait, command] in &rows {
        print::line(format_args!("{card:a$}  {job:b$}  {age:c$}  {wait:d$}  {command}"));
    }
}
