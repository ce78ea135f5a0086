//! The runner dies at each point where it can, and the watchdog relaunches it.

use super::scene::{Campaign, WORK, tasks};
use crate::harness::{Outcome, read_lines};

/// Calls `check` after a crash at each point in turn, and after a run with none.
fn at_every_point(turns: &[&str], options: &str, check: impl Fn(&Campaign, Outcome)) {
    for point in 1.. {
        let campaign = Campaign::new();
        campaign.add("a", 2, "", turns);
        let passed = campaign.join("points");
        let launch = campaign.launcher("supervise", format!("--executor executor {options}"));
        let ended =
            launch.env("TRIBE_CRASH_AT", format!("runner:{point}:{}", passed.display())).run();
        let crashed_at = read_lines(&passed).into_iter().nth(point - 1);
        eprintln!("point {point}: {crashed_at:?}");
        check(&campaign, ended);
        campaign.tether().assert_released();
        if crashed_at.is_none() {
            return assert!(point > 8, "there are too few crash points");
        }
    }
}

#[test]
fn a_card_ships_with_each_task_once() {
    at_every_point(&[WORK], "--setup true --check true", |campaign, ended| {
        ended.exits(0);
        assert_eq!(campaign.subjects("a"), tasks(2));
        assert_eq!(campaign.worktree("a").porcelain(), "");
    });
}

#[test]
fn a_card_escalates_once_and_never_passes_the_cap() {
    at_every_point(&["false"], "--max-attempts 2", |campaign, ended| {
        ended.exits(10);
        assert!(campaign.turns().len() <= 2 && campaign.closings("a").len() == 2);
        assert_eq!(
            (campaign.statuses().as_str(), campaign.home().outbox().len()),
            ("escalated", 1)
        );
        assert!(campaign.question("a").contains("2 attempts"));
    });
}
