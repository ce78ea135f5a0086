//! The `Key: value` lines of a commit message.
//!
//! Git's own parser reads only the last paragraph, and agents often add another after their
//! trailers. Here a trailer is any unindented line of that shape below the subject, outside code
//! fences.

use crate::ids::TaskIds;

pub const CARD: &str = "Tribe-Card";
pub const TASK: &str = "Tribe-Task";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trailer<'a> {
    pub key: &'a str,
    pub value: &'a str,
}

impl<'a> Trailer<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (key, value) = line.split_once(':')?;
        let is_key = key.starts_with(char::is_alphanumeric)
            && key.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let value = value.trim();
        (is_key && !value.is_empty()).then_some(Self { key, value })
    }
}

pub fn all(message: &str) -> impl Iterator<Item = Trailer<'_>> {
    let mut open: Option<Fence> = None;
    let body = message.lines().skip_while(|line| line.trim().is_empty()).skip(1);
    body.filter_map(move |line| {
        match open {
            Some(fence) if fence.is_closed_by(line) => open = None,
            Some(_) => {}
            None => {
                open = Fence::opened_by(line);
                return Trailer::parse(line);
            }
        }
        None
    })
}

/// The key ignores letter case.
pub fn values<'a>(message: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    all(message).filter(move |found| found.key.eq_ignore_ascii_case(key)).map(|found| found.value)
}

pub fn tasks(message: &str) -> impl Iterator<Item = TaskTrailer> {
    values(message, TASK).map(TaskTrailer::parse)
}

/// An agent may write the plan's id, as in `T020/33` or `2.1/9`, where it was asked for the number.
pub fn tasks_by_id<'a>(message: &'a str, ids: &'a TaskIds) -> impl Iterator<Item = TaskTrailer> {
    values(message, TASK).map(|value| {
        let (parsed, name) = (TaskTrailer::parse(value), task_name(value));
        let by_id = ids.number_of(name).filter(|_| name.parse::<u32>().is_err());
        by_id.map_or(parsed, |it| TaskTrailer { first: Some(it), last: Some(it), ..parsed })
    })
}

/// The `2.1` of `2.1/9`.
pub fn task_name(value: &str) -> &str {
    value.split(['/', '(']).next().unwrap_or_default().trim()
}

/// Whether a `Tribe-Card` value is this id, or the id and `-` and more, in any letter case.
pub fn names_card(value: &str, id: &str) -> bool {
    let (value, id) = (value.to_lowercase(), id.to_lowercase());
    value.strip_prefix(&id).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}

/// A Markdown code fence.
#[derive(Clone, Copy)]
struct Fence {
    mark: char,
    length: usize,
}

impl Fence {
    fn opened_by(line: &str) -> Option<Self> {
        let (fence, rest) = Self::starting(line)?;
        // "```this``` and that" is inline code.
        (fence.mark != '`' || !rest.contains('`')).then_some(fence)
    }

    fn is_closed_by(self, line: &str) -> bool {
        Self::starting(line).is_some_and(|(other, rest)| {
            other.mark == self.mark && other.length >= self.length && rest.trim().is_empty()
        })
    }

    fn starting(line: &str) -> Option<(Self, &str)> {
        let text = line.trim_start_matches(' ');
        let mark = text.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let rest = text.trim_start_matches(mark);
        let (indent, length) = (line.len() - text.len(), text.len() - rest.len());
        (indent < 4 && length >= 3).then_some((Self { mark, length }, rest))
    }
}

/// A `Tribe-Task` value. Agents write `20/33`, `3b/3`, `1-2/6`, `1/3 (gate fix)` and `fix/9`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskTrailer {
    pub first: Option<u32>,
    /// The end of the range, or the number again.
    pub last: Option<u32>,
    pub total: Option<u32>,
}

impl TaskTrailer {
    pub fn parse(value: &str) -> Self {
        let (which, of) = value.split_once('/').unwrap_or((value, ""));
        let (first, rest) = leading_number(which);
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_start();
        let end = rest.strip_prefix(['-', '–']).and_then(|end| leading_number(end).0);
        let last = first.map(|first| end.map_or(first, |end| end.max(first)));
        Self { first, last, total: leading_number(of).0 }
    }
}

fn leading_number(text: &str) -> (Option<u32>, &str) {
    let text = text.trim_start();
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    (digits.parse().ok(), rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn found(message: &str) -> Vec<&str> {
        values(message, TASK).collect()
    }

    #[test]
    fn a_trailer_is_found_anywhere_below_the_subject() {
        for message in [
            "Subject\n\nTribe-Task: 2/3\n",
            "Subject\nTribe-Task: 2/3",
            "Subject\n\nTribe-Task: 2/3\n\nAnother paragraph.\n",
            "Subject\n\ntribe-task:2/3  \n",
            "Subject\r\n\r\nTribe-Task: 2/3\r\n",
            "Subject\n\n```sh\ncode\n```\nTribe-Task: 2/3\n",
            "Subject\r\n\r\n```\r\ncode\r\n```\r\nTribe-Task: 2/3\r\n",
            "Subject\n\n```inline``` code\nTribe-Task: 2/3\n",
            "Subject\n\n    ```\nTribe-Task: 2/3\n",
        ] {
            assert_eq!(found(message), ["2/3"], "{message:?}");
        }
    }

    #[test]
    fn a_line_that_only_mentions_a_trailer_is_not_one() {
        for message in [
            "Tribe-Task: 2/3\n",
            "\n\nTribe-Task: 2/3\n",
            "Subject\n\n  Tribe-Task: 2/3\n",
            "Subject\n\n\tTribe-Task: 2/3\n",
            "Subject\n\n> Tribe-Task: 2/3\n",
            "Subject\n\n\"Tribe-Task: 2/3\"\n",
            "Subject\n\nNext comes Tribe-Task: 2/3\n",
            "Subject\n\nNot-Tribe-Task: 2/3\n",
            "Subject\n\nTribe-Task:\n",
            "Subject\n\n```\nTribe-Task: 2/3\n```\n",
            "Subject\n\n~~~\n```\nTribe-Task: 2/3\n~~~\n",
            "Subject\n\n````\n```\nTribe-Task: 2/3\n````\n",
            "Subject\n\n```\n```sh\nTribe-Task: 2/3\n```\n",
        ] {
            assert_eq!(found(message), [""; 0], "{message:?}");
        }
    }

    #[test]
    fn task_values_read_as_agents_write_them() {
        for (value, first, last, total) in [
            ("20/33", Some(20), Some(20), Some(33)),
            ("3b/3", Some(3), Some(3), Some(3)),
            ("1-2/6", Some(1), Some(2), Some(6)),
            ("1a – 2 / 6", Some(1), Some(2), Some(6)),
            ("1/3 (gate fix)", Some(1), Some(1), Some(3)),
            ("fix/9", None, None, Some(9)),
            ("fix-4/9", None, None, Some(9)),
            ("4-fix/9", Some(4), Some(4), Some(9)),
            ("5-1/9", Some(5), Some(5), Some(9)),
            ("7", Some(7), Some(7), None),
            ("99999999999/3", None, None, Some(3)),
        ] {
            assert_eq!(TaskTrailer::parse(value), TaskTrailer { first, last, total }, "{value}");
        }
    }

    #[test]
    fn a_key_is_one_word_that_may_hold_dashes_and_underscores() {
        let keys = ["A_b-2: x", "a b: x", "a.b: x", "-a: x"].map(|it| Trailer::parse(it).is_some());
        assert_eq!(keys, [true, false, false, false]);
    }

    #[test]
    fn a_task_may_be_named_by_its_id_but_a_number_is_always_a_number() {
        let ids = TaskIds([("T020".into(), 3), ("7".into(), 4)].into());
        let message = "Subject\n\nTribe-Task: t020 / 9\nTribe-Task: 7/9";
        let task = |number| TaskTrailer { first: number, last: number, total: Some(9) };
        assert_eq!(Vec::from_iter(tasks_by_id(message, &ids)), [task(Some(3)), task(Some(7))]);
        assert_eq!(Vec::from_iter(tasks(message)), [task(None), task(Some(7))]);
    }

    #[test]
    fn a_card_is_named_by_its_id_or_its_id_and_a_slug() {
        assert!(names_card("a1", "A1") && names_card("A1-parser", "a1"));
        assert!(!names_card("A12", "A1") && !names_card("A", "A1") && !names_card("BA1", "A1"));
    }

    proptest! {
        #[test]
        fn prose_and_line_endings_hide_no_trailer(
            before in prop::collection::vec("[a-zé .]{0,20}", 0..5),
            after in prop::collection::vec("\\PC{0,20}", 0..5),
            value in "[!-~]([ -~]{0,10}[!-~])?",
            ending in "\r?\n",
        ) {
            let lines = [vec!["Subject".into()], before, vec![format!("{TASK}: {value}")], after];
            let message = lines.concat().join(&ending);
            prop_assert_eq!(values(&message, TASK).next(), Some(value.as_str()));
        }

        #[test]
        fn quoting_a_message_leaves_it_no_trailers(
            lines in prop::collection::vec("(Tribe-Task: [0-9]/9|```|~~~|[a-z ]{0,9})", 0..8),
        ) {
            for prefix in ["> ", " ", "\t"] {
                let quoted: Vec<_> = lines.iter().map(|line| format!("{prefix}{line}")).collect();
                prop_assert_eq!(all(&format!("Subject\n\n{}", quoted.join("\n"))).count(), 0);
            }
            prop_assert_eq!(all(&format!("Subject\n````\n{}\n````", lines.join("\n"))).count(), 0);
        }

        #[test]
        fn a_range_never_ends_before_it_starts(value in "[0-9a\\-– /é]{0,12}") {
            let task = TaskTrailer::parse(&value);
            prop_assert_eq!(task.first.is_some(), task.last.is_some());
            prop_assert!(task.first <= task.last);
        }
    }
}
