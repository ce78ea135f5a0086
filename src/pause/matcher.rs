//! Whether a commit message is what a request waits for.

use regex::{Regex, RegexBuilder};

use crate::git::trailers::{self, Trailer};
use crate::home::pause_record::{Request, When};
use crate::refusal::Refusal;

#[derive(Clone, Debug)]
pub enum Matcher {
    Nothing,
    AnyCommit,
    AnyTask,
    TaskFrom(u32),
    Trailer { key: String, value: String },
    Pattern(Regex),
}

impl Matcher {
    pub fn new(request: &Request) -> Result<Self, Refusal> {
        let value = request.value.as_deref().unwrap_or_default();
        match request.when {
            When::Now => Ok(Self::Nothing),
            When::NextCommit => Ok(Self::AnyCommit),
            When::NextTask => Ok(Self::AnyTask),
            When::AfterTask => value.trim().parse().map(Self::TaskFrom).map_err(|_| {
                Refusal::new(
                    format!("{value:?} is not a task number"),
                    "give a whole number, as in `tribe pause after-task 20`",
                )
            }),
            When::AfterTrailer => match Trailer::parse(value.trim()) {
                Some(Trailer { key, value }) if !value.contains('\n') => {
                    Ok(Self::Trailer { key: key.to_owned(), value: value.to_owned() })
                }
                _ => Err(Refusal::new(
                    format!("{value:?} is not a trailer"),
                    "give one line of a key, a colon and a value, as in 'Tribe-Task: 20/33'",
                )),
            },
            When::AfterMatch if value.is_empty() => Err(Refusal::new(
                "the pattern is empty",
                "give a regular expression, or use `tribe pause next-commit`",
            )),
            When::AfterMatch => {
                let pattern = RegexBuilder::new(value).multi_line(true).crlf(true).build();
                pattern.map(Self::Pattern).map_err(|error| {
                    Refusal::new(
                        error,
                        "correct the pattern; a `\\` makes the next character plain",
                    )
                })
            }
        }
    }

    pub fn matches(&self, message: &str) -> bool {
        match self {
            Self::Nothing => false,
            Self::AnyCommit => true,
            Self::AnyTask => trailers::tasks(message).next().is_some(),
            Self::TaskFrom(number) => trailers::tasks(message).any(|t| t.last >= Some(*number)),
            Self::Trailer { key, value } => trailers::values(message, key).any(|v| v == value),
            Self::Pattern(pattern) => pattern.is_match(message),
        }
    }

    /// Whether it names one point in the work, which may have been passed already.
    pub fn names_a_milestone(&self) -> bool {
        matches!(self, Self::TaskFrom(_) | Self::Trailer { .. })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matcher(when: When, value: &str) -> Result<Matcher, Refusal> {
        Matcher::new(&Request::new(when, Some(value.to_owned())))
    }

    fn fires(when: When, value: &str, body: &str) -> bool {
        matcher(when, value).unwrap().matches(&format!("Subject\n\n{body}\n"))
    }

    #[test]
    fn a_task_with_no_number_is_a_task_but_reaches_none() {
        assert!(fires(When::NextTask, "", "Tribe-Task: fix/9"));
        assert!(!fires(When::AfterTask, "0", "Tribe-Task: fix/9"));
        assert!(!fires(When::NextTask, "", "Tribe-Card: A1"));
        assert!(fires(When::NextCommit, "", ""));
    }

    #[test]
    fn any_of_several_trailers_may_match() {
        let body = "Tribe-Task: 1/3\nTribe-Task: 2/3";
        assert!(fires(When::AfterTask, "2", body));
        assert!(fires(When::AfterTrailer, " tribe-task:2/3 ", body));
    }

    #[test]
    fn a_pattern_is_anchored_at_each_line_whatever_its_ending() {
        assert!(fires(When::AfterMatch, "^done$", "not yet\r\ndone\r"));
        assert!(fires(When::AfterMatch, "^Subj", ""));
        assert!(!fires(When::AfterMatch, "^done$", "not done"));
    }

    #[test]
    fn only_a_task_number_or_a_trailer_can_have_been_passed() {
        let is_milestone = |when, value| matcher(when, value).unwrap().names_a_milestone();
        assert!(is_milestone(When::AfterTask, "2") && is_milestone(When::AfterTrailer, "Key: 2"));
        assert!(!is_milestone(When::NextTask, "") && !is_milestone(When::AfterMatch, "2"));
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for (when, value) in [
            (When::AfterTask, "twenty"),
            (When::AfterTask, "-1"),
            (When::AfterTrailer, "no colon"),
            (When::AfterTrailer, "Key:"),
            (When::AfterTrailer, "two words: value"),
            (When::AfterTrailer, "Key: two\nlines"),
            (When::AfterMatch, "("),
            (When::AfterMatch, ""),
        ] {
            assert!(matcher(when, value).is_err(), "{value}");
        }
    }

    proptest! {
        #[test]
        fn a_trailer_matches_its_own_value_and_no_longer_one(
            value in "[0-9]{1,2}/[0-9]{1,2}", before in "[0-9]?", after in "[0-9]?",
        ) {
            let body = format!("Tribe-Task: {before}{value}{after}");
            let fired = fires(When::AfterTrailer, &format!("Tribe-Task: {value}"), &body);
            prop_assert_eq!(fired, before.is_empty() && after.is_empty());
        }

        #[test]
        fn after_task_fires_once_the_end_of_a_range_reaches_it(
            wanted in 0..30_u32, first in 0..30_u32, more in 0..4_u32, remark in "( \\(fix 99\\))?",
        ) {
            let range = if more == 0 { format!("{first}") } else { format!("{first}-{}", first + more) };
            let body = format!("Tribe-Task: {range}/99{remark}");
            prop_assert_eq!(fires(When::AfterTask, &wanted.to_string(), &body), first + more >= wanted);
        }
    }
}
