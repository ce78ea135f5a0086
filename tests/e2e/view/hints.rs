//! The commands that tribe suggests are as short as they can be, and work where they are read.

use super::{line_with, start_card};
use crate::harness::{Sandbox, quote};
use crate::runner::scene::Campaign;

#[test]
fn a_hint_names_the_campaign_only_where_it_must() {
    let sandbox = Sandbox::new();
    start_card(&sandbox, 2, 2);
    let resume = |screen: &str| line_with(screen, "Resume ");
    assert_eq!(resume(&sandbox.tribe("pause now").exits(0).stdout), "Resume tribe resume --detach");

    let home = quote(sandbox.home().path());
    let elsewhere = sandbox.command(format!("status --home {home}")).cwd(sandbox.path()).run();
    assert!(resume(&elsewhere.stdout).starts_with("Resume tribe resume --detach --home '/"));

    sandbox.supervise("--campaign other -- true").exits(0);
    let status = sandbox.tribe("status --campaign default").stdout;
    assert_eq!(resume(&status), "Resume tribe resume --detach --campaign default");
}

#[test]
fn what_an_agent_has_committed_is_not_shortened_with_the_hints() {
    let campaign = Campaign::new();
    let note = r#"echo "tribe jobs --home '$TRIBE_CAMPAIGN_HOME'" >note; git add note; task 1/1"#;
    campaign.add("A", 1, "", &[note]);
    campaign.launch("").exits(0);
    let committed = format!("+tribe jobs --home '{}'", campaign.home().path().display());
    campaign.tribe("report").says(&committed).says("\ntribe diff\n");
}
