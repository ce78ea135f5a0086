//! Picking a tree's members out of the process table. Linux and macOS share all of it.

use std::collections::{HashMap, HashSet};
use std::io;

use platform::process::{self, Entry};
use platform::{Identity, Pid};

use super::Site;

/// Each is proof of membership, as is descent from a member.
pub struct Criteria {
    pub in_cgroup: HashSet<Pid>,
    /// Its children are members. It is not one itself.
    pub keeper: Option<Identity>,
    /// The process that answers for the tree is no member, even if a member started it.
    pub owner: Option<Pid>,
    pub known: HashSet<Identity>,
    /// The leader of the tree's own session and group.
    pub leader: Option<Identity>,
    pub marked: Option<Site>,
}

pub struct Census {
    criteria: Criteria,
    /// A member's depth below the nearest ancestor that is not one. None for a stranger.
    depths: HashMap<Pid, Option<usize>>,
    members: Vec<(usize, Entry)>,
    us: Option<Pid>,
    stirred: bool,
}

impl Census {
    pub fn new(criteria: Criteria) -> Self {
        let us = Some(Pid::current());
        Self { criteria, depths: HashMap::new(), members: Vec::new(), us, stirred: false }
    }

    /// Looks at each process that no earlier pass has seen, newest first, and hands over each live
    /// member the moment it is found. That is what catches one that forks and exits over and over.
    ///
    /// Returns whether anything turned up that could have forked unseen.
    pub fn pass(&mut self, mut found: impl FnMut(&Entry)) -> io::Result<bool> {
        self.stirred = false;
        for pid in process::pids()?.into_iter().rev() {
            self.depth(pid, &mut found);
        }
        Ok(self.stirred)
    }

    pub fn includes_us(mut self) -> bool {
        self.us = None;
        self.depth(Pid::current(), &mut |_| {}).is_some()
    }

    /// Parents first.
    pub fn into_members(mut self) -> Vec<Entry> {
        self.members.sort_by_key(|(depth, entry)| (*depth, entry.id.pid));
        self.members.into_iter().map(|(_, entry)| entry).collect()
    }

    fn depth(&mut self, pid: Pid, found: &mut impl FnMut(&Entry)) -> Option<usize> {
        if let Some(&depth) = self.depths.get(&pid) {
            return depth;
        }
        self.depths.insert(pid, None);
        if Some(pid) == self.us || Some(pid) == self.criteria.owner || pid.is_init() {
            return None;
        }
        if self.is_plainly_a_stranger(pid) {
            return None;
        }
        let Some(entry) = process::entry(pid) else {
            self.stirred = true;
            return None;
        };
        if Some(entry.id) == self.criteria.keeper {
            return None;
        }
        let below_member = entry.parent.and_then(|parent| self.depth(parent, found));
        let depth = match below_member {
            Some(parents) => parents + 1,
            None if self.is_proven(&entry) || self.is_newly_orphaned(&entry) => 0,
            None => return None,
        };
        self.depths.insert(pid, Some(depth));
        self.stirred = true;
        if entry.is_alive() {
            found(&entry);
            self.members.push((depth, entry));
        }
        Some(depth)
    }

    /// Most of a process table is kernel threads, and all that a keeper starts has a session.
    fn is_plainly_a_stranger(&self, pid: Pid) -> bool {
        let Criteria { in_cgroup, keeper, marked, .. } = &self.criteria;
        keeper.is_some()
            && marked.is_none()
            && !in_cgroup.contains(&pid)
            && process::is_sessionless(pid)
    }

    fn is_proven(&self, entry: &Entry) -> bool {
        let Criteria { in_cgroup, keeper, known, leader, marked, .. } = &self.criteria;
        let pid = entry.id.pid;
        if in_cgroup.contains(&pid) || keeper.is_some_and(|it| entry.parent == Some(it.pid)) {
            return true;
        }
        let is_led = leader.is_some_and(|leader| {
            [entry.session, entry.group].contains(&Some(leader.pid))
                && entry.id.start >= leader.start
        });
        let is_our_child = self.us.is_some() && entry.parent == self.us;
        let is_marked = || !is_our_child && marked.as_ref().is_some_and(|site| site.is_marked(pid));
        known.contains(&entry.id) || ((is_led || is_marked()) && is_our_users(pid))
    }

    /// Its parent may have exited between our reading the child and our reading the parent.
    fn is_newly_orphaned(&self, entry: &Entry) -> bool {
        let keeper = self.criteria.keeper.map(|keeper| keeper.pid);
        self.criteria.keeper.is_some_and(|keeper| entry.id.start >= keeper.start)
            && process::entry(entry.id.pid).is_some_and(|again| again.parent == keeper)
    }
}

pub fn is_our_users(pid: Pid) -> bool {
    process::owner(pid) == Some(platform::machine::user_id())
}
