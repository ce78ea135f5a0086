//! Whether the condition of a `--repeat` loop is met. Pure.

use platform::reap::Exit;
use serde_json::Value;

use super::exit::ExitMeaning;

const LAST_LINES: usize = 10;
/// A line is an echo if so many on each side of it are the prompt's too.
const LINES_AROUND: usize = 2;

/// One that was killed, or whose end nobody saw, has given no answer.
pub fn until_meaning(exit: Option<Exit>, is_overdue: bool) -> ExitMeaning {
    match exit {
        _ if is_overdue => ExitMeaning::ConditionUnmet,
        Some(Exit::Code(0)) => ExitMeaning::ConditionMet,
        Some(Exit::Code(_)) => ExitMeaning::ConditionUnmet,
        Some(Exit::Signal(_)) | None => ExitMeaning::Crashed,
    }
}

/// Whether an agent's final `message`, or the end of the `plain` lines after it, holds the text.
pub fn says(text: &str, message: &str, plain: &str, prompts: &[String]) -> bool {
    let prompts = Vec::from_iter(prompts.iter().filter(|it| it.trim() != text).map(|it| lines(it)));
    let holds = |output: &str, most: usize| {
        let output = console::strip_ansi_codes(output);
        let said = lines(&output);
        let is_own = |&at: &usize| {
            !is_an_event(said[at]) && !prompts.iter().any(|prompt| echoes(&said, at, prompt))
        };
        let own = (said.len().saturating_sub(most)..said.len()).filter(is_own);
        Vec::from_iter(own.map(|at| said[at])).join("\n").contains(&lines(text).join("\n"))
    };
    !text.trim().is_empty() && (holds(message, usize::MAX) || holds(plain, LAST_LINES))
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.trim().is_empty()).collect()
}

/// Of an agent whose format is not known. It may as well hold the prompt or a tool's output.
fn is_an_event(line: &str) -> bool {
    serde_json::from_str::<Value>(line).is_ok_and(|json| json["type"].is_string())
}

/// A prompt often has the text on a line of its own, just as the agent is to print it.
fn echoes(said: &[&str], at: usize, prompt: &[&str]) -> bool {
    (0..prompt.len()).any(|line| {
        let mut around =
            line.saturating_sub(LINES_AROUND)..prompt.len().min(line + LINES_AROUND + 1);
        around.all(|near| {
            let beside = (at + near).checked_sub(line).and_then(|at| said.get(at));
            beside.is_some_and(|said| said.contains(prompt[near].trim()))
                && (near != line || prompt.len() > 1 || prompt[near].trim().contains(' '))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rounds_own_last_lines_count() {
        let prompt = "Do a task.\n\nAt the end print\n<p>DONE</p>\n";
        let prompts = [prompt, "say DONE if so", "-p", "D"].map(String::from);
        let is_said = |plain: &str| says("DONE", "", plain, &prompts);
        assert!(is_said("<p>DONE</p>\nbye") && is_said(&format!("{prompt}<p>DONE</p>")));
        assert!(is_said("DO\x1b[1mNE") && is_said(r#"{"state": "DONE"}"#));
        assert!(!is_said(prompt) && !is_said("user: say DONE if so\nworking") && !is_said("done"));
        assert!(!is_said(&format!("DONE\n{}", "more\n".repeat(LAST_LINES))));
        assert!(!is_said(r#"{"type": "tool_result", "output": "DONE"}"#));
        assert!(says("a.*", &format!("a.*\n{}", "more\n".repeat(50)), "", &[]));
        assert!(!says("a.*", "abc", "", &[]));
    }

    #[test]
    fn a_line_is_an_echo_only_with_two_lines_of_the_prompt_after_it() {
        let is_said = |plain| says("DONE", "", plain, &["DONE\nthen rest\nand stop".to_owned()]);
        assert!(!is_said("DONE\nthen rest\nand stop") && is_said("DONE\nthen rest\nbye"));
    }

    #[test]
    fn only_an_exit_0_in_time_meets_the_condition() {
        use ExitMeaning::{ConditionMet, ConditionUnmet, Crashed};
        let exits = [Some(Exit::Code(0)), Some(Exit::Code(1)), Some(Exit::Signal(9)), None];
        let in_time = exits.map(|exit| until_meaning(exit, false));
        assert_eq!(in_time, [ConditionMet, ConditionUnmet, Crashed, Crashed]);
        assert_eq!(exits.map(|exit| until_meaning(exit, true)), [ConditionUnmet; 4]);
    }
}
