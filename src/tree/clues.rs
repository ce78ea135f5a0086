//! What earlier looks have learnt of a tree, and whether that makes a process a member. Pure.

use std::collections::{BTreeSet, HashMap, HashSet};

use platform::process::{Lineage, ProcessInfo};
use platform::{Identity, Pid};
use serde::{Deserialize, Serialize};

/// An orphan is looked for within moments of its parent's death, so only the latest are needed.
const DEAD_PARENTS_TO_KEEP: usize = 1024;

#[derive(Default)]
pub struct Clues {
    pub known: HashSet<Identity>,
    /// The ids of the sessions that members began, each with its leader's start time. Nobody can
    /// join a session, so all that is in one descends from its leader. That a member is in a session
    /// proves nothing: an outside server may run a command with a member's environment.
    pub leaders: HashMap<Pid, u64>,
    pub parents: Parents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Certain,
    /// It is in a session or group whose id may have been free meanwhile, so it counts only if it
    /// is this user's.
    IfOurUsers,
    None,
}

impl Clues {
    pub fn judge(&self, entry: &ProcessInfo, lineage: Option<Lineage>) -> Match {
        let is_led_by = |id| self.leaders.get(&id).is_some_and(|&start| entry.id.start >= start);
        if self.known.contains(&entry.id)
            || lineage.is_some_and(|lineage| self.parents.include_parent_of(lineage))
        {
            Match::Certain
        } else if [entry.session, entry.group].into_iter().flatten().any(is_led_by) {
            Match::IfOurUsers
        } else {
            Match::None
        }
    }
}

/// The kernel's lasting names for members, dead ones included, by which their orphans are known.
/// Only macOS gives such names. Each kind counts upwards, and none is used twice in a boot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parents {
    unique_ids: BTreeSet<u64>,
    versions: BTreeSet<u32>,
}

impl Parents {
    pub fn is_empty(&self) -> bool {
        self.unique_ids.is_empty() && self.versions.is_empty()
    }

    /// Adds the members of one look, and drops the oldest of those that are not among them.
    pub fn remember(&mut self, members: &[Lineage]) {
        keep_latest(&mut self.unique_ids, members.iter().map(|member| member.unique_id));
        keep_latest(&mut self.versions, members.iter().map(|member| member.version));
    }

    /// For a process that was a member, and whose children are not.
    pub fn forget(&mut self, process: Lineage) {
        self.unique_ids.remove(&process.unique_id);
        self.versions.remove(&process.version);
    }

    pub fn extend(&mut self, other: &Self) {
        self.unique_ids.extend(&other.unique_ids);
        self.versions.extend(&other.versions);
    }

    fn include_parent_of(&self, child: Lineage) -> bool {
        self.unique_ids.contains(&child.parent_unique_id)
            || child.first_parent_version.is_some_and(|it| self.versions.contains(&it))
    }
}

fn keep_latest<T: Copy + Ord>(names: &mut BTreeSet<T>, present: impl Iterator<Item = T>) {
    let mut kept: BTreeSet<_> = present.collect();
    let dead = names.iter().rev().filter(|name| !kept.contains(name));
    let dead: Vec<_> = dead.take(DEAD_PARENTS_TO_KEEP).copied().collect();
    kept.extend(dead);
    *names = kept;
}

#[cfg(test)]
mod tests {
    use platform::process::ProcessState;

    use super::*;

    const LAUNCHD: u64 = 1;

    fn pid(raw: i32) -> Pid {
        Pid::new(raw).unwrap()
    }

    fn orphan(session: i32, start: u64) -> ProcessInfo {
        ProcessInfo {
            id: Identity { pid: pid(90), start },
            parent: Pid::new(1),
            group: Pid::new(session),
            session: Pid::new(session),
            state: ProcessState::Running,
            name: String::new(),
            cpu: std::time::Duration::ZERO,
            children_cpu: std::time::Duration::ZERO,
            resident_bytes: 0,
        }
    }

    fn member(unique_id: u64, version: u32) -> Lineage {
        Lineage { unique_id, version, parent_unique_id: LAUNCHD, first_parent_version: None }
    }

    fn judge_child(parents: &Parents, parent_unique_id: u64, version: Option<u32>) -> Match {
        let child = Lineage { parent_unique_id, first_parent_version: version, ..member(9, 9) };
        Clues { parents: parents.clone(), ..Clues::default() }.judge(&orphan(90, 0), Some(child))
    }

    #[test]
    fn the_orphan_of_a_dead_member_is_known_before_and_after_its_exec() {
        let mut parents = Parents::default();
        parents.remember(&[member(500, 700)]);
        parents.remember(&[member(500, 701)]);
        parents.remember(&[]);
        assert_eq!(judge_child(&parents, 500, None), Match::Certain);
        assert_eq!(judge_child(&parents, LAUNCHD, Some(700)), Match::Certain);
        assert_eq!(judge_child(&parents, LAUNCHD, Some(701)), Match::Certain);
        assert_eq!(judge_child(&parents, LAUNCHD, None), Match::None);
        assert_eq!(judge_child(&parents, 700, Some(500)), Match::None);
    }

    #[test]
    fn the_children_of_a_forgotten_member_are_strangers() {
        let mut parents = Parents::default();
        parents.remember(&[member(500, 700)]);
        parents.forget(member(500, 700));
        assert_eq!(judge_child(&parents, 500, Some(700)), Match::None);
    }

    #[test]
    fn the_oldest_of_the_dead_are_dropped_and_the_living_never() {
        let mut parents = Parents::default();
        for n in 3..3000 {
            parents.remember(&[member(2, 2), member(n.into(), n)]);
        }
        assert_eq!(judge_child(&parents, 2, None), Match::Certain);
        assert_eq!(judge_child(&parents, 2998, None), Match::Certain);
        assert_eq!(judge_child(&parents, 3, Some(3)), Match::None);
    }

    #[test]
    fn a_session_counts_only_from_the_start_of_the_member_that_led_it() {
        let clues = Clues { leaders: [(pid(30), 100)].into(), ..Clues::default() };
        assert_eq!(clues.judge(&orphan(30, 100), None), Match::IfOurUsers);
        assert_eq!(clues.judge(&orphan(30, 99), None), Match::None);
        assert_eq!(clues.judge(&orphan(40, 100), None), Match::None);
    }

    #[test]
    fn what_another_keeper_knows_is_added_and_one_kind_of_name_is_enough() {
        let (mut ours, mut theirs) = (Parents::default(), Parents::default());
        theirs.remember(&[member(500, 700)]);
        assert!(ours.is_empty());
        ours.extend(&theirs);
        assert_eq!(ours, theirs);
        ours.forget(member(500, 0));
        assert!(!ours.is_empty());
    }
}
