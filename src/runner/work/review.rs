//! The owner's two commands: `--setup` before the first attempt, and `--check` before shipping.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::ControlFlow::Continue;
use std::path::Path;

use platform::reap::Exit;

use super::Work;
use crate::agent::Ending;
use crate::home::file;
use crate::runner::contained::Job;
use crate::runner::executor;
use crate::runner::outcome::{End, Outcome};
use crate::runner::setback::Setback;
use crate::text::fenced;

const OUTPUT_SHOWN: u64 = 6000;

impl Work<'_> {
    pub(super) fn set_up(&mut self) -> Result<(), Setback> {
        let setup = self.shift.options.runner.setup.as_ref();
        let Some(setup) = setup.filter(|_| !self.checkout.is_set_up()) else { return Ok(()) };
        match self.failure_of("setup", setup)? {
            Some(failure) => {
                Err(Setback::Question(format!("{failure}\n\nAnswer to run it again.")))
            }
            None => self.checkout.note_set_up(),
        }
    }

    /// Why a card whose tasks all have their commits cannot ship, if it cannot.
    pub(super) fn objection(&mut self) -> Result<Option<String>, Setback> {
        let loose_ends = self.checkout.loose_ends(&self.claim.branch)?;
        match &self.shift.options.runner.check {
            Some(check) if loose_ends.is_none() => self.failure_of("check", check),
            _ => Ok(loose_ends),
        }
    }

    /// Its log is not among the sessions', where a test's output could pass for a usage limit.
    fn failure_of(&mut self, name: &str, script: &str) -> Result<Option<String>, Setback> {
        if self.shift.is_halted() {
            return Err(Setback::Interrupted);
        }
        let log = self.shift.home.attempt_dir(self.id).join(format!("{name}.log"));
        file::remove(&log)?;
        tracing::info!("{}: running --{name}", self.id);
        let job = Job {
            attempt: self.ledger.tally().attempts,
            command: executor::shell(script),
            folder: self.checkout.path(),
            stdin: None,
            log: &log,
            environment: self.environment(),
        };
        let deadline = self.deadline();
        let end = self.trees.start(job)?.follow(|| Continue(deadline));
        self.trees.sweep()?;
        match end {
            End::Exited(Exit::Code(0)) => return Ok(None),
            End::Halted => return Err(Setback::Interrupted),
            End::Exited(_) | End::Deadline | End::Lingered | End::Dismissed | End::Unseen => {}
        }
        let how = Outcome::of(end, &Ending::Clean, "", false);
        tracing::info!("{}: --{name} {how}", self.id);
        let output = fenced(&end_of(&log).unwrap_or_default());
        Ok(Some(format!(
            "the {name} `{script}` {how}\n\nIts output, all of which is in {}, ends:\n\n{output}",
            log.display()
        )))
    }
}

fn end_of(log: &Path) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(OUTPUT_SHOWN)))?;
    file.read_to_end(&mut bytes)?;
    Ok(console::strip_ansi_codes(&String::from_utf8_lossy(&bytes)).into_owned())
}
