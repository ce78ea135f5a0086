//! Working out what `run`, `supervise` or `resume` launches, and refusing what could not work.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::hints;
use super::print;
use super::select::{Chosen, Selection};
use crate::agent::{self, Agent, AgentCall, Counted};
use crate::cards::worktree;
use crate::clock::Time;
use crate::config::defaults::{self, Configuration};
use crate::config::hours;
use crate::config::layers::{self, Layer, MergedOptions, OptionChange};
use crate::config::options::Options;
use crate::diagnostics::LogError;
use crate::git::Repo;
use crate::home::Home;
use crate::home::cards::{CardStatus, Cards};
use crate::home::launch::Launch;
use crate::home::outcome::{CampaignOutcome, Finish, PauseReason};
use crate::home::root::Root;
use crate::home::secrets::Secrets;
use crate::home::status::Status;
use crate::ids::CardId;
use crate::readiness::{Check, Level, Prospect};
use crate::refusal::{OrRefuse, Refusal};
use crate::runner;
use crate::tree::foreign::campaign_tree;
use crate::tree::own_scope;
use crate::watchdog::{self, Order, StartReason};

/// The options of a `run` or a `supervise`.
pub struct Settled {
    pub merged: MergedOptions,
    /// The campaign's last launch, if that left work unfinished.
    pub earlier: Option<Launch>,
}

/// The configuration files that apply to `--repo`, the weaker first.
pub fn files(selection: &Selection) -> Result<Vec<PathBuf>, Refusal> {
    let folder = selection.repo_record()?.folder;
    let repo = Repo::discover(&folder).ok().flatten();
    let top = repo.as_ref().map_or(folder.as_path(), Repo::root);
    Ok(defaults::files(Root::from_environment().ok().as_ref().map(Root::path), top))
}

/// It creates nothing.
pub fn settle(selection: &Selection, flags: &Layer) -> Result<Settled, Refusal> {
    let Configuration { settings, agents } = defaults::read(&files(selection)?)?;
    // A cloned repository's file can name commands to run, so what it sets is never silent.
    for from_one_file in settings.chunk_by(|a, b| a.file == b.file) {
        let mut keys: Vec<_> = from_one_file.iter().map(|setting| setting.key.as_str()).collect();
        keys.dedup();
        print::note(format_args!("from {}: {}", from_one_file[0].file.display(), keys.join(", ")));
    }
    let files =
        Layer::of(&settings).or_refuse("cannot use the configuration", "see `tribe doctor`")?;
    let home = selection.existing_home()?;
    let earlier = home.as_ref().map(unfinished_launch).transpose()?.flatten();
    let saved = earlier.as_ref().map(|it| (&it.options, it.sources.as_ref()));
    let mut merged = layers::merge(saved, &files, flags);
    let tonight = earlier.as_ref().filter(|_| !home.as_ref().is_some_and(is_a_new_night));
    merged.withheld.extend(hours::settle(
        &mut merged.options.limits,
        tonight.map(|it| &it.options.limits),
        flags.names("stop-at"),
        Time::now(),
        &TimeZone::system(),
    )?);
    let of_cards = earlier.as_ref().filter(|it| it.is_built_in());
    merged.define_agents(of_cards.map(|it| &it.options), &agents);
    withhold_addresses(&merged.options);
    let runner = &merged.options.runner;
    runner.refuse_undefined(&agents)?;
    for name in runner.definitions().names() {
        print::note(format_args!("the agent '{name}' is as you defined it under [agents.{name}]"));
    }
    refuse_a_condition_with_no_loop(&merged.options, true, |key| flags.names(key))?;
    Ok(Settled { merged, earlier })
}

/// Cards that were added after all the work was done keep the options, and not last night's hours.
fn is_a_new_night(home: &Home) -> bool {
    Status::read(home).is_ok_and(|status| watchdog::was_finished(home, status.as_ref()))
}

/// For `resume`, where a time that a flag gives is meant anew.
pub fn fix_hours(home: &Home, launch: &mut Launch) -> Result<(), Refusal> {
    let (now, zone) = (Time::now(), TimeZone::system());
    if launch.is_built_in() && is_a_new_night(home) {
        return hours::settle(&mut launch.options.limits, None, true, now, &zone).map(drop);
    }
    hours::fix(&mut launch.options.limits, now, &zone)
}

/// After `--notify-url "$HOOK"`, every process that we start would inherit the address. The command
/// in `TRIBE_NOTIFY` is the owner's own, and stays.
pub fn withhold_addresses(options: &Options) {
    for (name, value) in std::env::vars_os().filter(|(name, _)| name != "TRIBE_NOTIFY") {
        if options.notify_url.iter().any(|it| it.is_in(&value.to_string_lossy())) {
            platform::spawn::withhold_variable(&name);
        }
    }
}

/// For `resume`: each agent that a flag names takes the definition that the files now have, if any.
pub fn define_named_agents(
    selection: &Selection,
    flags: &Layer,
    options: &mut Options,
) -> Result<(), Refusal> {
    let runner = &mut options.runner;
    let workers = runner.agents().into_iter().filter(|_| flags.names("agent"));
    let named = Vec::from_iter(workers.chain(runner.review.filter(|_| flags.names("review"))));
    if named.is_empty() {
        return Ok(());
    }
    let saved = runner.definitions().clone();
    let files = match defaults::read(&files(selection)?) {
        Ok(read) => read.agents,
        Err(mistake) if runner.refuse_undefined(&saved).is_err() => return Err(mistake),
        Err(mistake) => {
            print::warning(format_args!("{mistake}; the agents stay as they were defined"));
            return Ok(());
        }
    };
    let is_new = |agent: Agent| named.contains(&agent) && files.defines(agent);
    runner.define(|agent| if is_new(agent) { &files } else { &saved });
    runner.refuse_undefined(&files)
}

/// A file may serve both kinds of campaign, so for cards only what a flag has set `applies`.
fn refuse_a_condition_with_no_loop(
    options: &Options,
    has_a_command: bool,
    applies: impl Fn(&str) -> bool,
) -> Result<(), Refusal> {
    let conditions = [("until", &options.until), ("until-output", &options.until_output)];
    match conditions.into_iter().find(|(key, value)| value.is_some() && applies(key)) {
        Some((key, _)) if !has_a_command => Err(Refusal::new(
            format!("--{key} ends a command's --repeat loop, and cards have none"),
            format!("use --check for cards, and clear it with --{key} ''"),
        )),
        Some((key, _)) if options.repeat.is_none() => Err(Refusal::new(
            format!("--{key} ends a loop, and there is none"),
            format!("add --repeat to a supervised command, or clear it with --{key} ''"),
        )),
        _ => Ok(()),
    }
}

pub fn unfinished_launch(home: &Home) -> Result<Option<Launch>, Refusal> {
    let outcome = Status::read(home)?.and_then(|status| status.outcome());
    let is_done = outcome == Some(CampaignOutcome::Done(Finish::RunnerDone));
    let has_a_card_left = |cards: Cards| {
        cards.is_ours() && cards.cards.values().any(|it| it.status != CardStatus::Shipped)
    };
    if is_done && !Cards::read(home)?.is_some_and(has_a_card_left) {
        return Ok(None);
    }
    let launch = match (Launch::read(home), outcome) {
        // Only `resume` undoes such a pause, so nothing will be launched.
        (Err(_), Some(CampaignOutcome::Paused(reason))) if reason != PauseReason::Signal => None,
        (read, _) => read?,
    };
    Ok(launch.filter(|launch| !launch.was_refused && (!is_done || launch.is_built_in())))
}

/// With no command, the built-in runner.
pub fn order(
    chosen: &Chosen,
    Settled { merged, earlier }: Settled,
    command: Option<Vec<String>>,
    once: bool,
) -> Result<Order, Refusal> {
    let MergedOptions { mut options, sources, mut kept, withheld } = merged;
    if once && options.limits.has_budget() {
        return Err(Refusal::new(
            "--once cannot enforce a budget, since no watchdog stays to count",
            "use --detach in place of --once, or clear the budget, as in --max-cost ''",
        ));
    }
    // It would run in place of the new command.
    if earlier.is_some_and(|it| it.command != command) && kept.contains(&"--resume-cmd".into()) {
        options.resume_cmd = None;
        kept.retain(|flag| flag != "--resume-cmd");
    }
    let is_set = |name: &&str| std::env::var_os(name).is_some();
    let credentials = agent::credential_variables().filter(is_set).map(Into::into).collect();
    let launch = Launch::new(chosen.folder.clone(), command, options);
    let mut launch = Launch { credentials, sources: Some(sources), ..launch };
    let last = Launch::read(&chosen.home).or_log("read the last launch").flatten();
    launch.keep_hiding(last.iter().flat_map(Launch::known_webhooks).collect());
    prepare(&chosen.home, &mut launch)?;
    if !kept.is_empty() {
        print::note(format_args!("kept from the last launch: {}", kept.join(", ")));
    }
    let resume = hints::command(&chosen.home, chosen.home.resume_words());
    let warn = |change: &OptionChange| {
        let flag = if change.option.starts_with("--") { "the flag" } else { "--agent or --review" };
        format!(
            "a configuration file would change {change}, and is not obeyed, since the campaign \
             is unfinished; to change it, give {flag} to: {resume}"
        )
    };
    let order = Order::new(&chosen.home, &chosen.folder, StartReason::Supervise { once });
    Ok(Order { launch: Some(launch), warnings: withheld.iter().map(warn).collect(), ..order })
}

/// Refuses what is sure to fail, and warns of what may. It creates no file, but first moves this
/// process to the cgroup from which it is to launch.
pub fn check_readiness(prospect: &Prospect, once: bool) -> Result<(), Refusal> {
    let Prospect { launch, home, cards, .. } = prospect;
    home.iter().for_each(|home| print::hide(Secrets::of_launch(home, Some(launch))));
    let has_no_work =
        launch.is_built_in() && cards.is_empty() && launch.options.queue.github.is_none();
    // Work that is under way needs its watchdog whatever is amiss, and cron comes every minute.
    let is_under_way = |home: &Home| {
        home.watchdog().is_some()
            || (once && Status::file(home).exists())
            || campaign_tree(home).is_ok_and(|tree| tree.live_root_process().is_some())
    };
    if has_no_work || home.is_some_and(|home| home.path().exists() && is_under_way(home)) {
        return Ok(());
    }
    own_scope::enter_if_better(&launch.options);
    let repo = Repo::discover(&launch.repo).or_log("find the repository").flatten();
    let mut problems = Vec::new();
    for Check { level, finding, fix, .. } in
        prospect.agents().into_iter().chain(prospect.checks(repo.as_ref()))
    {
        match (level, fix.unwrap_or_default()) {
            (Level::Ok, _) => {}
            (Level::Warning, fix) => print::warning(format_args!("{finding}; {fix}")),
            (Level::Problem, fix) => problems.push(Refusal::new(finding, fix)),
        }
    }
    let last = problems.pop();
    for problem in &problems {
        print::refusal(problem);
    }
    last.map_or(Ok(()), Err)
}

/// Makes the options read the same from any shell, and notes who pays.
pub fn prepare(home: &Home, launch: &mut Launch) -> Result<(), Refusal> {
    let has_a_command = !launch.is_built_in();
    let is_a_flag = |key: &str| launch.sources.as_ref().is_none_or(|it| it.flags.contains(key));
    refuse_a_condition_with_no_loop(&launch.options, has_a_command, |key| {
        has_a_command || is_a_flag(key)
    })?;
    if let Some(path) = &mut launch.options.stdin {
        *path = standard_input(path)?;
    }
    if launch.is_built_in() {
        runner::prepare(home, launch)?;
        note_differences(home, launch, None);
    }
    note_payer(launch);
    refuse_a_blind_budget(launch)
}

pub fn note_differences(home: &Home, launch: &Launch, only: Option<&CardId>) {
    let lines = runner::repository(&launch.repo)
        .and_then(|repo| worktree::differences(home, &repo, &launch.options.runner, only));
    for line in lines.or_log("tell how a worktree will differ").unwrap_or_default() {
        print::note(format_args!("note: {line}"));
    }
}

pub fn note_payer(launch: &mut Launch) {
    let (options, is_built_in) = (&launch.options, launch.is_built_in());
    let script = options.runner.executor.as_deref().map(AgentCall::in_script);
    let seen = if is_built_in { script.flatten() } else { launch.agent_calls().into_iter().next() };
    let seen = seen.map(|call| call.agent.payer(|name| options.variable(name)));
    let payers = Vec::from_iter(seen.into_iter().chain(options.payers().filter(|_| is_built_in)));
    launch.payer = (!payers.is_empty()).then(|| payers.join("; and by "));
}

pub fn refuse_a_blind_budget(launch: &Launch) -> Result<(), Refusal> {
    let limits = &launch.options.limits;
    let budgets = [
        ("--max-cost", limits.max_cost.is_some(), Counted::Usage),
        ("--max-tokens", limits.max_tokens.is_some(), Counted::Usage),
        ("--max-quota", limits.max_quota.is_some(), Counted::Quota),
    ];
    for (flag, _, counted) in budgets.into_iter().filter(|(_, is_set, _)| *is_set) {
        let why = |call: &AgentCall| {
            let cause = format!("the agent '{}' has a format with no usage", call.agent.name());
            let of_its_format = Refusal::new(cause, "use --max-time");
            agent::why_uncountable(call, counted)
                .or(call.agent.prints_no_usage().then_some(of_its_format))
        };
        let calls = launch.agent_calls();
        // Spending adds up across agents, while each has a quota of its own.
        let one_will_do = counted == Counted::Quota && launch.is_built_in();
        let is_enough = one_will_do && calls.iter().any(|it| why(it).is_none());
        let blind = calls.iter().find_map(why).filter(|_| !is_enough);
        if let Some(Refusal { cause, next_step, .. }) = blind {
            return Err(Refusal::new(format!("{flag} cannot be enforced: {cause}"), next_step));
        }
    }
    Ok(())
}

fn standard_input(path: &Path) -> Result<PathBuf, Refusal> {
    let attempt = format!("cannot use {} as --stdin", path.display());
    let next_step = "name a file, from the current folder";
    let kind = path.metadata().or_refuse(&attempt, next_step)?.file_type();
    // Opening a pipe that has no writer would hang the launch.
    if !kind.is_file() && !kind.is_char_device() {
        let cause = format!("{attempt}: it is no file that can be read afresh at each launch");
        return Err(Refusal::new(cause, next_step));
    }
    std::path::absolute(path).or_refuse(attempt, next_step)
}
