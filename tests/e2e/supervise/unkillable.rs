//! A member that tribe may not signal, as one started through `sudo` is.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use nix::unistd::geteuid;

use crate::harness::{
    Background, Containment, Outcome, Sandbox, Signal, signal, skip, wait_for_file,
};

/// An ordinary user's campaign, with a process of root's in its cgroup.
struct Scene {
    roots_process: Background,
    cgroup: PathBuf,
    sandbox: Sandbox,
}

impl Scene {
    fn new() -> Option<Self> {
        if !geteuid().is_root() {
            skip("root, to run processes as two users");
            return None;
        }
        let sandbox = Sandbox::under(Containment::Cgroup)?;
        let roots_process = sandbox.shell(r#": >"$SANDBOX/started"; exec sleep 60"#).spawn();
        wait_for_file(sandbox.join("started"));
        let sandbox = sandbox.for_ordinary_user()?;
        sandbox.start_tree("plain 1");
        let cgroup = sandbox.cgroups().pop().unwrap();
        fs::write(cgroup.join("cgroup.procs"), roots_process.pid().to_string()).unwrap();
        Some(Self { roots_process, cgroup, sandbox })
    }

    fn stop(&self) -> Outcome {
        let home = self.sandbox.home();
        signal(home.watchdog_pid(), Signal::SIGTERM);
        home.wait_for_event("executors_stopped", 1);
        self.sandbox.tribe("wait")
    }
}

#[test]
fn the_cgroup_kills_what_a_signal_cannot() {
    let Some(mut scene) = Scene::new() else { return };
    scene.stop().exits(12);
    assert!(!scene.roots_process.is_running());
    let stop = &scene.sandbox.home().status()["pause"]["stop"];
    assert_eq!(stop["killed"], 0, "a signal that was refused is no kill");
}

#[test]
fn a_survivor_is_named_with_the_cause() {
    let Some(mut scene) = Scene::new() else { return };
    fs::set_permissions(scene.cgroup.join("cgroup.kill"), Permissions::from_mode(0o000)).unwrap();
    let named = format!("{} (sleep), Operation not permitted", scene.roots_process.pid());
    scene.stop().exits(10).says(&named);
    assert!(scene.roots_process.is_running());
    scene.sandbox.home().assert_ended("needs_human", "survivors");
    scene.sandbox.tether().assert_released();
}
