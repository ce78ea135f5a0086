//! `tribe demo`

use crate::harness::{Sandbox, Signal};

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
    let demo = sandbox.command("demo").spawn();
    demo.wait_for_output("$ tribe ps");
    demo.signal(Signal::SIGINT);
    demo.finish().refuses("interrupted");
    assert_nothing_is_left(&sandbox);
}
