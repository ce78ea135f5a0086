//! Values as people read them, and other people's text made safe for a terminal.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::clock::{self, Time};

/// What stands in the place of a secret.
pub const MASK: &str = "[hidden]";
const LONGEST_LINE: usize = 300;
const BYTES_PER_COLUMN: usize = 8;

/// One line that a terminal shows and does not obey: a control character becomes its escape, such
/// as `\n` or `\u{1b}`.
pub fn printable(text: impl Display) -> String {
    let mut safe = String::new();
    for c in text.to_string().chars() {
        if is_obeyed(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe
}

/// As [`printable`], but its lines stay lines.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// JSON with the same meaning, in which the controls that JSON allows raw are escaped too.
pub fn printable_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && is_obeyed(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The controls, and the marks that reverse the order in which the rest of a line is drawn.
fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first few names, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut names = names.into_iter();
    let given = Vec::from_iter(names.by_ref().take(most).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => given,
        more => format!("{given} and {more} more"),
    }
}

/// One word for a shell.
pub fn quoted(word: &str) -> Cow<'_, str> {
    shlex::try_quote(word).unwrap_or(Cow::Borrowed(word))
}

/// Someone else's text, cut to length. It can neither begin a line nor steer a terminal.
pub fn one_line(text: &str) -> String {
    clipped(&printable(clipped(text, LONGEST_LINE)), LONGEST_LINE)
}

/// `text` cut to so many columns. What takes no room, as an escape sequence does, is bounded too.
pub fn clipped(text: &str, columns: usize) -> String {
    let most_bytes = columns.saturating_mul(BYTES_PER_COLUMN);
    if text.len() > most_bytes {
        let start = format!("{}…", &text[..text.floor_char_boundary(most_bytes)]);
        return console::truncate_str(&start, columns, "…").into_owned();
    }
    if console::measure_text_width(text) <= columns {
        return text.to_owned();
    }
    console::truncate_str(text, columns, "…").into_owned()
}

/// `line` cut to the terminal's width, if standard output is a terminal.
pub fn fitted(line: &str) -> String {
    let width = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    clipped(line, width.unwrap_or(usize::MAX))
}

/// Other people's text, in a fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

pub fn short_sha(sha: &str) -> &str {
    sha.get(..7).unwrap_or(sha)
}

/// `1 file`, `2 files`, `2 processes`.
pub fn count(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{number} {noun}{ending}")
}

/// In its two largest units.
pub fn duration(span: Duration) -> String {
    let seconds = span.as_secs();
    let (large, unit, small, small_unit) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3600 => (seconds / 60, 'm', seconds % 60, 's'),
        3600..86_400 => (seconds / 3600, 'h', seconds % 3600 / 60, 'm'),
        _ => (seconds / 86_400, 'd', seconds % 86_400 / 3600, 'h'),
    };
    if small == 0 { format!("{large}{unit}") } else { format!("{large}{unit} {small}{small_unit}") }
}

pub fn ago(then: Time, now: Time) -> String {
    format!("{} ago", duration(now.since(then)))
}

/// In the local zone, with the date unless it is today's.
pub fn clock(time: Time, now: Time) -> String {
    let zone = clock::zone_for_display();
    let [time, now] = [time, now].map(|it| zone.to_datetime(it.timestamp()));
    time.strftime(if time.date() == now.date() { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

/// With its day and its offset, which leave no doubt about the instant.
pub fn full_time(time: Time, zone: &TimeZone) -> String {
    let time = time.timestamp().to_zoned_datetime(zone.clone());
    let seconds = if time.second() == 0 { "" } else { ":%S" };
    time.strftime(&format!("%a %Y-%m-%d %H:%M{seconds} %:z")).to_string()
}

pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

pub fn tokens(number: u64) -> String {
    match number {
        0..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_gets_through() {
        let hostile = "a\x1b]0;title\x07\r\nb\u{9b}2J\u{7f}\u{202e}é日本";
        assert_eq!(printable(hostile), r"a\u{1b}]0;title\u{7}\r\nb\u{9b}2J\u{7f}\u{202e}é日本");

        let json = printable_json(&serde_json::to_string(hostile).unwrap());
        assert!(!json.contains(is_obeyed), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), hostile);
    }

    #[test]
    fn durations_keep_two_units() {
        let shown =
            [0, 59, 60, 61, 3599, 3600, 7380, 90_000].map(Duration::from_secs).map(duration);
        assert_eq!(shown, ["0s", "59s", "1m", "1m 1s", "59m 59s", "1h", "2h 3m", "1d 1h"]);
    }

    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\nb\n"), "`````\na\n````\nb\n`````");
    }
}
