//! `tribe status`

use super::choose::{Intent, Selection};
use super::print;
use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::view::Overview;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, selection: &Selection) -> Result<ExitCode, Refusal> {
    let overview = Overview::gather(&selection.choose(Intent::Read)?.home);
    if args.json {
        print::json(&overview.to_json())
    } else {
        print::line(overview)
    }
    Ok(ExitCode::Done)
}
