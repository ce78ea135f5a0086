//! Sharing a queue with other machines.

use super::fake::{Fault, Reply};
use super::scene::{DELIVERED, IN_PROGRESS, READY, Scene, rival_claim};
use crate::harness::wait_until;

const WAITS: &str = "await go";
const MINUTE: i64 = 60;

#[test]
fn two_campaigns_work_each_of_twenty_issues_once() {
    let scene = Scene::new(20);
    // Neither can finish before the other has begun.
    scene.conduct("issue-1", "await brief-issue-2");
    scene.sandbox.repo().git("clone --quiet ../acme/widgets.git ../other");
    let start = |clone: &str| {
        let options = format!("--queue-interval 0 --campaign {clone}");
        scene.campaign(&options).cwd(scene.sandbox.join(clone)).spawn()
    };
    for campaign in [start("repo"), start("other")] {
        campaign.finish().exits(0);
    }

    let mut closed = scene.closed_by_pulls();
    closed.sort();
    assert_eq!(closed, Vec::from_iter(1..=20));
    for issue in 1..=20 {
        assert_eq!(scene.sessions_of(&format!("issue-{issue}")), 1);
        assert_eq!(scene.labels(issue), [READY, DELIVERED]);
        assert_eq!(scene.comments(issue, "").len(), 1);
    }
    let pulls = scene.github.state().pulls.clone();
    for prefix in ["tribe/repo/", "tribe/other/"] {
        assert!(pulls.iter().any(|pull| pull.head.starts_with(prefix)), "none from {prefix}");
    }
}

#[test]
fn a_tie_goes_to_the_earlier_claim() {
    let scene = Scene::new(2);
    scene.github.intercept(|state, request| {
        if request.is("POST", "/issues/1/comments") {
            rival_claim(state, 1, 60);
        }
        if request.is("GET", "/issues/2/comments") && state.comments.last().unwrap().issue == 2 {
            state.comments.retain(|comment| comment.issue != 2 || !comment.body.contains("rival"));
            rival_claim(state, 2, 60);
        }
        None
    });
    scene.drain("").exits(0);
    assert_eq!(scene.sessions(), ["issue-2"]);
    assert_eq!(scene.comments(1, ""), scene.comments(1, "rival"));
    assert_eq!(scene.labels(1), [READY, IN_PROGRESS]);
}

#[test]
fn a_live_claim_is_left_alone_and_an_expired_one_is_taken_over() {
    let scene = Scene::new(2);
    rival_claim(&mut scene.github.state(), 1, 10);
    rival_claim(&mut scene.github.state(), 2, -1);
    scene.follow("");
    wait_until("a delivery", || scene.labels(2).contains(&DELIVERED.into()));
    scene.wait_for_polls(3);
    assert_eq!(
        scene.requests(|request| request.is_write() && request.path.contains("/issues/1")),
        0
    );

    scene.sandbox.shift_clock(11 * MINUTE);
    wait_until("the takeover", || scene.closed_by_pulls() == [2, 1]);
}

#[test]
fn a_claim_comes_before_the_work_and_is_renewed_during_it() {
    let scene = Scene::new(1);
    scene.conduct("issue-1", WAITS);
    let record = scene.sandbox.home().join("github/issues/1.json");
    scene.github.intercept(move |_, request| {
        (request.is_write() && !record.exists())
            .then(|| Fault::Answer(Reply::error(401, "Too early")))
    });
    scene.follow("");
    scene.wait_for_sessions(1);
    assert_eq!(scene.labels(1), [READY, IN_PROGRESS]);
    assert!(scene.claims(1)[0].contains("Claimed by `default on "));

    for renewal in 1..=3 {
        let before = scene.claims(1);
        scene.sandbox.shift_clock(renewal * 25 * MINUTE);
        wait_until("a renewal", || scene.claims(1) != before);
    }
    assert_eq!(scene.requests(|request| request.is("POST", "/comments")), 1);
    scene.sandbox.write("go", "");
    scene.wait_for_rest(1, &[READY, DELIVERED]);
}

#[test]
fn resume_gives_way_to_whoever_took_over_during_the_pause() {
    let scene = Scene::new(2);
    scene.conduct("issue-1", WAITS);
    scene.follow("");
    scene.wait_for_sessions(1);
    scene.pause();
    scene.sandbox.tribe("verify-empty").exits(0);
    scene.sandbox.shift_clock(90 * MINUTE);
    rival_claim(&mut scene.github.state(), 1, 150);

    scene.sandbox.tribe("resume --detach").exits(0);
    scene.wait_for_rest(2, &[READY, DELIVERED]);
    assert_eq!(scene.sessions(), ["issue-1", "issue-2"]);
    assert_eq!(scene.labels(1), [READY, IN_PROGRESS]);
    assert_eq!(scene.claims(1), scene.comments(1, "rival"));
}

#[test]
fn resume_replaces_a_lapsed_claim_and_keeps_the_text() {
    let scene = Scene::new(0);
    scene.open_issue(|issue| issue.assignees = vec!["ada".into()]);
    scene.conduct("issue-1", WAITS);
    scene.follow("--assignee ada");
    scene.wait_for_sessions(1);
    scene.pause();
    scene.sandbox.shift_clock(90 * MINUTE);
    scene.github.state().issue(1).assignees.clear();
    scene.github.state().issue(1).title = "Edited after the claim".into();
    let lapsed = scene.claims(1);

    scene.sandbox.tribe("resume --detach").exits(0);
    scene.wait_for_sessions(2);
    assert!(scene.claims(1).len() == 1 && scene.claims(1) != lapsed);
    assert!(scene.brief("issue-1").contains("Problem 1"));
    scene.sandbox.write("go", "");
    scene.wait_for_rest(1, &[READY, DELIVERED]);
    assert_eq!(scene.github.state().pulls[0].title, "Problem 1");
}

#[test]
fn a_claim_that_a_person_deleted_is_made_again() {
    let scene = Scene::new(1);
    scene.conduct("issue-1", WAITS);
    scene.follow("");
    scene.wait_for_sessions(1);
    scene.github.state().comments.clear();
    wait_until("a new claim", || scene.claims(1).len() == 1);
    scene.sandbox.write("go", "");
    scene.wait_for_rest(1, &[READY, DELIVERED]);
    assert_eq!(scene.sessions().len(), 1);
}
