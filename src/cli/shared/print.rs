//! The one printer of results, notes and errors. A closed stream never ends a command half way.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::{OnceLock, PoisonError, RwLock};

use super::hints;
use crate::home::outcome::ExitCode;
use crate::home::secrets::Secrets;
use crate::refusal::Refusal;
use crate::text::{printable_json, printable_lines};

/// Those of the campaign that the command is about.
static SECRETS: RwLock<Option<Secrets>> = RwLock::new(None);

/// From now on they are masked in all that is printed.
pub fn hide(secrets: Secrets) {
    *SECRETS.write().unwrap_or_else(PoisonError::into_inner) = Some(secrets);
}

pub fn masked(text: &str) -> String {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    secrets.as_ref().map_or_else(|| text.to_owned(), |secrets| secrets.mask(text))
}

pub fn masked_json(value: &impl serde::Serialize) -> serde_json::Value {
    let mut value = serde_json::to_value(value).unwrap_or_default();
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().for_each(|secrets| secrets.mask_json(&mut value));
    value
}

/// A result, on standard output. The caller has made other people's text printable.
pub fn line(text: impl Display) {
    write_result(&masked(text.to_string().trim_end_matches('\n')));
}

pub fn json(value: &impl serde::Serialize) {
    write_result(&printable_json(&format!("{:#}", masked_json(value))));
}

/// Why a result could not be written. A reader that has had enough is no failure.
static LOST_RESULT: OnceLock<String> = OnceLock::new();

fn write_result(text: &str) {
    if let Err(error) = writeln!(std::io::stdout(), "{text}")
        && error.kind() != ErrorKind::BrokenPipe
    {
        LOST_RESULT.get_or_init(|| error.to_string());
    }
}

pub fn check_written() -> Result<(), Refusal> {
    LOST_RESULT.get().map_or(Ok(()), |error| {
        Err(Refusal::new(format!("cannot write the output: {error}"), "send it somewhere else"))
    })
}

/// A remark beside the result, on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", printable_lines(&masked(&text.to_string())));
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn refusal(refusal: &Refusal) -> ExitCode {
    note(format_args!("error: {}\nhint: {}", refusal.cause, hints::shortened(&refusal.next_step)));
    ExitCode::Refused
}

/// `--help` and `--version` arrive here too.
pub fn usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if error.use_stderr() { ExitCode::Refused } else { ExitCode::Done }
}
