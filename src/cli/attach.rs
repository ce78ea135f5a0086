//! `tribe attach`

use std::fs::File;
use std::path::Path;

use jiff::tz::TimeZone;
use platform::process::{self, ProcessInfo};
use platform::{Pid, machine};

use super::pause::at_commit;
use super::shared::hints;
use super::shared::launching;
use super::shared::option_flags::OptionFlags;
use super::shared::print;
use super::shared::select::{Intent, Selection};
use crate::campaign::processes::{self, Role};
use crate::clock::Time;
use crate::config::hours;
use crate::config::layers::Layer;
use crate::config::options::{Containment, Options};
use crate::diagnostics::LogError;
use crate::home::cards::Cards;
use crate::home::launch::Launch;
use crate::home::outcome::ExitCode;
use crate::home::pause_record::Evidence;
use crate::home::root::Root;
use crate::home::secrets::Secrets;
use crate::home::{Home, file};
use crate::refusal::{OrRefuse, Refusal};
use crate::text::{self, printable, quoted};
use crate::tree::attach;
use crate::tree::foreign::campaign_tree;
use crate::watchdog::client::detach;
use crate::watchdog::{StartReason, WatchdogExit, standby};
use crate::{agent, view};

#[derive(clap::Args)]
pub struct AttachArgs {
    /// The process to take, with all its descendants
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pid: i64,
    #[command(flatten)]
    options: OptionFlags,
}

pub fn run(args: AttachArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    let target = attach::identify(args.pid)?;
    let pid = target.id.pid;
    let folder = process::working_directory(pid).filter(|it| it.is_dir() && it.to_str().is_some());
    let folder = folder.ok_or_else(|| {
        let cause = format!("cannot use the folder that pid {pid} works in");
        Refusal::new(cause, "check that it exists, and that its name is UTF-8 text")
    })?;
    let secrets = Secrets::of_process(pid);
    let (command, is_whole) = command_line(pid, &secrets);

    let _turn = await_turn();
    attach::refuse_what_others_have(std::slice::from_ref(&target), pid, &known_homes())?;
    let repo = selection.repo.clone().or(Some(folder.clone()));
    let selection = free_campaign(Selection { repo, ..selection.clone() }, &target, &command)?;
    let members = attach::preview(&selection.home_to_launch_in()?, target.id)?;
    attach::refuse_what_others_have(&members, pid, &known_homes())?;
    let mut settled = launching::settle(&selection, &args.options.0)?;
    fit(&mut settled.merged.options, &args.options.0)?;

    let chosen = selection.choose(Intent::Create)?;
    let home = &chosen.home;
    let mut order = launching::order(&chosen, settled, Some(command.clone()), false)?;
    order.start_reason = StartReason::Attach(target.id);
    order.launch = order.launch.map(|launch| as_it_runs(launch, pid, &folder));
    let resuming = order.launch.as_ref().map(|launch| resuming(launch, is_whole));
    at_commit::arm_for(&mut order)?;
    order.home.note_launch(true)?;
    let answer = detach::start(&order)?;
    answer.notes.iter().for_each(print::note);
    match answer.report {
        None => show(home, &chosen.folder, &secrets, resuming.unwrap_or_default()),
        Some(WatchdogExit::Ended(outcome)) => {
            print::line(super::status::snapshot(home));
            Ok(outcome.exit_code())
        }
        Some(WatchdogExit::Held(_) | WatchdogExit::Declined(_)) => Err(in_use(home)),
    }
}

/// Two commands at once must not both find a process free.
fn await_turn() -> Option<File> {
    let root = Root::from_environment().ok()?;
    file::create_folder(root.path()).or_log("create the root")?;
    file::lock(&root.path().join("attach.lock")).or_log("wait for another attach")
}

/// Those under the root, and any other that a detached watchdog names.
fn known_homes() -> Vec<Home> {
    let mut homes = Root::from_environment().map(|root| root.all_campaigns()).unwrap_or_default();
    let pids = process::pids().or_log("list the processes").unwrap_or_default();
    for words in pids.into_iter().map(process::arguments) {
        if let [_, role, home, ..] = &words[..]
            && [detach::SUBCOMMAND, standby::SUBCOMMAND].contains(&role.as_str())
        {
            homes.push(Home::at(home.as_ref()));
        }
    }
    homes
}

/// The usual campaign, unless that has other work. Then it is one that is named after the process.
fn free_campaign(
    selection: Selection,
    target: &ProcessInfo,
    command: &[String],
) -> Result<Selection, Refusal> {
    let is_free = |selection: &Selection| -> Result<bool, Refusal> {
        let Some(home) = selection.existing_home()? else { return Ok(true) };
        let earlier = launching::unfinished_launch(&home)?;
        Ok(home.watchdog().is_none()
            && !Cards::file(&home).exists()
            && earlier.is_none_or(|it| it.command.as_deref() == Some(command))
            && campaign_tree(&home)?.is_empty().or_refuse("cannot ask the kernel", "try again")?)
    };
    let is_named = selection.names_a_campaign();
    let selection = match is_free(&selection) {
        Ok(true) => return Ok(selection),
        _ if is_named => selection,
        _ => Selection { campaign: Some(format!("pid-{}", target.id.pid)), ..selection },
    };
    if is_free(&selection)? { Ok(selection) } else { Err(in_use(&selection.home_to_launch_in()?)) }
}

fn in_use(home: &Home) -> Refusal {
    let cause = format!("the campaign at {} has other work", home.path().display());
    Refusal::new(cause, "choose another with --campaign or --home")
}

/// Refuses what cannot be done for a process whose start and output tribe does not see.
fn fit(options: &mut Options, flags: &Layer) -> Result<(), Refusal> {
    let limits = &options.limits;
    let impossible = [
        ("max-cost", limits.max_cost.is_some()),
        ("max-tokens", limits.max_tokens.is_some()),
        ("max-quota", limits.max_quota.is_some()),
        ("max-memory", limits.max_memory.is_some()),
        ("max-processes", limits.max_processes.is_some()),
        ("max-cpus", limits.max_cpus.is_some()),
        ("repeat", options.repeat.is_some() && flags.names("repeat")),
        ("interactive", options.interactive && flags.names("interactive")),
        ("start-at", limits.start_at.is_some() && flags.names("start-at")),
        ("containment", options.containment == Containment::Subreaper),
    ];
    if let Some((key, _)) = impossible.into_iter().find(|(_, is_set)| *is_set) {
        let cause = format!("this --{key} works only for a process that tribe has launched");
        return Err(Refusal::new(cause, format!("clear it with --{key} ''")));
    }
    (options.repeat, options.until, options.until_output) = (None, None, None);
    options.interactive = false;
    // The stop is then the first from now, and not the first after a file's start.
    if options.limits.start_at.take().is_some() {
        hours::settle(&mut options.limits, None, true, Time::now(), &TimeZone::system())?;
    }
    Ok(())
}

/// What starts it again, and whether nothing had to be left out. Where an argument holds a secret
/// of its environment, a shell is to take that from the environment of `resume`.
fn command_line(pid: Pid, secrets: &Secrets) -> (Vec<String>, bool) {
    let mut words = process::arguments(pid);
    // A program that sets its title blanks the rest.
    let is_retitled = words.len() > 2 && words[1..].iter().all(String::is_empty);
    words.truncate(if is_retitled { 1 } else { words.len() });
    let is_whole = !is_retitled && !words.concat().contains(char::REPLACEMENT_CHARACTER);
    if words.iter().all(|word| secrets.mask(word) == *word) {
        return (words, is_whole);
    }
    let mut variables = process::variables(pid);
    let is_a_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    variables.retain(|(name, value)| is_a_name(name) && secrets.mask(value) != *value);
    variables.sort_by_key(|(_, value)| value.len());
    let words: Vec<_> =
        words.iter().map(|word| with_variables(word, &variables, secrets)).collect();
    let script = format!("exec {}", words.join(" "));
    let is_whole = is_whole && !script.contains(crate::home::secrets::MASK);
    (vec!["/bin/sh".into(), "-c".into(), script], is_whole)
}

/// One word for a shell. The last of the variables is looked for first.
fn with_variables(word: &str, variables: &[(String, String)], secrets: &Secrets) -> String {
    let Some(((name, value), rest)) = variables.split_last() else {
        return quoted(&secrets.mask(word)).into_owned();
    };
    let pieces: Vec<_> = word.split(value).map(|it| with_variables(it, rest, secrets)).collect();
    pieces.join(&format!("\"${{{name}:?}}\""))
}

/// Of its environment only `PATH` is kept, and the names of its credentials.
fn as_it_runs(launch: Launch, pid: Pid, folder: &Path) -> Launch {
    let path = process::variable(pid, "PATH").and_then(|path| path.into_string().ok());
    let is_set = |name: &&str| process::variable(pid, name).is_some();
    Launch {
        folder: Some(folder.into()),
        path: path.or(launch.path.clone()),
        credentials: agent::credential_variables().filter(is_set).map(Into::into).collect(),
        payer: None,
        ..launch
    }
}

/// What `resume` will run, and whether that is in doubt.
fn resuming(launch: &Launch, is_whole: bool) -> (String, bool) {
    if let Some(script) = &launch.options.resume_cmd {
        return (script.clone(), false);
    }
    let words = launch.command.as_deref().unwrap_or_default();
    let program = words.first().map_or("", String::as_str);
    let path = launch.path.as_deref().filter(|_| !program.contains('/')).unwrap_or(".");
    let is_in = |folder| machine::may_execute(&launch.working_folder().join(folder).join(program));
    let line = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    (line, !is_whole || !std::env::split_paths(path).any(is_in))
}

fn show(
    home: &Home,
    folder: &Path,
    secrets: &Secrets,
    (resuming, is_in_doubt): (String, bool),
) -> Result<ExitCode, Refusal> {
    let tree = campaign_tree(home)?;
    let mut taken = processes::roles(home, &tree).or_log("list the tree").unwrap_or_default();
    taken.retain(|process| process.role != Role::Watchdog);
    taken.iter_mut().for_each(|process| process.command = secrets.mask(&process.command));
    let (count, name) = (text::count(taken.len(), "process"), printable(home.name()));
    let folder = printable(folder.display());
    print::line(format_args!("Attached {count} as the campaign '{name}', in {folder}."));
    for line in view::processes::process_table(&taken).lines() {
        print::line(text::fitted(&line));
    }
    print::line(match tree.evidence() {
        Evidence::Cgroup => "Evidence: cgroup. The kernel tracks these, and all that they start.",
        Evidence::Subreaper | Evidence::Scan => {
            "Evidence: scan. These and all that they start are searched for, which is no proof."
        }
    });
    let [status, pause] =
        ["status", "pause now"].map(|words| printable(hints::command(home, words)));
    print::line(format_args!(
        "A daemon that left it before now may have been missed.\n\
         It has no commit gate, so a pause at a commit can be late, and then says so.\n\
         A resume runs, with no terminal: {}\n  To look: {status}\n  To stop: {pause}",
        printable(resuming)
    ));
    if is_in_doubt {
        print::warning("that may not be how it was started; give `tribe resume` a --resume-cmd");
    }
    Ok(ExitCode::Done)
}
