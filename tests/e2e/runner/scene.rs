//! A campaign whose executor does what the test says, and keeps each brief that it is given.

use std::borrow::Borrow;
use std::fmt::Write;
use std::ops::Deref;

use serde_json::Value;

use crate::harness::{Outcome, Repo, Sandbox, Signal, fixture, is_alive, read_lines, signal};
use crate::harness::{wait_for_lines, wait_until};

/// A turn that commits every task that is left.
pub const WORK: &str = "commit-tasks";

/// `task N/M` commits that one task.
const EXECUTOR: &str = r#"
n=$(($(cat "$SANDBOX/turns" 2>/dev/null | grep -cx "$TRIBE_CARD") + 1))
cat >"$SANDBOX/brief-$TRIBE_CARD-$n"
echo "$TRIBE_CARD" >>"$SANDBOX/turns"
task() { git commit --quiet --allow-empty -m "Task ${1%/*}" -m "Tribe-Task: $1"; }
. "$SANDBOX/conduct-$TRIBE_CARD""#;

pub struct Campaign<S = Sandbox>(S);

impl<S: Borrow<Sandbox>> Deref for Campaign<S> {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.0.borrow()
    }
}

impl Campaign {
    pub fn new() -> Self {
        Self::within(Sandbox::new())
    }
}

impl<S: Borrow<Sandbox>> Campaign<S> {
    pub fn within(sandbox: S) -> Self {
        let campaign = Self(sandbox);
        campaign.install(fixture("executors/commit-tasks"));
        campaign.script("executor", EXECUTOR);
        campaign
    }

    /// The last turn serves for all later ones.
    pub fn conduct(&self, id: &str, turns: &[&str]) {
        let mut script = String::from("case $n in\n");
        for (n, body) in (1..).zip(turns) {
            let pattern = if n == turns.len() { "*".to_owned() } else { n.to_string() };
            writeln!(script, "{pattern})\n{body}\n;;").unwrap();
        }
        self.write(format!("conduct-{id}"), script + "esac");
    }

    #[track_caller]
    pub fn add(&self, id: &str, tasks: u32, options: &str, turns: &[&str]) {
        let plan: String =
            (1..=tasks).map(|n| format!("## Task {n}: step {n} of {id}\n")).collect();
        self.write(format!("{id}.md"), plan);
        self.conduct(id, turns);
        self.tribe(format!("add ../{id}.md {options}")).exits(0);
    }

    #[track_caller]
    pub fn launch(&self, options: &str) -> Outcome {
        self.supervise(format!("--executor executor {options}"))
    }

    #[track_caller]
    pub fn start(&self, options: &str) {
        self.launch(&format!("--detach {options}")).exits(0);
    }

    /// The card of each turn so far, in order.
    pub fn turns(&self) -> Vec<String> {
        read_lines(self.join("turns"))
    }

    #[track_caller]
    pub fn wait_for_turns(&self, count: usize) {
        wait_for_lines(self.join("turns"), count);
    }

    #[track_caller]
    pub fn brief(&self, id: &str, turn: usize) -> String {
        std::fs::read_to_string(self.join(format!("brief-{id}-{turn}"))).expect("no such turn")
    }

    pub fn state(&self, id: &str) -> Value {
        self.home().json("campaign-state.json")["cards"][id].take()
    }

    /// One word for each card, in order.
    pub fn statuses(&self) -> String {
        let state = self.home().json("campaign-state.json");
        let status = |id: &Value| state["cards"][id.as_str().unwrap()]["status"].as_str().unwrap();
        state["sequence"].as_array().unwrap().iter().map(status).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn wait_for_statuses(&self, statuses: &str) {
        wait_until(statuses, || self.statuses() == statuses);
    }

    /// The ledger's closing lines.
    pub fn closings(&self, id: &str) -> Vec<Value> {
        let lines = self.home().json_lines(&format!("attempts/{id}/ledger.jsonl"));
        lines.into_iter().filter(|line| line["event"] == "closed").collect()
    }

    pub fn outcomes(&self, id: &str) -> String {
        let outcome = |line: &Value| line["outcome"].as_str().unwrap().to_owned();
        self.closings(id).iter().map(outcome).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn question(&self, id: &str) -> String {
        std::fs::read_to_string(self.home().join(format!("escalations/{id}.md"))).expect(id)
    }

    pub fn worktree(&self, id: &str) -> Repo<'_> {
        self.repo_at(self.home().join("worktrees").join(id))
    }

    #[track_caller]
    pub fn subjects(&self, id: &str) -> Vec<String> {
        self.repo().subjects(&format!("main..tribe/default/{id}"))
    }

    /// The executor is left as it is.
    #[track_caller]
    pub fn kill_watchdog_and_runner(&self) {
        let runner = self.home().runner_pid();
        self.kill_watchdog();
        signal(runner, Signal::SIGKILL);
        wait_until("the runner to die", || !is_alive(runner));
    }
}

/// `Task 1` and so on.
pub fn tasks(count: u32) -> Vec<String> {
    (1..=count).map(|n| format!("Task {n}")).collect()
}
