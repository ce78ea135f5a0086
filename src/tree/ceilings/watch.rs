//! A keeper's looks at a tree that has a ceiling on its memory or its processes.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use platform::cgroup::{Cgroup, LimitEvents};
use platform::process::{self, ProcessInfo};
use platform::reap::Exit;
use platform::signal::{self, Signal};
use platform::{Identity, Pid, usage};

use super::hog::Suspects;
use super::memory::{self, PeakMemory};
use crate::clock::Time;
use crate::config::ceilings::{Ceiling, Ceilings};
use crate::diagnostics::LogError;
use crate::home::breaches::Breach;
use crate::home::{Home, file, outbox};
use crate::tree::Tree;
use crate::tree::journal::{self, Line};
use crate::tree::member_scan::MemberScan;

/// The looks come often enough that a tree which grows this fast cannot reach twice its ceiling.
const BYTES_PER_SECOND: f64 = 2e9;
const PROCESSES_PER_SECOND: f64 = 1000.0;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_INTERVAL: Duration = Duration::from_millis(500);
/// How long the id of a process that was found to be no member is taken not to have been reused.
const STRANGER_MEMORY: Duration = Duration::from_secs(10);
/// At this breach the command goes too, since killing its children has not helped.
const LAST_BREACH: u32 = 10;
/// A loop that starts a swarm goes on for a while, and the whole of it is one breach.
const BURST: Duration = Duration::from_secs(2);
/// A command that fails this soon after a breach has failed because of it.
const AFTERMATH: Duration = Duration::from_secs(10);

pub struct CeilingWatch {
    memory: Option<u64>,
    processes: Option<u64>,
    attempt: u32,
    /// The owner is at its terminal, and is left to deal with a command that keeps offending.
    is_interactive: bool,
    /// The tree's, if the kernel limits its memory or its threads.
    cgroup: Option<Cgroup>,
    events: LimitEvents,
    due: Instant,
    strangers: (Instant, BTreeSet<Pid>),
    /// They hold their memory for a moment after the signal, and nobody else must die for it.
    dying: BTreeSet<Identity>,
    /// Gits that have had SIGTERM.
    warned: BTreeSet<Identity>,
    /// Those that the kernel would kill first.
    offered: Vec<ProcessInfo>,
    breaches: u32,
    last_breach: Option<Instant>,
    /// The last breach of the ceiling on processes.
    last_swarm: Option<Instant>,
    pub peak: PeakMemory,
}

impl CeilingWatch {
    /// None if there is nothing to look for.
    pub fn begin(tree: &Tree, ceilings: Ceilings, is_interactive: bool) -> Option<Self> {
        let memory = ceilings.memory.map(|size| size.0);
        let processes = ceilings.processes.map(u64::from);
        let attempt = tree.attempt().unwrap_or_default();
        memory.or(processes).map(|_| Self {
            memory,
            processes,
            attempt,
            is_interactive,
            cgroup: tree.cgroup().filter(Cgroup::can_be_limited),
            events: LimitEvents::default(),
            due: Instant::now(),
            strangers: (Instant::now(), BTreeSet::new()),
            dying: BTreeSet::new(),
            warned: BTreeSet::new(),
            offered: Vec::new(),
            breaches: 0,
            last_breach: None,
            last_swarm: None,
            peak: PeakMemory::default(),
        })
    }

    /// For whoever follows a tree. Once its keeper has died, this looks in its place, with the
    /// `watch` that it is given each time. Returns how soon it must be called again.
    pub fn stand_in(watch: &mut Option<Self>, tree: &Tree, ceilings: Ceilings) -> Duration {
        if watch.is_none() && ceilings.any() && !tree.is_foreign() && tree.live_keeper().is_none() {
            *watch = Self::begin(tree, ceilings, false).map(|watch| Self {
                events: watch.cgroup.as_ref().map(Cgroup::limit_events).unwrap_or_default(),
                breaches: journal::read(&tree.dir).breaches.last().map_or(0, |it| it.number),
                ..watch
            });
        }
        let Some(watch) = watch else { return Duration::MAX };
        watch.look_if_due(tree);
        watch.time_to_next_look()
    }

    pub fn time_to_next_look(&self) -> Duration {
        self.due.saturating_duration_since(Instant::now())
    }

    pub fn look_if_due(&mut self, tree: &Tree) {
        let begun = Instant::now();
        if begun < self.due {
            return;
        }
        self.note_what_the_kernel_did(tree, None);
        let mut members =
            self.members(tree).or_log("look at a tree's ceilings").unwrap_or_default();
        let mut interval = LONGEST_INTERVAL;
        let mut allow = |room: u64, rate: f64| {
            interval = interval.min(Duration::from_secs_f64(room as f64 / rate));
        };
        if let Some(limit) = self.processes {
            let count = members.len() as u64;
            self.enforce(tree, Ceiling::Processes(limit), &members, vec![1; members.len()]);
            allow((2 * limit).saturating_sub(count), PROCESSES_PER_SECOND);
        }
        if let Some(limit) = self.memory {
            members.retain(|member| !self.dying.contains(&member.id));
            let used = self.hold_memory(tree, limit, &members);
            allow(limit.saturating_mul(2).saturating_sub(used), BYTES_PER_SECOND);
        }
        self.due = (begun + interval).max(Instant::now() + SHORTEST_INTERVAL);
    }

    /// The command has exited so. Returns whether a ceiling was the cause.
    pub fn explains(&mut self, tree: &Tree, exit: Exit) -> bool {
        self.note_what_the_kernel_did(tree, Some(exit));
        let is_recent = |at: Instant| at.elapsed() < AFTERMATH || exit.is_by_sigkill();
        exit != Exit::Code(0) && self.last_breach.is_some_and(is_recent)
    }

    /// Returns the bytes in use, or more.
    fn hold_memory(&mut self, tree: &Tree, limit: u64, members: &[ProcessInfo]) -> u64 {
        self.peak.look(members);
        let bounds = Vec::from_iter(members.iter().map(|it| usage::memory_at_most(it.id.pid)));
        let at_most = bounds.iter().sum();
        if at_most <= limit {
            self.steer_the_kernel(tree, limit, members, bounds);
            return at_most;
        }
        let mut shares = memory::shares(members);
        if shares.iter().sum::<u64>() > limit {
            // A share grows when another process exits, so that one reading can count a page twice.
            shares =
                shares.into_iter().zip(memory::shares(members)).map(|(a, b)| a.min(b)).collect();
        }
        let used = shares.iter().sum();
        self.peak.bytes = self.peak.bytes.max(used);
        self.steer_the_kernel(tree, limit, members, shares.clone());
        self.enforce(tree, Ceiling::Memory(limit), members, shares);
        used
    }

    /// Left to itself the OOM killer takes the largest process, which may be the agent.
    fn steer_the_kernel(&mut self, tree: &Tree, limit: u64, all: &[ProcessInfo], bytes: Vec<u64>) {
        if self.cgroup.is_none() {
            return;
        }
        let suspects = Suspects::new(all, bytes, tree.root_process().map(|it| it.pid));
        let is_near = suspects.total() > limit / 2;
        let first =
            if is_near { suspects.first_in_line(Ceiling::Memory(limit)) } else { Vec::new() };
        let before = std::mem::replace(&mut self.offered, first.into_iter().cloned().collect());
        let [before, now] =
            [&before, &self.offered].map(|it| BTreeSet::from_iter(it.iter().map(|it| it.id)));
        for member in before.symmetric_difference(&now).filter(|&&it| process::alive(it).is_some())
        {
            usage::offer_to_the_oom_killer(member.pid, now.contains(member))
                .or_log("steer the OOM killer");
        }
    }

    fn note_what_the_kernel_did(&mut self, tree: &Tree, exit: Option<Exit>) {
        let Some(events) = self.cgroup.as_ref().map(Cgroup::limit_events) else { return };
        let before = std::mem::replace(&mut self.events, events);
        let killed = events.oom_kills.saturating_sub(before.oom_kills) as usize;
        let (ceiling, program) = match (self.memory, self.processes) {
            (Some(limit), _) if killed > 0 => {
                let gone = self.offered.iter().filter(|it| process::alive(it.id).is_none());
                let hog = gone.filter(|it| it.resident_bytes >= limit / 5);
                let hog = hog.max_by_key(|it| it.resident_bytes);
                (Ceiling::Memory(limit), hog.map(|it| it.name.clone()))
            }
            (_, Some(limit))
                if events.refused_threads > before.refused_threads && !self.is_in_a_burst() =>
            {
                (Ceiling::Processes(limit), None)
            }
            _ => return,
        };
        let command = tree.live_root_process().filter(|_| self.is_at_its_last_breach());
        let was_the_command =
            killed > 0 && matches!(exit, Some(it @ Exit::Signal(_)) if it.is_by_sigkill());
        let ended_command = was_the_command || command.is_some();
        self.record(tree, Breach { program, killed, ended_command, ..self.breach(tree, ceiling) });
        command.iter().for_each(|command| self.kill(command));
    }

    fn enforce(
        &mut self,
        tree: &Tree,
        ceiling: Ceiling,
        members: &[ProcessInfo],
        weights: Vec<u64>,
    ) {
        let used: u64 = weights.iter().sum();
        if used <= ceiling.limit() {
            return;
        }
        let command = tree.root_process();
        let hogs = Suspects::new(members, weights, command.map(|it| it.pid)).victims(ceiling);
        let mut victims = Vec::from_iter(hogs.into_iter().cloned());
        let is_new = matches!(ceiling, Ceiling::Memory(_)) || !self.is_in_a_burst();
        if is_new && self.is_at_its_last_breach() {
            let rest = members.iter().filter(|it| !victims.contains(it));
            victims.extend(Vec::from_iter(rest.cloned()));
        }
        self.hold_with_their_children(tree, &mut victims);
        // Recorded first, so that whoever sees one of them die can find out why.
        let breach = Breach {
            used: Some(used),
            program: victims.first().map(|it| it.name.clone()),
            killed: victims.len(),
            ended_command: victims.iter().any(|it| Some(it.id) == command),
            ..self.breach(tree, ceiling)
        };
        if is_new || breach.ended_command {
            self.record(tree, breach);
        }
        victims.iter().rev().for_each(|victim| self.kill(victim));
    }

    /// Stops them, and adds those that they have forked since they were listed.
    fn hold_with_their_children(&mut self, tree: &Tree, victims: &mut Vec<ProcessInfo>) {
        let (begun, mut held) = (Instant::now(), BTreeSet::new());
        while held.len() < victims.len() && begun.elapsed() < LONGEST_INTERVAL {
            for victim in victims.iter().filter(|it| held.insert(it.id.pid)) {
                signal::send(victim.id, Signal::Stop).or_log("hold a process");
            }
            let members = self.members(tree).or_log("list a tree").unwrap_or_default();
            victims.extend(members.into_iter().filter(|it| {
                !held.contains(&it.id.pid) && it.parent.is_some_and(|it| held.contains(&it))
            }));
        }
    }

    /// A git gets SIGTERM the first time, so that it removes its locks.
    fn kill(&mut self, victim: &ProcessInfo) {
        if victim.name == "git" && self.warned.insert(victim.id) {
            let asked = signal::send(victim.id, Signal::Terminate);
            asked.and_then(|()| signal::send(victim.id, Signal::Continue)).or_log("end a git");
        } else if signal::send(victim.id, Signal::Kill).or_log("kill a process").is_some() {
            self.dying.insert(victim.id);
        }
    }

    fn is_in_a_burst(&self) -> bool {
        self.last_swarm.is_some_and(|at| at.elapsed() < BURST)
    }

    fn is_at_its_last_breach(&self) -> bool {
        self.breaches + 1 >= LAST_BREACH && !self.is_interactive
    }

    fn breach(&self, tree: &Tree, ceiling: Ceiling) -> Breach {
        Breach {
            at: Time::now(),
            card: tree.dir.card(),
            attempt: self.attempt,
            ceiling,
            used: None,
            program: None,
            killed: 0,
            ended_command: false,
            number: self.breaches + 1,
        }
    }

    fn record(&mut self, tree: &Tree, breach: Breach) {
        self.breaches = breach.number;
        self.last_breach = Some(Instant::now());
        if matches!(breach.ceiling, Ceiling::Processes(_)) {
            self.last_swarm = self.last_breach;
        }
        // A process that cannot be killed passes the ceiling at every look.
        if breach.number > LAST_BREACH && !self.is_interactive {
            return;
        }
        let home = Home::at(tree.dir.home());
        file::append(&Breach::file(&home), &breach).or_log("record a breach");
        journal::append(&tree.dir, &Line::Breached(breach));
        outbox::wake_watchdog(&home);
    }

    /// Parents first. Without a cgroup, a process that is no member is read once and not at each look.
    fn members(&mut self, tree: &Tree) -> io::Result<Vec<ProcessInfo>> {
        let criteria = tree.criteria()?;
        let (since, strangers) = &mut self.strangers;
        if since.elapsed() > STRANGER_MEMORY {
            (*since, *strangers) = (Instant::now(), BTreeSet::new());
        }
        let listed: BTreeSet<_> = match tree.cgroup() {
            Some(_) => criteria.in_cgroup.iter().copied().collect(),
            None => process::pids()?.into_iter().collect(),
        };
        let known = Vec::from_iter(criteria.clues.known.iter().map(|it| it.pid));
        let mut members =
            MemberScan::new(criteria).among(listed.difference(strangers).copied().chain(known));
        if tree.cgroup().is_none() {
            *strangers = &listed - &members.iter().map(|member| member.id.pid).collect();
        }
        self.dying.retain(|&id| members.iter().any(|member| member.id == id));
        members.retain(|member| !self.dying.contains(&member.id));
        Ok(members)
    }
}
