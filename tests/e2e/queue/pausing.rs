//! Pauses, limits and `STOP`, in a campaign that works a queue.

use std::net::TcpListener;

use super::fake::{Fault, Reply};
use super::scene::{DELIVERED, IN_PROGRESS, READY, Scene};
use crate::harness::{wait_for, wait_until};

#[test]
fn a_pause_does_not_wait_for_a_request_that_hangs() {
    let scene = Scene::new(0);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let address = format!("http://{}", silent.local_addr().unwrap());
    scene.campaign("--detach --grace 20s").env("GITHUB_API_URL", address).run().exits(0);
    let _request = wait_for("a request", || silent.accept().ok());

    scene.pause();
    let status = scene.sandbox.home().assert_ended("paused", "pause_requested");
    assert_eq!(status["pause"]["stop"]["killed"], 0);
    scene.sandbox.tribe("verify-empty").exits(0);
}

#[test]
fn a_pause_at_a_task_delivers_nothing_until_the_resume() {
    let scene = Scene::new(2);
    scene.conduct("issue-1", "await go");
    scene.follow("");
    scene.wait_for_sessions(1);
    scene.sandbox.tribe("pause next-task").exits(0);
    scene.sandbox.write("go", "");
    scene.sandbox.tribe("wait").exits(12);
    assert_eq!(scene.labels(1), [READY, IN_PROGRESS]);
    assert!(scene.closed_by_pulls().is_empty() && scene.claims(2).is_empty());

    scene.sandbox.tribe("resume --detach").exits(0);
    scene.wait_for_rest(2, &[READY, DELIVERED]);
    assert_eq!(scene.closed_by_pulls(), [1, 2]);
    assert_eq!(scene.sessions(), ["issue-1", "issue-2"]);
}

#[test]
fn a_budget_pauses_an_idle_queue() {
    let scene = Scene::new(0);
    scene.campaign("--max-time 500ms").run().exits(12);
    scene.sandbox.home().assert_ended("paused", "budget");
    scene.sandbox.tribe("verify-empty").exits(0);
}

#[test]
fn a_usage_limit_costs_the_issue_neither_an_attempt_nor_its_claim() {
    let scene = Scene::new(2);
    let limit =
        "rm \"$SANDBOX/conduct-$TRIBE_CARD\"; echo \"Claude AI usage limit reached|$(date +%s)\"";
    scene.conduct("issue-1", &format!("{limit}; exit 1"));
    scene.drain("--max-attempts 1 --quota-grace-seconds 0 --backoff-base 10ms").exits(0);
    assert_eq!(scene.sandbox.home().launch_causes(), ["initial", "quota"]);
    assert_eq!(scene.closed_by_pulls(), [1, 2]);
    assert_eq!(scene.requests(|request| request.is("POST", "/issues/1/comments")), 1);
}

#[test]
fn stop_delivers_the_issue_in_flight_and_claims_no_other() {
    let scene = Scene::new(2);
    scene.conduct("issue-1", "touch \"$TRIBE_CAMPAIGN_HOME/STOP\"");
    scene.campaign("").run().exits(0);
    assert_eq!(scene.labels(1), [READY, DELIVERED]);
    assert_eq!(scene.requests(|request| request.path.contains("/issues/2")), 0);
}

#[test]
fn no_attempt_starts_under_a_claim_that_ran_out_during_an_outage() {
    let scene = Scene::new(1);
    scene.conduct("issue-1", "rm \"$SANDBOX/conduct-$TRIBE_CARD\"; await go; exit 1");
    scene.follow("");
    scene.wait_for_sessions(1);
    scene.github.intercept(|_, _| Some(Fault::Answer(Reply::error(503, "Unavailable"))));
    scene.sandbox.shift_clock(3600);
    scene.sandbox.write("go", "");
    let card = || scene.sandbox.home().json("campaign-state.json")["cards"]["issue-1"].clone();
    wait_until("the card to be set down", || card()["status"] != "running");
    assert_eq!((scene.sessions().len(), &card()["status"]), (1, &"staged".into()));

    scene.github.heal();
    scene.wait_for_rest(1, &[READY, DELIVERED]);
}
