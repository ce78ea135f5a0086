//! `tribe takeover`

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use platform::signal::{self, Signal};
use platform::signal_queue::{ReceivedSignal, SignalQueue};
use platform::{Pid, ready};

use super::path::WorktreeArgs;
use super::pause::{at_commit, now};
use super::shared::hints;
use super::shared::print;
use super::shared::select::{Chosen, Intent, Selection};
use super::verify_empty;
use crate::cards::{reset, state};
use crate::home::cards::CardStatus;
use crate::home::launch::Launch;
use crate::home::outcome::ExitCode;
use crate::home::pause_record::{Request, When};
use crate::home::status::Status;
use crate::refusal::{OrRefuse, Refusal};
use crate::runner::OwnersSession;
use crate::text::printable;
use crate::tree::foreign::campaign_tree;
use crate::watchdog::client::stop_now::{Effect, stop_now};

const LOOK_INTERVAL: Duration = Duration::from_secs(60);

pub fn run(args: WorktreeArgs, selection: &Selection) -> Result<ExitCode, Refusal> {
    crate::crash_point::set_role("client");
    let Chosen { home, folder } = &selection.choose(Intent::Act)?;
    state::refuse_another_runners(home)?;
    let launch = Launch::read(home)?.filter(Launch::is_built_in).ok_or_else(|| {
        Refusal::new("the campaign has run no card", "to stop a command, use `tribe pause now`")
    })?;
    let (id, _) = args.choose(home)?;
    let tree = campaign_tree(home)?;
    let has_an_agent = launch.options.runner.executor.is_none();
    if tree.contains_us() || (has_an_agent && !io::stdin().is_terminal()) {
        let next_step = "run it in a terminal, outside the campaign";
        return Err(Refusal::new("a takeover needs a terminal of its own", next_step));
    }

    // First, so that nothing can be launched between the stop and the session.
    let lock = home.lock_for_takeover()?;
    let armed = Request::read(home)?.filter(Request::is_waiting);
    let request = Request::new(When::Now, None);
    let effect = stop_now(home, folder, &request, tree, &mut now::Warnings::default())?;
    if let Some(code) = verify_empty::report_remains(home)? {
        return Ok(code);
    }
    if effect != Effect::NothingToStop {
        print::line("The campaign is paused.");
        let pause = Status::read(home)?.and_then(|status| status.pause);
        let has_fired = pause.is_some_and(|pause| pause.signal().is_some());
        if let Some(armed) = armed.filter(|_| !has_fired) {
            at_commit::arm(home, folder, &armed, false)?;
        }
    }
    let (card, mut session) = state::update(home, |cards| {
        let card = state::card(cards, &id)?.clone();
        if reset::is_under_way(home, &id) {
            return Err(Refusal::new(format!("card {id} is being reset"), "wait for that to end"));
        }
        OwnersSession::begin(home, &launch, &id, &card).map(|session| (card, session))
    })?;
    let (title, resume) = (&session.title, printable(hints::command(home, home.resume_words())));
    let worktree = printable(home.worktree(&id).display());
    print::line(format_args!("Opening {title} for card {id}, in {worktree}"));
    if has_an_agent && !session.is_remembered {
        print::warning("the card has no session, so its agent will learn only what you change");
    }
    let ended = attend(&mut session.command);
    drop(lock);
    if card.status == CardStatus::Shipped {
        print::line(format_args!("Card {id} had shipped. To carry on with any others: {resume}"));
    } else {
        print::line(format_args!("To hand card {id} back: {resume}"));
    }
    let program = session.command.get_program().display();
    let status = ended.or_refuse(format_args!("cannot run {program}"), "see that it is on PATH")?;
    if has_an_agent && !status.success() {
        print::warning(format_args!("{title} ended with {status}"));
    }
    Ok(ExitCode::Done)
}

/// It lasts as long as its owner likes. Ctrl-C is the program's, which gets it from the terminal.
fn attend(command: &mut Command) -> io::Result<ExitStatus> {
    use ReceivedSignal::{Child, Hangup, Interrupt, Terminate};
    let mut signals = SignalQueue::open(&[Child, Hangup, Interrupt, Terminate])?;
    let mut child = command.spawn()?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        ready::wait([signals.as_fd()], LOOK_INTERVAL);
        if signals.take().iter().any(|it| matches!(it, Hangup | Terminate)) {
            signal::send_to_pinned(Pid::of_child(&child), Signal::Hangup)?;
        }
    }
}
