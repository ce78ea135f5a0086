//! The kernel's part: the controllers of a tree's cgroup, where they can be had.

use std::io;

use platform::cgroup::{Cgroup, Controller};
use platform::{Pid, process};

use crate::config::ceilings::Ceilings;
use crate::config::options::Containment;
use crate::diagnostics::LogError;
use crate::refusal::Refusal;
use crate::tree::Spec;

/// The kernel counts threads, so its limit is only a guard against a fork bomb between two looks.
const THREADS_PER_PROCESS: u32 = 64;
const SPARE_THREADS: u32 = 512;
/// The kernel accepts no higher limit.
const MOST_THREADS: u32 = 1 << 22;

pub(in crate::tree) const RULED_OUT: &str = "--containment rules out a cgroup";

/// Whether a launch by this process could have the controller, or why not. It changes nothing.
pub fn probe_controller(controller: Controller, containment: Containment) -> io::Result<()> {
    if !matches!(containment, Containment::Auto | Containment::Cgroup) {
        return Err(io::Error::other(RULED_OUT));
    }
    Cgroup::ours()?.could_pass_on(controller, is_ours)
}

pub fn no_cpu_ceiling(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        format!("--max-cpus cannot be enforced without a cgroup's cpu controller: {why}"),
        "clear it with --max-cpus '' or, under systemd, launch with \
         `systemd-run --user --scope -p Delegate=yes tribe …` and --containment auto",
    )
}

/// Makes the tree's cgroup. Returns it, and the one that its command is to join.
///
/// Only a ceiling on processors fails for want of its controller, since the others can be polled.
pub(in crate::tree) fn create(spec: &Spec, name: &str) -> io::Result<(Cgroup, Cgroup)> {
    let parent = Cgroup::ours()?;
    let cgroup = parent.create_beneath(name)?;
    let set_up = || {
        // With no process in it yet, this moves nobody.
        let is_for_cards = spec.card_ceilings.any();
        for controller in spec.ceilings.controllers().chain(spec.card_ceilings.controllers()) {
            let given = parent.pass_on(controller, is_ours).and_then(|()| match is_for_cards {
                true => cgroup.pass_on(controller, |_| false),
                false => limit(&cgroup, controller, spec.ceilings),
            });
            match given {
                Err(error) if controller == Controller::Cpu => return Err(error),
                Err(error) => tracing::info!("no {} controller: {error}", controller.name()),
                Ok(()) => {}
            }
        }
        if is_for_cards { cgroup.create_leaf() } else { Ok(cgroup.clone()) }
    };
    let joined = set_up().inspect_err(|_| _ = cgroup.remove().or_log("remove an unused cgroup"))?;
    Ok((cgroup, joined))
}

/// For a watchdog whose trees have all gone: it leaves its cgroup as it found it.
pub fn release() {
    if let Ok(ours) = Cgroup::ours() {
        ours.take_back_controllers().or_log("restore our cgroup");
    }
}

fn limit(cgroup: &Cgroup, controller: Controller, ceilings: Ceilings) -> io::Result<()> {
    let threads = |processes: u32| {
        processes
            .saturating_mul(THREADS_PER_PROCESS)
            .saturating_add(SPARE_THREADS)
            .min(MOST_THREADS)
    };
    let limited = match controller {
        Controller::Memory => ceilings.memory.map(|size| cgroup.limit_memory(size.0)),
        Controller::Pids => ceilings.processes.map(|it| cgroup.limit_threads(threads(it))),
        Controller::Cpu => ceilings.cpus.map(|cpus| cgroup.limit_cpus(cpus)),
    };
    limited.unwrap_or(Ok(()))
}

/// Whether it descends from the command of tribe's that led to this process, or has gone.
fn is_ours(pid: Pid) -> bool {
    let lineage = |pid| process::and_ancestors(pid).map_while(process::entry);
    let our_name = process::entry(Pid::current()).map(|it| it.name);
    let first = lineage(Pid::current()).take_while(|it| it.is_tribe(our_name.as_deref())).last();
    first.is_some_and(|first| lineage(pid).any(|it| it.id == first.id))
        || process::entry(pid).is_none()
}
