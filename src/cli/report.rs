//! `tribe report`

use std::path::PathBuf;

use super::shared::select::{Intent, Selection};
use super::shared::{hints, print};
use crate::campaign::CampaignSnapshot;
use crate::campaign::cards::CardDepth;
use crate::campaign::diffs::DiffReader;
use crate::campaign::report::CampaignReport;
use crate::home::Home;
use crate::home::outcome::ExitCode;
use crate::home::secrets::Secrets;
use crate::refusal::{OrRefuse, Refusal};
use crate::text::printable;
use crate::view::report::ReportPage;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Write one page, which loads nothing from outside, to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: ReportArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let home = selection.choose(Intent::Read)?.home;
    let page = |snapshot, mut diffs| {
        ReportPage::of(&CampaignReport::of(snapshot, Some(&mut diffs)), &Secrets::of(&home))
    };
    let Some(file) = args.html else {
        let here = CampaignSnapshot { word_hint: hints::shortened, ..snapshot(&home) };
        print::line(page(here, DiffReader::for_a_terminal()).markdown());
        return Ok(ExitCode::Done);
    };
    let html =
        page(snapshot(&home), DiffReader::for_a_page()).html().map_err(std::io::Error::other);
    html.and_then(|html| std::fs::write(&file, html)).or_refuse(
        format_args!("cannot write {}", file.display()),
        "give --html a file in a folder that you can write to",
    )?;
    print::note(format_args!("The report is in {}", printable(file.display())));
    Ok(ExitCode::Done)
}

pub fn snapshot(home: &Home) -> CampaignSnapshot {
    super::status::snapshot_to(home, CardDepth::Tasks)
}
