//! Repositories of every shape.

use super::OVERRUN;
use crate::harness::Sandbox;

/// Rewrites an earlier task, commits the signal by plumbing, and is held with a file staged.
#[track_caller]
fn pauses_exactly(sandbox: &Sandbox, worktree: &str, before: &str) {
    let after = format!(
        "git commit -q --amend -m reworded -m 'Tribe-Task: 1/3'; commit plain
        git update-ref HEAD $(git commit-tree -p HEAD -m Signal -m 'Tribe-Task: 2/3' HEAD^{{tree}})
        {OVERRUN}"
    );
    sandbox.start_committer(
        &format!("[ -e .git ] || git init -q\ncommit first 'Tribe-Task: 1/3'\n{before}"),
        &after,
    );
    sandbox.arm("next-task");
    sandbox.go_until_held();
    sandbox.release_watchdog();

    let (record, repo) = (sandbox.paused_at("Signal"), sandbox.repo_at(worktree));
    assert_eq!(record["signal"]["sha"], repo.head());
    let mut worktrees = record["worktrees"].as_array().unwrap().iter();
    let recorded = worktrees.find(|found| found["path"] == record["signal"]["worktree"]).unwrap();
    assert_eq!(recorded["porcelain"], "A  Overrun.txt\n");
    let saved = recorded["savedAs"].as_str().unwrap();
    assert_eq!(repo.git(["diff", "--name-status", "HEAD", saved]), "A\tOverrun.txt");
}

#[test]
fn in_a_linked_worktree() {
    pauses_exactly(&Sandbox::new(), "linked", "git worktree add -q ../linked; cd ../linked");
}

#[test]
fn after_pack_refs() {
    pauses_exactly(&Sandbox::new(), "repo", "git pack-refs --all");
}

#[test]
fn in_a_shallow_clone() {
    let sandbox = Sandbox::without_repo();
    let origin = sandbox.init_repo("origin", "");
    for subject in ["one", "two", "three"] {
        origin.commit(subject);
    }
    sandbox.repo().git("clone --depth 1 --no-local ../origin .");
    assert_eq!(sandbox.repo().git("rev-parse --is-shallow-repository"), "true");
    pauses_exactly(&sandbox, "repo", "");
}

#[test]
fn in_a_sparse_checkout() {
    let sandbox = Sandbox::new();
    sandbox.repo().write("absent/file", "text");
    sandbox.repo().commit("Add a folder");
    sandbox.repo().git("sparse-checkout set --cone --sparse-index present");
    assert!(!sandbox.repo().join("absent").exists());
    pauses_exactly(&sandbox, "repo", "");
}

#[test]
fn in_a_sha256_repository() {
    let sandbox = Sandbox::without_repo();
    assert_eq!(sandbox.init_repo("repo", "--object-format=sha256").commit("Start").len(), 64);
    pauses_exactly(&sandbox, "repo", "");
}

#[test]
fn in_a_reftable_repository() {
    let sandbox = Sandbox::without_repo();
    if sandbox.repo().try_git("init --ref-format=reftable").code != Some(0) {
        // Not `skip`: under CI this suite runs on an old git on purpose, and on a new one too.
        let notice = b"skipped: in_a_reftable_repository needs git 2.45\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    }
    pauses_exactly(&sandbox, "linked", "git worktree add -q ../linked; cd ../linked");
}

#[test]
fn on_an_unborn_branch() {
    let sandbox = Sandbox::without_repo();
    sandbox.init_repo("repo", "");
    sandbox.pauses_at_signal("", "next-commit", "commit Signal");
    assert_eq!(sandbox.repo().subjects("HEAD"), ["Signal"]);
}

#[test]
fn in_a_repository_that_the_campaign_itself_began() {
    pauses_exactly(&Sandbox::without_repo(), "repo", "");
}

#[test]
fn in_a_worktree_of_a_bare_repository() {
    let mut sandbox = Sandbox::without_repo();
    let source = sandbox.init_repo("source", "");
    source.commit("Start");
    source.git("clone --bare . ../bare.git");
    sandbox.repo_at("bare.git").git("worktree add ../repo main");
    sandbox.set_env("TRIBE_CAMPAIGN_HOME", sandbox.home().path());
    pauses_exactly(&sandbox, "repo", "");
}

#[test]
fn where_the_paths_mean_something_to_a_shell_and_to_a_glob() {
    let sandbox = Sandbox::new();
    let (name, home) = ("it's [a] \"$repo\"*", sandbox.join("the 'home' $x\\"));
    let repo = sandbox.init_repo(name, "");
    sandbox.script(
        "agent",
        &format!("{}mark ready; await go; commit Signal; {OVERRUN}", super::VERBS),
    );
    let tribe = |words: &str| {
        sandbox.command(words).cwd(repo.path()).env("TRIBE_CAMPAIGN_HOME", &home).run()
    };
    tribe("supervise --detach -- agent").exits(0);
    sandbox.reached("ready");
    repo.git("checkout -b unwatched-without-the-gate");
    tribe("pause next-commit").exits(0);
    sandbox.go();
    tribe("wait").exits(12);
    assert_eq!(repo.subjects("HEAD"), ["Signal"]);
}
