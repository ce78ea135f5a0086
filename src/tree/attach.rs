//! Making a foreign tree of a process that the owner names. Nothing here sends a signal: a shell
//! would take the terminal away from a job that was stopped even for a moment.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use platform::cgroup::Cgroup;
use platform::process::{self, ProcessInfo};
use platform::{Identity, Pid};

use super::journal::{self, JournalHeader};
use super::{Tree, TreeDir, foreign, member_scan};
use crate::config::options::Containment;
use crate::diagnostics::LogError;
use crate::home::Home;
use crate::home::pause_record::Evidence;
use crate::refusal::{OrRefuse, Refusal};

const NAME_THE_AGENT: &str = "give the pid of the agent itself, as `ps -x` shows it";
/// A process that was forked before its parent was taken turns up in the next look.
const GATHERING_TIMEOUT: Duration = Duration::from_secs(5);

/// The process with that id, if it can be attached to at all.
pub fn identify(number: i64) -> Result<ProcessInfo, Refusal> {
    let refuse = |why: &str| Refusal::new(format!("pid {number} {why}"), NAME_THE_AGENT);
    let pid = named_pid(number).map_err(refuse)?;
    // The table has no threads, whose ids would pass for their process's.
    let table = process::table().or_refuse("cannot list the processes", "try again")?;
    let entry = table.into_iter().find(|entry| entry.id.pid == pid && entry.is_alive());
    let entry = entry.ok_or_else(|| refuse("is not a running process"))?;
    if process::and_ancestors(Pid::current()).any(|it| it == pid) {
        Err(refuse("is this command or one of its ancestors"))
    } else if !member_scan::is_our_users(pid) {
        Err(refuse("belongs to another user"))
    } else if process::arguments(pid).is_empty() {
        Err(refuse("is a kernel thread, or is exiting"))
    } else {
        Ok(entry)
    }
}

fn named_pid(number: i64) -> Result<Pid, &'static str> {
    match Pid::try_from(number) {
        Err(_) => Err("is not a process id"),
        Ok(pid) if pid.is_init() => Err("is the system's first process"),
        Ok(pid) => Ok(pid),
    }
}

/// What [`take`] would take, parents first.
pub fn preview(home: &Home, root: Identity) -> Result<Vec<ProcessInfo>, Refusal> {
    unsaved(home, root).entries().or_refuse("cannot list the processes", "try again")
}

/// Refuses if any of these is another user's, or a campaign's. A campaign that is not among `homes`
/// is known by its marks and its keepers.
pub fn refuse_what_others_have(
    processes: &[ProcessInfo],
    root: Pid,
    homes: &[Home],
) -> Result<(), Refusal> {
    let mut taken = BTreeSet::new();
    for home in homes {
        taken.extend(home.watchdog().and_then(|holder| holder.pid));
        // The pids of a campaign that runs elsewhere mean nothing here.
        if let Ok(tree) = foreign::campaign_tree(home) {
            let members = tree.entries().or_refuse("cannot list the processes", "try again")?;
            taken.extend(members.iter().map(|member| member.id.pid));
        }
    }
    for ProcessInfo { id, name, .. } in processes {
        let (why, next_step) = if taken.contains(&id.pid)
            || TreeDir::has_any_mark(id.pid)
            || process::and_ancestors(id.pid).any(TreeDir::is_any_keeper)
        {
            ("a campaign already", "`tribe ls` lists the campaigns")
        } else if !member_scan::is_our_users(id.pid) && process::alive(*id).is_some() {
            ("another user", "try again once that process has ended")
        } else {
            continue;
        };
        let below = if id.pid == root { String::new() } else { format!(", below pid {root},") };
        let cause = format!("pid {} ({name}){below} belongs to {why}", id.pid);
        return Err(Refusal::new(cause, next_step));
    }
    Ok(())
}

/// Takes exactly that process, and its descendants. A refusal leaves them as they were.
pub fn take(home: &Home, root: Identity, containment: Containment) -> Result<Tree, Refusal> {
    if process::alive(root).is_none() {
        return Err(Refusal::new(format!("pid {} has just ended", root.pid), NAME_THE_AGENT));
    }
    let mut tree = unsaved(home, root);
    let enclosed = (containment != Containment::Scan).then(|| enclose(&mut tree, root));
    match enclosed {
        Some(Err(error)) if containment == Containment::Cgroup => {
            let cause = format!("cgroup containment is unavailable: {error}");
            return Err(Refusal::new(cause, "use --containment auto"));
        }
        Some(Err(error)) => tracing::info!("no cgroup: {error}"),
        Some(Ok(())) | None => {}
    }
    journal::save(&tree.dir, &tree.record);
    let mark = tree.dir.slot_mark();
    let give = |pid| {
        mark.give_as_limit_to(pid).or_log("mark a process");
        Ok(())
    };
    gather(&mut tree, |pid| !mark.is_a_limit() || mark.is_on(pid), give).or_log("mark the members");
    journal::save_members(&tree.dir, &tree.record);
    Ok(tree)
}

fn unsaved(home: &Home, root: Identity) -> Tree {
    let mut tree = Tree::adopt(&TreeDir::of_campaign(home), Some(root), None);
    tree.record.header = tree.record.header.map(|it| JournalHeader { attached: true, ..it });
    tree
}

/// Moves all of them into a new cgroup, or none. It is beneath the one that the process is in, so
/// that whatever limits that has still apply.
fn enclose(tree: &mut Tree, root: Identity) -> io::Result<()> {
    let origin = Cgroup::of(root.pid)?;
    let cgroup = origin.create_beneath(&tree.dir.cgroup_name(root))?;
    let mut origins = Vec::new();
    let is_inside = |pid| Cgroup::of(pid).is_ok_and(|it| it == cgroup);
    let gathered = gather(tree, is_inside, |pid| {
        origins.push((pid, Cgroup::of(pid)?));
        cgroup.move_in(pid)
    });
    if gathered.is_ok()
        && let Some(header) = &mut tree.record.header
    {
        (header.evidence, header.cgroup) = (Evidence::Cgroup, Some(cgroup.path().into()));
        return Ok(());
    }
    for pid in cgroup.members()? {
        let from = origins.iter().find(|(moved, _)| *moved == pid).map_or(&origin, |it| &it.1);
        from.move_in(pid).or_log("put a process back in its cgroup");
    }
    cgroup.remove().and(gathered)
}

/// Notes each member and hands it to `take`, parents first, until a look finds none that was
/// forked too early to inherit what `take` gives. `has_it` tells those.
fn gather(
    tree: &mut Tree,
    has_it: impl Fn(Pid) -> bool,
    mut take: impl FnMut(Pid) -> io::Result<()>,
) -> io::Result<()> {
    let (begun, mut seen) = (Instant::now(), BTreeSet::new());
    while begun.elapsed() < GATHERING_TIMEOUT {
        let mut members: Vec<_> = tree.entries()?.iter().map(|member| member.id).collect();
        tree.record.known.extend(&members);
        members.retain(|&member| seen.insert(member) && !has_it(member.pid));
        members.retain(|&member| process::alive(member).is_some());
        if members.is_empty() {
            return Ok(());
        }
        for member in members {
            let is_there = || process::alive(member).is_some();
            // One that has ended meanwhile is no failure, and its id may be a stranger's.
            if is_there()
                && let Err(error) = take(member.pid)
                && is_there()
            {
                return Err(error);
            }
        }
    }
    Err(io::Error::other("its processes fork faster than they can be taken"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_mean_a_group_or_the_system_are_refused() {
        for number in [0, 1, -1, -7, i64::MIN, (1 << 32) + 7] {
            assert!(named_pid(number).is_err(), "{number}");
        }
        assert_eq!(named_pid(7).map(Pid::raw), Ok(7));
    }

    #[test]
    fn a_later_process_with_the_same_pid_is_not_taken() {
        let folder = tempfile::tempdir().unwrap();
        let mut child = std::process::Command::new("sleep").arg("30").spawn().unwrap();
        let id = process::entry(Pid::of_child(&child)).unwrap().id;
        let earlier = Identity { start: id.start - 1, ..id };
        let taken = take(&Home::at(folder.path()), earlier, Containment::Scan);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(taken.is_err_and(|refusal| refusal.cause.contains("has just ended")));
    }
}
