//! Adding the configuration files' defaults to a command line that launches a campaign.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::ArgMatches;
use clap::parser::ValueSource;

use super::choose::Selection;
use super::print;
use crate::git::Repo;
use crate::home::defaults::{self, Setting};
use crate::home::root::Root;
use crate::refusal::Refusal;

/// The files that apply to `--repo`, the weaker first.
pub fn files(selection: &Selection) -> Result<Vec<PathBuf>, Refusal> {
    let folder = selection.workplace()?.folder;
    let repo = Repo::discover(&folder).ok().flatten();
    let top = repo.as_ref().map_or(folder.as_path(), Repo::root);
    Ok(defaults::files(Root::from_environment().ok().as_ref(), top))
}

/// The command line with a flag for each default that it does not override. None if that adds nothing.
pub fn command_line(
    matches: &ArgMatches,
    selection: &Selection,
) -> Result<Option<Vec<OsString>>, Refusal> {
    let Some((name @ ("supervise" | "run"), given)) = matches.subcommand() else { return Ok(None) };
    let mut settings = defaults::read(&files(selection)?)?;
    if settings.is_empty() {
        return Ok(None);
    }
    for option in defaults::options().get_arguments() {
        let (id, key) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        if given.value_source(id) == Some(ValueSource::CommandLine) {
            let values = given.get_raw(id).into_iter().flatten();
            let values: Vec<_> = values.map(|value| value.to_string_lossy().into_owned()).collect();
            settings.retain(|setting| !setting.yields_to(key, &values));
        }
    }
    // A cloned repository's file can name commands to run, so what it sets is never silent.
    for from_one_file in settings.chunk_by(|a, b| a.file == b.file) {
        let mut keys: Vec<_> = from_one_file.iter().map(|setting| setting.key.as_str()).collect();
        keys.dedup();
        print::note(format_args!("from {}: {}", from_one_file[0].file.display(), keys.join(", ")));
    }

    let mut words: Vec<_> = std::env::args_os().collect();
    // Only options that take a value can come before the subcommand.
    let mut at = 1;
    while words[at] != name {
        at += if words[at].as_encoded_bytes().contains(&b'=') { 1 } else { 2 };
    }
    words.splice(at + 1..at + 1, settings.iter().flat_map(Setting::flags).map(OsString::from));
    Ok(Some(words))
}
