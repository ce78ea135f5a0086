//! Which commit is the signal.

use super::{OVERRUN, late_subjects};
use crate::harness::Sandbox;

const TRAILER: &str = "after-trailer 'Tribe-Task: 20/33'";
const SIGNAL: &str = "commit Signal 'Tribe-Task: 20/33'";

/// The agent does what must not fire, and then what must.
#[track_caller]
fn passes_over(before: &str, request: &str, decoys: &str) {
    Sandbox::new().pauses_at_signal(before, request, &format!("{decoys}\n{SIGNAL}"));
}

#[track_caller]
fn fires_on(after: &str) {
    Sandbox::new().pauses_at_signal("", TRAILER, after);
}

#[test]
fn a_value_is_compared_whole() {
    passes_over("", TRAILER, "commit a 'Tribe-Task: 120/33'; commit b 'Tribe-Task: 20/330'");
}

#[test]
fn a_quoted_or_indented_trailer_is_not_one() {
    let decoys = "commit a '> Tribe-Task: 20/33'; commit b '  Tribe-Task: 20/33'
        commit c \"$(printf '~~~\\nTribe-Task: 20/33\\n~~~')\"";
    passes_over("", TRAILER, decoys);
}

#[test]
fn after_task_passes_over_earlier_tasks_and_next_task_over_plain_commits() {
    passes_over(
        "",
        "after-task 20",
        "commit a 'Tribe-Task: 17-19/33'; commit b 'Tribe-Task: fix/33'",
    );
    passes_over("", "next-task", "commit a 'Campaign: x'");
}

#[test]
fn after_match_searches_the_whole_message() {
    passes_over("", "after-match '^Tribe-Task: 2\\d/'", "commit a 'Not Tribe-Task: 20/33'");
}

#[test]
fn a_commit_in_a_scratch_repository_is_not_the_signal() {
    let scratch = |folder| format!("(git init -q {folder}; cd {folder}; {SIGNAL})");
    passes_over("", "next-commit", &format!("{}; {}", scratch("../scratch"), scratch("nested")));
}

#[test]
fn an_amend_or_rebase_of_an_earlier_task_is_not_the_signal() {
    let before = "git checkout -qb base; commit moved; git checkout -qb work main
        commit one 'Tribe-Task: 18/33'; commit two 'Tribe-Task: 19/33'";
    let rewrites = "git commit -q --amend -m reworded -m 'Tribe-Task: 19/33'
        git commit -q --amend --no-edit --reset-author --date 2001-01-01T00:00:00
        git rebase -q base
        git reset -q --soft HEAD~1; git commit -q -m again -m 'Tribe-Task: 19/33'
        GIT_EDITOR=: GIT_SEQUENCE_EDITOR='sed -i.old 2s/pick/squash/' git rebase -qi HEAD~2";
    for request in ["next-commit", "next-task"] {
        passes_over(before, request, rewrites);
    }
}

#[test]
fn an_amend_that_adds_the_trailer_is_the_signal() {
    let amend = "git commit -q --amend -m Signal -m 'Tribe-Task: 20/33'";
    Sandbox::new().pauses_at_signal("commit unfinished", TRAILER, amend);
}

#[test]
fn the_owners_commit_on_an_unrelated_branch_is_not_the_signal() {
    let sandbox = Sandbox::new();
    sandbox.repo().git("worktree add -b old ../old");
    sandbox.start_committer("", &format!("git pack-refs --all; git branch copy new; {SIGNAL}"));
    sandbox.arm("next-commit");
    sandbox.repo().git("worktree add -b new ../new");
    for worktree in ["old", "new"] {
        sandbox.repo_at(worktree).commit("By the owner");
    }
    sandbox.go();
    sandbox.paused_at("Signal");
}

#[test]
fn tasks_that_arrive_from_the_base_branch_or_a_remote_are_not_the_signal() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo();
    repo.git("worktree add -b base ../base");
    for (clone, number) in [("named", 1), ("unnamed", 2)] {
        repo.git(format!("clone . ../{clone}"));
        sandbox.repo_at(clone).commit(&format!("From {clone}\n\nTribe-Task: {number}/9"));
    }
    repo.git("remote add origin ../named");
    let arrivals = "git merge -q --no-edit base
        git pull -q --no-rebase --no-edit ../unnamed main
        git fetch -q origin; git merge -q --no-edit origin/main";
    sandbox.start_committer("commit own", &format!("{arrivals}\n{SIGNAL}\n{OVERRUN}"));
    sandbox.arm("next-task");
    sandbox.repo_at("base").commit("From the base\n\nTribe-Task: 3/9");
    sandbox.go();
    sandbox.paused_at("Signal");
    assert_eq!(repo.subjects("HEAD").iter().filter(|s| s.starts_with("From")).count(), 3);
}

#[test]
fn with_a_branch_named_no_other_is_watched() {
    let after = format!("commit a 'Tribe-Task: 20/33'; git checkout -qb only main~1; {SIGNAL}");
    Sandbox::new().pauses_at_signal("", "next-commit --branch only", &after);
}

#[test]
fn a_trailer_may_have_a_paragraph_after_it() {
    fires_on(&format!("{SIGNAL} -m 'Generated with an agent.'"));
}

#[test]
fn a_key_may_be_in_lower_case() {
    fires_on("commit Signal 'tribe-task: 20/33'");
}

#[test]
fn lines_may_end_in_crlf() {
    fires_on(
        r"printf 'Signal\r\n\r\nTribe-Task: 20/33\r\n' |
        git commit -q --allow-empty --cleanup=verbatim -F -",
    );
}

#[test]
fn a_message_need_not_be_utf8() {
    fires_on(
        r"printf 'Signal\n\ncaf\351 \377\n\nTribe-Task: 20/33\n' |
        git -c i18n.commitEncoding=latin1 commit -q --allow-empty -F -",
    );
}

#[test]
fn a_branch_and_worktree_made_after_the_request_are_watched() {
    let sandbox = Sandbox::new();
    let after = format!("git worktree add -qb later/work ../later; cd ../later; {SIGNAL}");
    let record = sandbox.pauses_at_signal("", "next-commit", &after);
    assert_eq!(record["signal"]["branch"], "later/work");
    assert_eq!(record["signal"]["worktree"], sandbox.join("later").to_str().unwrap());
}

/// With the watchdog held, only the gate can keep the next commit from landing.
#[track_caller]
fn the_gate_alone_stops_after(before: &str, after: &str) {
    let sandbox = Sandbox::new();
    sandbox.start_committer(before, &format!("{after}\n{OVERRUN}"));
    sandbox.arm(TRAILER);
    sandbox.go_until_held();
    sandbox.release_watchdog();
    let record = sandbox.paused_at("Signal");
    assert_eq!(record["signal"]["sha"], sandbox.repo().head());
    assert!(record["worktrees"][0]["operation"].is_null());
}

#[test]
fn no_verify_does_not_skip_the_gate() {
    the_gate_alone_stops_after("", &format!("{SIGNAL} --no-verify"));
}

#[test]
fn a_merge_is_let_finish() {
    let before = "git checkout -qb side; commit side; git checkout -q main";
    the_gate_alone_stops_after(
        before,
        "git merge -q --no-ff side -m Signal -m 'Tribe-Task: 20/33'",
    );
}

#[test]
fn plumbing_counts_even_on_a_new_branch() {
    let after = "sha=$(git commit-tree -p HEAD -m Signal -m 'Tribe-Task: 20/33' HEAD^{tree})
        git update-ref refs/heads/work $sha; git checkout -q work";
    the_gate_alone_stops_after("", after);
}

#[test]
fn a_series_of_patches_stops_at_the_signal_and_can_be_continued() {
    let sandbox = Sandbox::new();
    let before = format!(
        "git checkout -q --detach; {SIGNAL}; commit next
        git format-patch -q -o ../patches main; git checkout -q main"
    );
    sandbox.start_committer(&before, "git am -q ../patches/*");
    sandbox.arm(TRAILER);
    sandbox.go_until_held();
    sandbox.release_watchdog();
    assert_eq!(sandbox.paused_at("Signal")["worktrees"][0]["operation"], "am");
    sandbox.repo().git("am --continue");
    assert_eq!(sandbox.repo().subjects("HEAD"), ["Start", "Signal", "next"]);
}

const UNGATED: &str = r#"ungated() { env -i PATH="$PATH" HOME="$HOME" git "$@"; }"#;

#[test]
fn a_commit_with_a_cleared_environment_is_seen_by_the_watcher() {
    let sandbox = Sandbox::new();
    sandbox.start_committer(UNGATED, "ungated commit -q --allow-empty -m Signal");
    sandbox.arm("next-commit");
    sandbox.go();
    sandbox.paused_at("Signal");
}

#[test]
fn an_overshoot_past_the_gate_is_recorded_even_if_it_was_pushed() {
    let sandbox = Sandbox::new();
    sandbox.init_repo("origin", "--bare");
    sandbox.repo().git("remote add origin ../origin");
    let after = "for subject in Signal Second Third; do ungated commit -q --allow-empty -m $subject
        done; ungated push -q origin main; mark pushed";
    sandbox.start_committer(UNGATED, after);
    sandbox.arm("next-commit");
    sandbox.hold_watchdog();
    sandbox.go();
    sandbox.reached("pushed");
    sandbox.release_watchdog();

    let record = sandbox.paused();
    assert_eq!(record["signal"]["subject"], "Signal");
    assert_eq!(late_subjects(&record), ["Second", "Third"]);
}
