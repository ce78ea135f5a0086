//! `tribe waiting`

use std::fs;

use serde_json::json;

use crate::harness::Sandbox;

/// A home in which nothing has run.
fn with_a_home() -> Sandbox {
    let mut sandbox = Sandbox::without_repo();
    fs::create_dir(sandbox.join("campaign")).unwrap();
    sandbox.set_env("TRIBE_CAMPAIGN_HOME", sandbox.join("campaign"));
    sandbox
}

#[test]
fn setting_a_wait_again_refreshes_since_and_only_clearing_it_moves_covers_since() {
    let mut sandbox = with_a_home();
    sandbox.set_env("TRIBE_CARD", "A");
    let set = |words: &str| {
        sandbox.tribe(format!("waiting set {words}")).exits(0);
        let [wait] = sandbox.listed("waiting list").try_into().unwrap();
        wait
    };
    let first = set("--reason tests --resolver external");
    assert_eq!((&first["card"], &first["since"]), (&json!("A"), &first["coversSince"]));

    let second = set("--reason review --resolver peer --on B");
    assert_eq!([&second["reason"], &second["resolver"], &second["on"]], ["review", "peer", "B"]);
    assert!(second["since"].as_str() > first["since"].as_str());
    assert_eq!(second["coversSince"], first["coversSince"]);

    sandbox.tribe("waiting clear").exits(0).says("cleared");
    sandbox.tribe("waiting clear").exits(0).says("No wait");
    let third = set("--reason tests --resolver lead");
    assert!(third["coversSince"].as_str() > second["since"].as_str());
}

#[test]
fn fifty_concurrent_writers_lose_no_update() {
    let sandbox = with_a_home();
    let all_at_once = |command: &dyn Fn(usize) -> String| {
        let writers: Vec<_> = (0..50).map(|n| sandbox.command(command(n)).spawn()).collect();
        writers.into_iter().for_each(|writer| drop(writer.finish().exits(0)));
        let waits = sandbox.listed("waiting list");
        waits.iter().map(|wait| wait["reason"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let set = |n, reason| format!("waiting set --card C{n:02} --reason {reason} --resolver lead");
    assert_eq!(all_at_once(&|n| set(n, "first")), ["first"; 50]);
    let clear_or_set = |n| match n % 2 {
        0 => format!("waiting clear --card C{n:02}"),
        _ => set(n, "second"),
    };
    assert_eq!(all_at_once(&clear_or_set), ["second"; 25]);
}

#[test]
fn a_reason_with_a_newline_is_kept_whole_and_forges_no_line() {
    let sandbox = with_a_home();
    let reason = "tests\nforged: all is well\x1b[2K";
    let set = ["waiting", "set", "--card", "A", "--resolver", "user", "--reason", reason];
    sandbox.tribe(set).exits(0);
    assert_eq!(sandbox.listed("waiting list")[0]["reason"], reason);
    // An hour on, the wait is stale and is shown in another way.
    for (seconds, label) in [(0, "Waiting"), (3600, "stale wait")] {
        sandbox.shift_clock(seconds);
        let status = sandbox.tribe("status").says(label);
        for shown in [status, sandbox.tribe("waiting list")] {
            shown.exits(0).says(r"tests\nforged").never_says("\nforged").never_says("\x1b");
        }
    }
}

#[test]
fn a_wait_that_makes_no_sense_is_refused() {
    let sandbox = with_a_home();
    for (words, cause) in [
        ("--reason x --resolver user", "no card is named"),
        ("--card A --reason ' ' --resolver user", "the reason is empty"),
        ("--card A --reason x --resolver nobody", "invalid value"),
        ("--card A --reason x --resolver user --on B", "--on names a peer"),
        ("--card A --reason x --resolver peer --on A", "cannot wait on itself"),
    ] {
        sandbox.tribe(format!("waiting set {words}")).refuses(cause);
    }
    sandbox.tribe("waiting clear").refuses("no card is named");
    assert!(sandbox.listed("waiting list").is_empty());
}

#[test]
fn a_damaged_file_of_waits_is_named_and_left_as_it_is() {
    let sandbox = with_a_home();
    let file = sandbox.write("campaign/waits/waits.json", "[{");
    sandbox.tribe("waiting set --card A --reason x --resolver user").refuses("waits.json");
    sandbox.tribe("waiting list").refuses("waits.json");
    assert_eq!(fs::read_to_string(file).unwrap(), "[{");
}
