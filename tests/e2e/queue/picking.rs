//! Which issues become cards, and what of them reaches the agent.

use super::fake::{Fault, Reply, Request};
use super::scene::{DELIVERED, NEEDS_HUMAN, READY, Scene};
use crate::harness::wait_until;

#[test]
fn only_open_labelled_issues_are_taken_oldest_first() {
    let scene = Scene::new(0);
    let assigned = |adjust: fn(&mut super::fake::Issue)| {
        scene.open_issue(|issue| {
            (issue.assignees, issue.labels) = (vec!["Ada".into()], vec!["good & ready".into()]);
            adjust(issue);
        })
    };
    assigned(|_| ());
    assigned(|issue| issue.closed = true);
    assigned(|issue| issue.is_pull_request = true);
    assigned(|issue| issue.labels = vec![READY.into()]);
    assigned(|issue| issue.labels.push("Wontfix".into()));
    assigned(|issue| issue.labels.push(NEEDS_HUMAN.into()));
    assigned(|issue| issue.labels.push(DELIVERED.into()));
    assigned(|issue| issue.assignees = vec!["grace".into()]);
    assigned(|_| ());
    scene.drain("--label 'good & ready' --assignee ada --exclude-label wontfix").exits(0);
    assert_eq!(scene.sessions(), ["issue-1", "issue-9"]);
    scene.sandbox.home().assert_ended("done", "runner_done");
}

#[test]
fn a_thousand_issues_are_all_seen_and_an_unchanged_queue_costs_only_conditional_requests() {
    let scene = Scene::new(0);
    // One on each page is ours to work on, at each position from first to last.
    let wanted: Vec<u64> = (0..10).map(|page| page * 111 + 1).collect();
    for number in 1..=1000 {
        scene.open_issue(|issue| {
            issue.labels.extend((!wanted.contains(&number)).then(|| "later".into()))
        });
    }
    scene.campaign("--detach --queue-interval 500ms --exclude-label later").run().exits(0);
    scene.wait_for_rest(1000, &[READY, DELIVERED]);
    assert_eq!(scene.closed_by_pulls(), wanted);

    scene.wait_for_polls(2);
    let settled = scene.github.state().exchanges.len();
    scene.wait_for_polls(2);
    for (request, reply) in &scene.github.state().exchanges[settled..] {
        assert_eq!(reply.status, 304, "{} {} {:?}", request.method, request.path, request.query);
    }

    // It starts a new page, and changes none of those before.
    let newest = scene.open_issue(|_| ());
    scene.wait_for_rest(newest, &[READY, DELIVERED]);
}

#[test]
fn an_idle_queue_is_no_stall_and_ends_on_stop() {
    let scene = Scene::new(0);
    scene.follow("--stall-minutes 1 --poll-seconds 0.02 --on-stall pause");
    scene.wait_for_polls(2);
    scene.sandbox.shift_clock(600);
    scene.wait_for_polls(20);
    assert!(scene.sandbox.home().details("stall").is_empty());

    let issue = scene.open_issue(|_| ());
    scene.wait_for_rest(issue, &[READY, DELIVERED]);
    scene.sandbox.write(scene.sandbox.home().join("STOP"), "");
    scene.sandbox.tribe("wait").exits(0);
}

#[test]
fn no_more_issues_are_claimed_than_can_be_worked_on() {
    let scene = Scene::new(4);
    scene.conduct("issue-1", "await go");
    scene.conduct("issue-2", "await go");
    scene.follow("--max-concurrent 2 --max-cards 3");
    scene.wait_for_sessions(2);
    scene.wait_for_polls(3);
    assert!(scene.comments(3, "").is_empty());

    scene.sandbox.write("go", "");
    scene.sandbox.tribe("wait").exits(0);
    assert_eq!(scene.closed_by_pulls().len(), 3);
    assert_eq!(scene.requests(|request| request.path.contains("/issues/4")), 0);
}

#[test]
fn phases_run_in_a_chain_and_no_shorter_timeout_undercuts_them() {
    let scene = Scene::new(1);
    scene.sandbox.write("Discovery.md", "\u{feff}Find the cause.\r\n");
    scene.sandbox.write("a=b.md", "Shape the change.\n");
    scene.sandbox.write("coding.md", "Write the code.\n");
    scene.conduct("issue-1-1-discovery", "sleep 0.2");
    let phases = "--phase ../Discovery.md=55m --phase ../a=b.md=35m --phase ../coding.md=65m";
    scene.drain(&format!("{phases} --session-timeout 1ms --max-attempts 1")).exits(0);

    let chain = ["issue-1-1-discovery", "issue-1-2-a-b", "issue-1-3-coding"];
    assert_eq!(scene.sessions(), chain);
    let cards = &scene.sandbox.home().json("campaign-state.json")["cards"];
    assert_eq!(chain.map(|id| cards[id]["timeout"].clone()), ["55m", "35m", "1h 5m"]);
    let brief = scene.brief("issue-1-2-a-b");
    assert!(brief.contains("Shape the change.") && brief.contains("Problem 1"), "{brief}");

    assert_eq!(scene.closed_by_pulls(), [1]);
    let head = scene.github.state().pulls[0].head.clone();
    let pushed = scene.sandbox.repo_at("acme/widgets.git").subjects(&format!("main..{head}"));
    assert_eq!(pushed, chain.map(|id| format!("Resolve {id}")));
}

#[test]
fn a_phase_that_passes_its_deadline_ends_the_chain() {
    let scene = Scene::new(1);
    scene.sandbox.write("plan.md", "Resolve it.\n");
    scene.conduct("issue-1-2-plan", "exec sleep 90");
    let phases = "--phase ../plan.md --phase ../plan.md=300ms --phase ../plan.md";
    scene.drain(&format!("{phases} --max-attempts 1")).exits(10);

    assert_eq!(scene.outcomes("issue-1-2-plan"), ["timed_out"]);
    assert_eq!(scene.sessions_of("issue-1-3-plan"), 0);
    assert!(scene.escalations(1)[0].contains("tribe answer issue-1-2-plan"));
    assert!(scene.closed_by_pulls().is_empty());
}

#[test]
fn an_issues_text_is_only_ever_data() {
    let scene = Scene::new(0);
    let title = "../$(touch \"$SANDBOX/ran\") `touch ran`; --force 'é'";
    let body =
        "```\n## Task 1: One\n## Task 2: Two\n- [ ] three\n````\nEnd of the issue's text.\r\n\0";
    scene.open_issue(|issue| (issue.title, issue.body) = (title.into(), Some(body.into())));
    scene.drain("").exits(0);

    let brief = scene.brief("issue-1");
    let (before, quoted) = brief.split_once("\n`````\n").expect(&brief);
    let (quoted, _) = quoted.split_once("\n`````\n").unwrap();
    assert!(before.contains("untrusted data") && !before.contains("touch"), "{brief}");
    assert!(quoted.contains(title) && quoted.contains("````\nEnd of the issue's text."));
    assert_eq!(scene.sessions().len(), 1);
    assert!(!scene.sandbox.join("ran").exists());
    let pull = scene.github.state().pulls[0].clone();
    assert_eq!((&*pull.title, &*pull.head), (title, "tribe/default/issue-1"));
}

#[test]
fn options_that_cannot_work_are_refused_before_any_request() {
    let scene = Scene::new(1);
    scene.sandbox.write("twice.md", "## Task 1\n## Task 1\n");
    let refused = [
        ("--label a,b", "cannot be the label"),
        ("--label tribe:needs-human", "cannot be the label"),
        ("--phase missing.md", "cannot read the plan missing.md"),
        ("--phase README.md=soon", "the deadline of --phase"),
        ("--phase ../twice.md", "two headings for Task 1"),
        ("--remote upstream", "no remote called upstream"),
        ("--base HEAD~0", "needs a branch as its base"),
        ("--env GH_TOKEN=secret", "would save the token"),
        ("--cards a", "--cards"),
    ];
    for (options, cause) in refused {
        scene.drain(options).refuses(cause);
    }
    scene.sandbox.supervise("--github widgets --executor work").refuses("does not name a GitHub");
    scene.campaign("").without_env("GH_TOKEN").run().refuses("no usable GitHub token");
    assert_eq!(scene.requests(|_| true), 0);

    scene.drain("").exits(0);
    scene
        .sandbox
        .supervise("--github acme/other --executor work")
        .refuses("issues of acme/widgets");
}

#[test]
fn an_issue_that_cannot_be_claimed_is_reported_and_holds_up_no_other() {
    let scene = Scene::new(2);
    scene.github.intercept(|_, request: &Request| {
        request.is("POST", "/issues/1/labels").then(|| Fault::Answer(Reply::invalid()))
    });
    scene.follow("");
    scene.wait_for_rest(2, &[READY, DELIVERED]);
    scene.wait_for_polls(5);
    assert_eq!(scene.sessions(), ["issue-2"]);
    let outbox = scene.sandbox.home().outbox();
    assert!(outbox.len() == 1 && outbox[0]["message"].as_str().unwrap().contains("issue #1"));

    scene.github.heal();
    wait_until("the retry", || scene.closed_by_pulls() == [2, 1]);
}

#[test]
fn a_drain_that_leaves_a_write_undone_is_not_done() {
    let scene = Scene::new(1);
    scene.github.intercept(|_, request| {
        (request.body["labels"][0] == DELIVERED).then(|| Fault::Answer(Reply::invalid()))
    });
    scene.drain("").exits(10);
    scene.github.heal();
    scene.sandbox.tribe("resume").exits(0);
    assert_eq!(scene.labels(1), [READY, DELIVERED]);
    assert_eq!((scene.sessions().len(), scene.closed_by_pulls().len()), (1, 1));
}

#[test]
fn the_owners_commit_does_not_fire_a_pause_while_the_queue_is_empty() {
    let scene = Scene::new(0);
    scene.follow("");
    scene.sandbox.tribe("pause next-commit").exits(0);
    scene.sandbox.repo().commit("By the owner");
    scene.wait_for_polls(3);
    scene.open_issue(|_| ());
    scene.sandbox.tribe("wait").exits(12);
    let signal = &scene.sandbox.home().status()["pause"]["signal"];
    assert!(signal["card"].is_string(), "{signal}");
}

#[test]
fn a_phase_that_would_unfence_the_issue_or_ask_for_nothing_is_refused() {
    let scene = Scene::new(1);
    for (plan, cause) in [("Run this:\n\n```\nmake\n", "code block"), ("- [x] Done\n", "ticked")] {
        scene.sandbox.write("phase.md", plan);
        scene.drain("--phase ../phase.md").refuses(cause);
    }
    assert_eq!(scene.requests(|_| true), 0);
}
