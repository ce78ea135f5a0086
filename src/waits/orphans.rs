//! Which members of a tree have outlived the command that launched them. Only the kernel's
//! account of parents and sessions counts, never how a command reads.

use std::collections::HashMap;

use platform::process::{self, ProcessInfo};
use platform::{Identity, Pid};

use crate::diagnostics::LogError;
use crate::tree::{Tree, TreeDir};

/// The first process of each job in the tree, oldest first.
pub fn in_tree(tree: &Tree) -> Vec<ProcessInfo> {
    among(tree, &tree.entries_among(|_| true).or_log("list a tree's jobs").unwrap_or_default())
}

/// The same for a tree that is frozen, where no exit can disturb the list of the keeper's children.
/// An orphan in the command's own session is one of those, so the rest of that session is not read.
pub fn in_frozen_tree(tree: &Tree) -> Vec<ProcessInfo> {
    let own_session = tree.root_process().map(|command| command.pid);
    let entries = tree.entries_among(|pid| process::session(pid) != own_session);
    among(tree, &entries.or_log("list a tree's jobs").unwrap_or_default())
}

pub fn among(tree: &Tree, members: &[ProcessInfo]) -> Vec<ProcessInfo> {
    let ours = [tree.root_process(), tree.live_foreign_watchdog()];
    let mut orphans = adopted(members, |id| ours.contains(&Some(id)));
    orphans.retain(|entry| !is_helper(tree, entry) && !TreeDir::is_any_keeper(entry.id.pid));
    // One that has exited since it was read, and its parent after it, only seemed to have none.
    orphans.retain(|entry| process::alive(entry.id).is_some());
    orphans.sort_by_key(|entry| (entry.id.start, entry.id.pid));
    orphans.into_iter().cloned().collect()
}

/// A helper, such as an MCP server, can outlive its agent. Agents give each tool call a session of
/// its own, but keep a helper in theirs and talk to it over both its standard streams.
pub fn is_helper(tree: &Tree, entry: &ProcessInfo) -> bool {
    let is_in_session = tree.root_process().is_some_and(|agent| entry.session == Some(agent.pid));
    (is_in_session && process::is_piped_both_ways(entry.id.pid)) || serves_git(tree, entry)
}

/// Whatever git starts has these in its environment, and a git that the agent starts has not.
const SET_BY_GIT: [&str; 2] = ["GIT_PREFIX", "GIT_EXEC_PATH"];

/// What git has left behind, as through a signer or a hook, is there for the next git. A daemon that
/// holds keys hides its environment even from its own user, and is known by that.
fn serves_git(tree: &Tree, entry: &ProcessInfo) -> bool {
    let has = |id: Identity, name| process::variable(id.pid, name).is_some();
    let is_from_git = |name| {
        let mut above =
            tree.live_keeper().into_iter().chain(tree.live_root_process().map(|it| it.id));
        has(entry.id, name) && !above.any(|id| has(id, name))
    };
    SET_BY_GIT.into_iter().any(is_from_git)
        || (entry.session == Some(entry.id.pid) && process::guards_its_memory(entry.id.pid))
}

fn adopted(
    members: &[ProcessInfo],
    is_launched_by_us: impl Fn(Identity) -> bool,
) -> Vec<&ProcessInfo> {
    let by_pid: HashMap<Pid, &ProcessInfo> =
        members.iter().map(|entry| (entry.id.pid, entry)).collect();
    let is_adopted =
        |entry: &&ProcessInfo| match entry.parent.and_then(|parent| by_pid.get(&parent)) {
            None => true,
            // A member can be a subreaper too. A child of its own has its session, or leads a new one.
            Some(parent) => {
                let leads = |entry: &ProcessInfo| entry.session == Some(entry.id.pid);
                entry.session != parent.session && !leads(entry)
            }
        };
    members.iter().filter(|entry| !is_launched_by_us(entry.id)).filter(is_adopted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adopted_among(table: &[(i32, i32, i32)]) -> Vec<i32> {
        let entry = |&(pid, parent, session)| ProcessInfo {
            id: Identity { pid: Pid::new(pid).unwrap(), start: 0 },
            parent: Pid::new(parent),
            group: None,
            session: Pid::new(session),
            state: process::ProcessState::Running,
            name: String::new(),
            cpu: std::time::Duration::ZERO,
            children_cpu: std::time::Duration::ZERO,
            resident_bytes: 0,
        };
        let members: Vec<_> = table.iter().map(entry).collect();
        adopted(&members, |id| id.pid.raw() == 10).iter().map(|it| it.id.pid.raw()).collect()
    }

    #[test]
    fn the_agent_its_helpers_and_a_running_tool_call_are_not_jobs() {
        assert_eq!(adopted_among(&[(10, 9, 10), (11, 10, 10), (12, 10, 12), (13, 12, 12)]), [0; 0]);
    }

    #[test]
    fn an_orphan_and_all_below_it_are_one_job() {
        assert_eq!(adopted_among(&[(10, 9, 10), (13, 9, 12), (14, 13, 12)]), [13]);
    }

    #[test]
    fn an_orphan_that_the_agent_itself_adopts_is_a_job() {
        assert_eq!(adopted_among(&[(10, 9, 10), (13, 10, 12)]), [13]);
    }
}
