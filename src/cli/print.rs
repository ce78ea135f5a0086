//! The one printer of results, notes and errors. A closed stream never ends a command half way.

use std::fmt::Display;
use std::io::Write;

use crate::home::outcome::ExitCode;
use crate::refusal::Refusal;
use crate::text::{printable_json, printable_lines};

/// A result, on standard output. The caller has made other people's text printable.
pub fn line(text: impl Display) {
    let _ = writeln!(std::io::stdout(), "{}", text.to_string().trim_end_matches('\n'));
}

pub fn json(value: &impl serde::Serialize) {
    line(printable_json(&serde_json::to_string_pretty(value).unwrap_or_default()));
}

/// A remark beside the result, on standard error.
pub fn note(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "{}", printable_lines(&text.to_string()));
}

pub fn warning(text: impl Display) {
    note(format_args!("warning: {text}"));
}

pub fn refusal(refusal: &Refusal) -> ExitCode {
    note(format_args!("error: {}\nhint: {}", refusal.cause, refusal.next_step));
    ExitCode::Refused
}

/// `--help` and `--version` arrive here too.
pub fn usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if error.use_stderr() { ExitCode::Refused } else { ExitCode::Done }
}
