//! Commands, reasons and ages, as they appear in a line of ours.

use std::fmt::Display;
use std::time::Duration;

const LONGEST: usize = 300;

/// Someone else's text, cut to length. It can neither begin a line nor steer a terminal.
pub fn one_line(text: &str) -> String {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let shown = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    let cut = text.chars().nth(LONGEST).map(|_| "…".to_owned());
    text.chars().take(LONGEST).map(shown).chain(cut).collect()
}

/// To the second, or from an hour on to the minute.
pub fn rounded(span: Duration) -> impl Display {
    let seconds = span.as_secs();
    let seconds = if seconds < 3600 { seconds } else { seconds - seconds % 60 };
    humantime::format_duration(Duration::from_secs(seconds))
}

/// The subject of a sentence. A campaign without cards has one agent.
pub(super) fn subject(card: Option<&str>) -> String {
    card.map_or_else(|| "the agent".to_owned(), |card| format!("card {}", one_line(card)))
}

/// One line for each item, and a count of those beyond what is worth an agent's tokens.
pub(super) fn bullets(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 20;
    let mut items = items.into_iter();
    let list: String = items.by_ref().take(SHOWN).map(|item| format!("- {item}\n")).collect();
    match items.count() {
        0 => list,
        more => format!("{list}- and {more} more\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_break_is_spelled_out() {
        let shown = one_line("a\nb\rc\u{85}d\u{2028}e\x1b[2K é");
        assert_eq!(shown, r"a\nb\rc\u{85}d\u{2028}e\u{1b}[2K é");
    }

    #[test]
    fn long_text_and_long_lists_are_cut_and_say_so() {
        assert_eq!(one_line(&"é".repeat(301)), "é".repeat(300) + "…");
        assert!(bullets(1..=25).ends_with("- 20\n- and 5 more\n"));
    }
}
