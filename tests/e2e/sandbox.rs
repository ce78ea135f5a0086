//! The harness itself: every other test trusts its seal and its count of survivors.

use crate::harness::{Containment, Sandbox, wait_for_file};

#[test]
fn no_agent_and_no_outer_variable_can_be_reached() {
    let sandbox = Sandbox::new();
    let found = sandbox.shell("command -v claude || command -v codex || command -v gh").run();
    assert_eq!(found.stdout, "");
    sandbox.program("env", "").run().exits(0).says("TZ=UTC").never_says("CARGO");
}

#[test]
fn the_tether_is_held_until_the_last_descendant_goes() {
    let sandbox = Sandbox::new();
    sandbox.script("orphaner", "( (await leave) & )");
    sandbox.tether().assert_released();
    sandbox.program("orphaner", "").run().exits(0);
    assert!(sandbox.tether().is_held());
    sandbox.write("leave", "");
    sandbox.tether().wait_released();
}

#[test]
fn dropping_a_sandbox_ends_what_it_started() {
    let Some(sandbox) = Sandbox::under(Containment::Cgroup) else { return };
    let observer = Sandbox::without_repo();
    let script = observer.script("lingerer", "sleep 60 & touch started");
    sandbox.program(script, "").run().exits(0);
    wait_for_file(sandbox.repo().join("started"));
    assert!(observer.tether().is_held());
    drop(sandbox);
    observer.tether().assert_released();
}

#[test]
fn an_ordinary_user_owns_the_sandbox() {
    let Some(sandbox) = Sandbox::new().for_ordinary_user() else { return };
    assert_ne!(sandbox.program("id", "-u").run().exits(0).stdout, "0\n");
    sandbox.repo().commit("As an ordinary user");
    assert_eq!(sandbox.repo().subjects("HEAD"), ["Start", "As an ordinary user"]);
}
