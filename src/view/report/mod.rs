//! The report: one set of words and figures, which is rendered as Markdown or as HTML.

mod chart;
pub mod html;
mod markdown;
mod night;
mod stored;
mod verdict;
mod work;

use std::fmt::{self, Display};
use std::time::Duration;

pub use stored::json;

use self::chart::EffortChart;
use self::night::NightChart;
use self::verdict::{CardVerdict, MergeAnswer};
use self::work::CardWork;
use super::table::Tone;
use crate::campaign::CampaignSnapshot;
use crate::campaign::cards::CardDetail;
use crate::campaign::report::CampaignReport;
use crate::campaign::tasks::TaskState;
use crate::home::secrets::Secrets;
use crate::home::status::Activity;
use crate::text;

/// The facts of `status` that cannot wait for the foot of the page.
const URGENT_FACTS: [&str; 7] = ["Problem", "Detail", "Now", "Out", "Armed", "STOP", "Not before"];
/// Those that the report tells in a place of their own.
const FACTS_TOLD_ELSEWHERE: [&str; 4] = ["Remarks", "Question", "Outside", "Time"];

/// Text that has no secret in it, and nothing that a terminal obeys. Each format still escapes it.
#[derive(Clone, Default)]
pub struct Shown(String);

impl Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Secrets {
    fn line(&self, text: impl Display) -> Shown {
        Shown(text::printable(self.mask(&text.to_string()).replace('\t', "    ")))
    }

    fn lines(&self, text: &str) -> Shown {
        let text = self.mask(text.trim_end()).replace("\r\n", "\n").replace('\t', "    ");
        Shown(text::printable_lines(&text))
    }
}

/// A label, and what it says.
type Labelled = (Shown, Shown);

pub struct ReportPage {
    name: Shown,
    /// The last name of the repository's folder.
    project: Shown,
    date: String,
    state: Shown,
    answer: MergeAnswer,
    cards: Vec<CardVerdict>,
    urgent: Vec<Labelled>,
    figures: Vec<(&'static str, String)>,
    next: Vec<Labelled>,
    night: Option<NightChart>,
    effort: Option<EffortChart>,
    work: Vec<CardWork>,
    facts: Vec<Labelled>,
}

impl ReportPage {
    pub fn of(report: &CampaignReport, secrets: &Secrets) -> Self {
        let CampaignReport { snapshot, accounts, .. } = report;
        let summary = &snapshot.summary;
        let each = || snapshot.cards.iter().zip(accounts);
        let mut cards =
            Vec::from_iter(each().map(|(card, it)| CardVerdict::of(card, it, report, secrets)));
        verdict::pass_on_doubts(&mut cards, snapshot);
        cards.sort_by_key(|card| card.outlook);
        let (urgent, facts) =
            facts(snapshot, secrets).into_iter().partition(|it| URGENT_FACTS.contains(&&*it.0.0));
        let undoing = snapshot
            .outside
            .changes
            .iter()
            .map(|it| (format!("Undo: {} {}", it.card, it.text), it.undo.clone()));
        let steps = snapshot.next.iter();
        let next =
            undoing.chain(steps.map(|it| (it.purpose.into(), (snapshot.word_hint)(&it.command))));
        let project = summary.repo.as_ref().and_then(|it| it.file_name()).unwrap_or_default();
        let now = summary.now.timestamp().to_zoned_datetime(jiff::tz::TimeZone::system());
        Self {
            name: secrets.line(summary.home.name()),
            project: secrets.line(project.display()),
            date: now.strftime("%a %-d %b %Y, %H:%M").to_string(),
            state: secrets.line(match &report.runner_ended {
                Some(reason) => format!("the runner ended: {}", reason.replace('_', " ")),
                None => format!("{}: {}", summary.condition.name(), summary.explanation()),
            }),
            answer: MergeAnswer::of(&cards, snapshot, secrets),
            figures: figures(report),
            next: next.map(|(why, command)| (secrets.line(why), secrets.line(command))).collect(),
            night: NightChart::of(report, secrets),
            effort: EffortChart::of(report, secrets),
            work: each().filter_map(|(card, it)| CardWork::of(card, it, secrets)).collect(),
            cards,
            urgent,
            facts,
        }
    }
}

fn facts(snapshot: &CampaignSnapshot, secrets: &Secrets) -> Vec<Labelled> {
    let mut label = String::new();
    let mut facts = Vec::new();
    for line in snapshot.facts().laid_out() {
        if let Some(cell) = line.iter().find(|cell| cell.tone == Tone::Strong) {
            label.clone_from(&cell.text);
        }
        let words = line.iter().filter(|cell| cell.tone != Tone::Strong).map(|cell| &*cell.text);
        if !FACTS_TOLD_ELSEWHERE.contains(&&*label) {
            facts.push((secrets.line(&label), secrets.line(String::from_iter(words).trim())));
        }
    }
    facts
}

fn figures(
    CampaignReport { snapshot, accounts, has_repo, .. }: &CampaignReport,
) -> Vec<(&'static str, String)> {
    let tasks = Vec::from_iter(snapshot.cards.iter().flat_map(|card| &card.tasks));
    let done = tasks.iter().filter(|task| task.state == TaskState::Done).count();
    let diffs = accounts.iter().flat_map(|it| &it.commits).filter_map(|(_, diff)| diff.as_ref());
    let lines = diffs
        .map(|it| (it.stat.insertions, it.stat.deletions))
        .reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    let time = |activity| Some(snapshot.timeline.total(activity)).filter(|it| !it.is_zero());
    let figures = [
        (
            "Tasks done",
            (*has_repo && !tasks.is_empty()).then(|| format!("{done} of {}", tasks.len())),
        ),
        ("Working", time(Activity::Working).map(text::duration)),
        ("Waiting", time(Activity::Waiting).map(text::duration)),
        ("Cost", snapshot.summary.usage.short_cost()),
        ("Lines, over all tasks", lines.map(|(added, removed)| format!("+{added} −{removed}"))),
    ];
    figures.into_iter().filter_map(|(name, figure)| Some((name, figure?))).collect()
}

impl CardDetail {
    fn id_of_task(&self, number: u32) -> String {
        let task = self.tasks.iter().find(|task| task.number == number);
        task.map_or_else(|| number.to_string(), |task| task.id.to_string())
    }

    /// Such as `T002`, `1, 4` or `1–5`. `numbers` are in order.
    fn ids_of_tasks(&self, numbers: &[u32]) -> String {
        let run = |run: &[u32]| match run {
            [first, .., last] => format!("{}–{}", self.id_of_task(*first), self.id_of_task(*last)),
            _ => self.id_of_task(run[0]),
        };
        Vec::from_iter(numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(run)).join(", ")
    }
}

/// A short step is not shown as nothing.
fn length(span: Duration) -> String {
    if span.as_secs() == 0 { "<1s".to_owned() } else { text::duration(span) }
}

fn length_of_seconds(seconds: f64) -> String {
    length(Duration::try_from_secs_f64(seconds).unwrap_or_default())
}
