//! `tribe ls`

use super::print;
use crate::home::outcome::ExitCode;
use crate::home::root::Root;
use crate::refusal::Refusal;
use crate::text::printable;
use crate::view::list;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode, Refusal> {
    let root = Root::from_environment()?;
    let glances = list::glances(&root.all_campaigns());
    if args.json {
        print::json(&glances.iter().map(list::to_json).collect::<Vec<_>>());
    } else if glances.is_empty() {
        let root = printable(root.path().display());
        print::line(format_args!("No campaign is under {root}. `tribe run` starts one."));
    } else {
        print::line(list::table(&glances));
    }
    Ok(ExitCode::Done)
}
