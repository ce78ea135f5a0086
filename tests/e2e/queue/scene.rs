//! A clone, its remote, a fake GitHub, and an executor whose conduct a test can set for each card.

use std::fs;

use super::fake::{self, Fake, Issue, REPO, Request, State};
use crate::harness::{Invocation, Outcome, Sandbox, read_lines, wait_until};

pub const READY: &str = "tribe:ready";
pub const IN_PROGRESS: &str = "tribe:in-progress";
pub const NEEDS_HUMAN: &str = "tribe:needs-human";
pub const DELIVERED: &str = "tribe:delivered";

const EXECUTOR: &str = r#"
cat >"$SANDBOX/brief-$TRIBE_CARD"
echo "$TRIBE_CARD" >>"$SANDBOX/sessions"
[ ! -e "$SANDBOX/conduct-$TRIBE_CARD" ] || . "$SANDBOX/conduct-$TRIBE_CARD"
echo "$$" >"$TRIBE_CARD.txt"
git add --all
git commit --quiet -m "Resolve $TRIBE_CARD" -m "Tribe-Card: $TRIBE_CARD
Tribe-Task: 1/1"
"#;

pub struct Scene {
    // The campaign ends before its GitHub does.
    pub sandbox: Sandbox,
    pub github: Fake,
}

impl Scene {
    /// With this many issues that are ready.
    pub fn new(issues: u64) -> Self {
        let mut sandbox = Sandbox::new();
        let remote = sandbox.init_repo(format!("{REPO}.git"), "--bare").path().to_owned();
        sandbox.repo().git(["remote", "add", "origin", remote.to_str().unwrap()]);
        sandbox.repo().git("push origin main");
        sandbox.script("work", EXECUTOR);
        let github = Fake::start(sandbox.join("bin/git"), remote);
        sandbox.set_env("GITHUB_API_URL", github.address());
        sandbox.set_env("GH_TOKEN", fake::TOKEN);
        let scene = Scene { sandbox, github };
        for _ in 0..issues {
            scene.open_issue(|_| ());
        }
        scene
    }

    pub fn open_issue(&self, adjust: impl FnOnce(&mut Issue)) -> u64 {
        let mut state = self.github.state();
        let number = state.next_number();
        let title = format!("Problem {number}");
        let mut issue = Issue { title, labels: vec![READY.into()], ..Issue::default() };
        adjust(&mut issue);
        state.issues.insert(number, issue);
        number
    }

    /// What the executor does for this card before it commits.
    pub fn conduct(&self, card: &str, script: &str) {
        self.sandbox.write(format!("conduct-{card}"), script);
    }

    pub fn campaign(&self, options: &str) -> Invocation {
        self.sandbox.launcher("supervise", format!("--github {REPO} --executor work {options}"))
    }

    #[track_caller]
    pub fn drain(&self, options: &str) -> Outcome {
        self.campaign(&format!("--queue-interval 0 {options}")).run()
    }

    /// Starts a detached campaign that polls often.
    #[track_caller]
    pub fn follow(&self, options: &str) {
        self.campaign(&format!("--detach --queue-interval 20ms {options}")).run().exits(0);
    }

    #[track_caller]
    pub fn pause(&self) {
        self.sandbox.tribe("pause now").exits(0);
    }

    /// The card of each session so far.
    pub fn sessions(&self) -> Vec<String> {
        read_lines(self.sandbox.join("sessions"))
    }

    pub fn sessions_of(&self, card: &str) -> usize {
        self.sessions().iter().filter(|session| *session == card).count()
    }

    /// How each of the card's attempts was closed.
    pub fn outcomes(&self, card: &str) -> Vec<String> {
        let ledger = self.sandbox.home().json_lines(&format!("attempts/{card}/ledger.jsonl"));
        ledger.iter().filter_map(|entry| Some(entry["outcome"].as_str()?.to_owned())).collect()
    }

    pub fn brief(&self, card: &str) -> String {
        fs::read_to_string(self.sandbox.join(format!("brief-{card}"))).unwrap()
    }

    pub fn labels(&self, issue: u64) -> Vec<String> {
        self.github.state().issue(issue).labels.clone()
    }

    /// The issue's comments that hold this text.
    pub fn comments(&self, issue: u64, text: &str) -> Vec<String> {
        let state = self.github.state();
        let found = state.comments.iter().filter(|c| c.issue == issue && c.body.contains(text));
        found.map(|comment| comment.body.clone()).collect()
    }

    pub fn claims(&self, issue: u64) -> Vec<String> {
        self.comments(issue, "<!-- tribe:claim")
    }

    pub fn escalations(&self, issue: u64) -> Vec<String> {
        self.comments(issue, "has stopped work on this issue")
    }

    /// The issue that each pull request closes.
    pub fn closed_by_pulls(&self) -> Vec<u64> {
        let closes = |body: &str| body.lines().next()?.strip_prefix("Closes #")?.parse().ok();
        self.github.state().pulls.iter().map(|pull| closes(&pull.body).unwrap()).collect()
    }

    pub fn requests(&self, counts: impl Fn(&Request) -> bool) -> usize {
        self.github.state().exchanges.iter().filter(|(request, _)| counts(request)).count()
    }

    #[track_caller]
    pub fn wait_for_polls(&self, more: usize) {
        let goal = self.requests(Request::is_poll) + more;
        wait_until(&format!("{more} more polls"), || self.requests(Request::is_poll) >= goal);
    }

    #[track_caller]
    pub fn wait_for_sessions(&self, count: usize) {
        wait_until(&format!("{count} sessions"), || self.sessions().len() >= count);
    }

    /// Waits until the issue has exactly these labels, and no claim.
    #[track_caller]
    pub fn wait_for_rest(&self, issue: u64, labels: &[&str]) {
        let what = format!("issue {issue} to rest with {labels:?}");
        wait_until(&what, || self.labels(issue) == labels && self.claims(issue).is_empty());
    }
}

/// Another machine's claim, which expires in this many minutes.
pub fn rival_claim(state: &mut State, issue: u64, minutes: i64) {
    let expires = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes);
    state.comment(issue, &format!("<!-- tribe:claim rival {expires} -->\nClaimed by another."));
}
