//! `tribe demo`

use crate::harness::{Sandbox, Signal, quote, wait_for_file};

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    assert_eq!(sandbox.join("tmp").read_dir().unwrap().count(), 0);
    assert!(!sandbox.join("root").exists());
    assert_ne!(sandbox.populated(), Some(true));
    assert!(sandbox.cgroups().is_empty());
}

#[test]
fn it_pauses_after_a_task_resumes_and_leaves_nothing() {
    let sandbox = Sandbox::without_repo();
    let said = sandbox.tribe("demo").exits(0).stdout;
    let logs: Vec<_> = said.split("\n$ ").filter(|step| step.starts_with("git log")).collect();
    assert_eq!(
        logs.iter().map(|log| log.lines().count() - 1).collect::<Vec<_>>(),
        [3, 5],
        "{said}"
    );
    assert!(said.contains("sleep 120") && said.matches("Empty").count() == 2, "{said}");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn an_interrupted_demo_tidies_up() {
    let sandbox = Sandbox::without_repo();
    // The demo's script hangs in this, so the signal finds the campaign at work.
    let at_work = sandbox.join("at-work");
    std::fs::remove_file(sandbox.join("bin/sed")).unwrap();
    sandbox.executable("bin/sed", &format!("#!/bin/sh\ntouch {}; sleep 60", quote(&at_work)));
    let demo = sandbox.command("demo").spawn();
    wait_for_file(at_work);
    demo.signal(Signal::SIGINT);
    demo.finish().refuses("interrupted");
    assert_nothing_is_left(&sandbox);
}
