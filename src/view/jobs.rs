//! Background jobs and waits, for `jobs` and `status`.

use super::table::{TextTable, cell};
use crate::campaign::CampaignSnapshot;
use crate::text::fitted;
use crate::waits::{Concern, Job, Wait};

const SHOWN: usize = 8;

pub fn job_table(jobs: &[Job]) -> String {
    let mut table = TextTable::with_headings(&["CARD", "JOB", "AGE", "WAIT", "COMMAND"]);
    for job in jobs {
        table.row([
            cell(job.card.as_deref().unwrap_or_default()),
            cell(job.handle()),
            cell(job.age().unwrap_or_default()).right(),
            cell(if job.covered { "covered" } else { "none" }),
            cell(job.plain_command()),
        ]);
    }
    table.lines().iter().map(|line| fitted(line) + "\n").collect()
}

pub fn describe(snapshot: &CampaignSnapshot, facts: &mut TextTable) {
    let survey = &snapshot.background;
    let is_stale = |wait: &Wait| {
        let is_about_it =
            |it: &Concern| matches!(it, Concern::StaleWait { wait: it } if it == wait);
        survey.concerns.iter().any(is_about_it)
    };
    facts.facts("Waiting", survey.waits.iter().filter(|wait| !is_stale(wait)));
    facts.facts(
        "Jobs",
        abridged(survey.jobs.iter().filter(|job| job.covered), |job| [job.to_string()]),
    );
    let explained = |concern: &Concern| {
        let responses = concern.responses(&snapshot.summary.home).into_iter();
        let responses = responses.map(|it| format!("  - {}", (snapshot.word_hint)(&it)));
        std::iter::once(concern.to_string()).chain(responses)
    };
    facts.facts("Attention", abridged(survey.concerns.iter(), explained));
}

fn abridged<T, Lines: IntoIterator<Item = String>>(
    mut items: impl Iterator<Item = T>,
    describe: impl Fn(T) -> Lines,
) -> Vec<String> {
    let mut lines: Vec<_> = items.by_ref().take(SHOWN).flat_map(describe).collect();
    let more = items.count();
    lines.extend((more > 0).then(|| format!("… and {more} more, which --json lists")));
    lines
}
