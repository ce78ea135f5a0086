//! `reset-card` and `clean`, which remove things and must lose nothing.

use super::scene::{Campaign, WORK, tasks};
use crate::harness::{assert_has, wait_for_file};

fn refs(campaign: &Campaign, prefix: &str) -> Vec<String> {
    let listing = campaign.repo().git(["for-each-ref", "--format=%(refname)", prefix]);
    listing.lines().map(str::to_owned).collect()
}

#[test]
fn a_card_starts_over_and_its_old_work_is_on_a_ref() {
    let campaign = Campaign::new();
    campaign.add("a", 2, "", &["task 1/2; echo idea >draft", "false", WORK]);
    campaign.launch("--max-attempts 1").exits(10);
    let session = campaign.state("a")["sessionId"].take();
    campaign.write("a.md", "1. One\n2. Two\n3. Three\n");

    let reset = campaign.tribe("reset-card --card a").exits(0);
    let [kept] = &refs(&campaign, "refs/tribe")[..] else { panic!("expected one ref") };
    reset.says(kept);
    assert_eq!(campaign.repo().git(["show", &format!("{kept}:draft")]), "idea");
    assert_eq!(campaign.repo().subjects(&format!("main..{kept}^")), tasks(1));

    campaign.tribe("resume").exits(0);
    assert_has(&campaign.brief("a", 3), "Tasks already done: none.");
    assert_eq!(campaign.subjects("a"), tasks(3));
    assert_ne!(campaign.state("a")["sessionId"], session);
}

#[test]
fn neither_touches_a_campaign_at_work() {
    let campaign = Campaign::new();
    campaign.add("a", 1, "", &["sleep 60"]);
    campaign.start("");
    campaign.wait_for_turns(1);
    let both_refuse = || {
        campaign.tribe("reset-card --card a").refuses("being worked on");
        campaign.tribe("clean").refuses("still running");
    };
    both_refuse();
    campaign.kill_watchdog_and_runner();
    both_refuse();
    campaign.tribe("pause now").exits(0);
}

#[test]
fn a_worktree_that_was_deleted_is_made_again_from_the_branch() {
    let campaign = Campaign::new();
    campaign.add("a", 2, "", &[WORK]);
    campaign.tribe("pause after-task 1").exits(0);
    campaign.launch("").exits(12);
    std::fs::remove_dir_all(campaign.worktree("a").path()).unwrap();
    campaign.tribe("resume").exits(0);
    assert_eq!(campaign.subjects("a"), tasks(2));
}

#[test]
fn clean_removes_what_is_merged_and_keeps_and_lists_the_rest() {
    let campaign = Campaign::new();
    let drafting = "echo idea >draft; touch \"$SANDBOX/drafted\"; sleep 60";
    campaign.add("merged", 1, "", &[drafting, "rm draft; commit-tasks"]);
    ["squashed", "unmerged", "dirty"].iter().for_each(|id| campaign.add(id, 2, "", &[WORK]));
    campaign.start("");
    wait_for_file(campaign.join("drafted"));
    campaign.tribe("pause now").exits(0);
    campaign.tribe("resume").exits(0);
    let repo = campaign.repo();
    repo.git("merge tribe/default/merged");
    repo.git("merge tribe/default/dirty");
    repo.git("merge --squash tribe/default/squashed");
    repo.commit("Squashed");
    std::fs::remove_dir_all(campaign.worktree("squashed").path()).unwrap();
    campaign.worktree("dirty").write("notes.txt", "mine");

    let before = refs(&campaign, "refs");
    let dry_run = campaign.tribe("clean --dry-run").exits(0);
    dry_run.says("Would remove the branch tribe/default/merged").says("Would remove refs/tribe/");
    assert!(refs(&campaign, "refs") == before && campaign.worktree("merged").path().exists());

    let cleaned = campaign.tribe("clean").exits(0).says("uncommitted: notes.txt");
    let cleaned = cleaned.says("Kept the branch tribe/default/unmerged: it is not merged");
    let left = ["main", "tribe/default/dirty", "tribe/default/unmerged"];
    assert_eq!(refs(&campaign, "refs"), left.map(|name| format!("refs/heads/{name}")));
    assert!(!campaign.home().path().exists());
    let archive = cleaned.stdout.trim_end().rsplit(" in ").next().unwrap();
    assert!(campaign.join(archive).join("campaign-state.json").exists());
    repo.git("worktree prune");
    assert_eq!(
        campaign.repo_at(format!("{archive}/worktrees/dirty")).porcelain(),
        "?? notes.txt\n"
    );

    campaign.add("unmerged", 1, "", &[WORK]);
    campaign.launch("").exits(0);
    assert_eq!(campaign.subjects("unmerged"), tasks(2));
}

#[test]
fn a_branch_is_not_merged_for_being_checked_out_or_for_changing_no_file() {
    let campaign = Campaign::new();
    campaign.add("a", 1, "", &[WORK]);
    campaign.add("b", 1, "", &["task 1/1"]);
    campaign.launch("").exits(0);
    campaign.repo().git("switch --detach tribe/default/a");
    campaign.tribe("clean").exits(0);
    assert_eq!([campaign.subjects("a"), campaign.subjects("b")], [tasks(1), tasks(1)]);
}

#[test]
fn clean_moves_only_tribes_own_files_out_of_a_home() {
    let campaign = Campaign::new();
    let mine = campaign.write("shared/mine.txt", "");
    let my_plan = campaign.write("shared/plans/a.md", "1. Mine\n");
    campaign.add("a", 1, "--home ../shared", &[WORK]);
    campaign.launch("--home ../shared").exits(0);
    campaign.tribe("clean --home ../shared").exits(0);
    assert!(mine.exists() && !campaign.join("shared/campaign-state.json").exists());
    assert_eq!(std::fs::read_to_string(my_plan).unwrap(), "1. Mine\n");
}

#[test]
fn a_commit_that_only_a_worktrees_submodule_holds_is_never_removed() {
    let campaign = Campaign::new();
    campaign.init_repo("lib", "").commit("Library");
    let submodule = "-c protocol.file.allow=always submodule --quiet";
    campaign.repo().git(format!("{submodule} add ../lib lib"));
    let unlisted = format!("160000,{},unlisted", campaign.repo().head());
    campaign.repo().git(["update-index", "--add", "--cacheinfo", &unlisted]);
    campaign.repo().git("commit --message Libraries");
    let within = "git -C lib commit --quiet --allow-empty -m Precious; git add lib; task 1/1";
    campaign.add("a", 1, "", &[within]);
    campaign.add("b", 1, "", &[WORK]);
    campaign.launch(&format!("--setup 'git {submodule} update --init lib'")).exits(0);
    campaign.repo().git("merge tribe/default/a tribe/default/b");

    campaign.tribe("reset-card --card a").refuses("the submodule lib");
    let cleaned = campaign.tribe("clean").exits(0).says("Removed the worktree of b");
    cleaned.says("worktrees/a: the submodule lib has commits that are nowhere else");
    let kept = campaign.repo().git("--git-dir .git/worktrees/a/modules/lib --work-tree . log -1");
    assert_has(&kept, "Precious");
}

#[test]
fn work_is_still_shown_and_kept_once_the_folder_of_the_launch_has_gone() {
    let campaign = Campaign::new();
    campaign.add("a", 1, "", &[WORK]);
    campaign.repo().git("worktree add --quiet -b feature ../linked");
    campaign.launch("--repo ../linked").exits(0);
    campaign.repo().git("worktree remove ../linked");

    campaign.tribe("status").says("merge tribe/default/a").never_says("tribe clean");
    campaign.tribe("clean").exits(0).says("Kept the branch tribe/default/a");
}
