//! Keeping count of what the campaign's processes use, and telling the owner of each breach of a
//! ceiling. The keepers do the enforcing.

use std::time::Duration;

use super::decide::exit::ExitMeaning;
use super::run::Watchdog;
use crate::config::ceilings::{Ceiling, Ceilings};
use crate::home::breaches::{Breach, words_for_an_agent};
use crate::home::events::EventKind;
use crate::home::outbox::Notice;
use crate::home::outcome::NeedsHumanReason;
use crate::home::resources::TreeUsage;
use crate::home::watchdog_state::{LaunchCause, Phase};
use crate::tree::ceilings::CeilingWatch;

impl Watchdog<'_> {
    /// Returns the processor time of this launch.
    pub(super) fn measure_tree(&mut self) -> Duration {
        let (cpu, members) = self.tree.cpu_and_members();
        self.peak_memory.look(&members);
        let usage = TreeUsage { cpu, peak_bytes: self.peak_memory.bytes };
        self.meter_file.resources.note(self.tree.attempt(), usage);
        cpu
    }

    /// Returns how soon it must be called again.
    pub(super) fn stand_in_for_keeper(&mut self) -> Duration {
        // The built-in runner has no ceilings itself, and stands in for the keepers of its cards.
        if self.launch.is_built_in() || self.status.phase() != Phase::Running {
            return Duration::MAX;
        }
        let ceilings = Ceilings::of(&self.launch.options.limits);
        CeilingWatch::stand_in(&mut self.ceiling_watch, &self.tree, ceilings)
    }

    /// For a tree that has been stopped.
    pub(super) fn take_keepers_account(&mut self) {
        if let Some(usage) = self.tree.final_usage() {
            self.meter_file.resources.note(self.tree.attempt(), usage);
        }
        self.tell_of_breaches();
    }

    /// Each is an event. A tree's first is a notice too, and so is one that ends its command.
    pub(super) fn tell_of_breaches(&mut self) {
        let (all, resources) = (Breach::all(&self.home), &mut self.meter_file.resources);
        let new = all.get(resources.breaches_told..).unwrap_or_default();
        if new.is_empty() {
            return;
        }
        resources.breaches_told = all.len();
        let in_memory = new.iter().filter(|it| matches!(it.ceiling, Ceiling::Memory(_)));
        resources.peak_bytes =
            in_memory.filter_map(|it| it.used).fold(resources.peak_bytes, u64::max);
        self.save_meter_file();
        for breach in new {
            self.status.announce(&EventKind::Ceiling(breach));
            if breach.number == 1 || breach.ended_command {
                let whose = breach.card.as_ref().map(|card| format!(" in card {card}"));
                let message = format!("A ceiling was hit{}: {breach}.", whose.unwrap_or_default());
                self.status
                    .post(Notice::new("ceiling", message).with("card", breach.card.as_deref()));
            }
        }
    }

    /// Puts right the meaning of a command's end, and its particulars, if a ceiling had a part in it.
    pub(super) fn with_breaches(
        &self,
        (meaning, detail): (ExitMeaning, Option<String>),
    ) -> (ExitMeaning, Option<String>) {
        use ExitMeaning::{
            AsksForAPerson, ConditionUnmet, Crashed, Finished, LockHeld, NeverStarted,
        };
        let is_ours = self.tree.attempt() == Some(self.status.memory.attempt);
        let Some(breach) = self.tree.breaches().last().filter(|_| is_ours) else {
            return (meaning, detail);
        };
        let was_the_cause = self.tree.ended_by_ceiling().is_some();
        match meaning {
            Crashed if was_the_cause && self.status.memory.cause == LaunchCause::Until => {
                (ConditionUnmet, Some(format!("--until did not pass: {breach}")))
            }
            Crashed | NeverStarted | LockHeld { .. } | AsksForAPerson(NeedsHumanReason::Error)
                if was_the_cause =>
            {
                (ExitMeaning::OverCeiling, Some(breach.to_string()))
            }
            Finished => (meaning, Some(breach.to_string())),
            ConditionUnmet => (meaning, detail.map(|detail| format!("{detail}; {breach}"))),
            _ => (meaning, detail),
        }
    }

    /// What a command that follows one which passed a ceiling is told.
    pub(super) fn word_on_breaches(&self, cause: LaunchCause) -> Option<String> {
        let follows_on = !matches!(cause, LaunchCause::Initial | LaunchCause::Until)
            && Ceilings::of(&self.launch.options.limits).any();
        words_for_an_agent(self.tree.breaches()).filter(|_| follows_on)
    }
}
