//! Which cards have processes at the moment, so that a check can be run alone.
//!
//! Each wait here has a limit that counts from its own start, so none can be part of a deadlock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::ids::CardId;

/// An agent's turn or job can last for hours, and nothing new starts while it is waited for.
const LONGEST_WAIT_FOR_AN_AGENT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandKind {
    /// A turn, and the jobs that it leaves.
    Agent,
    /// `--setup` or `--check`.
    Script,
    LoneCheck,
}

#[derive(Default)]
pub struct Company {
    /// Each with the other cards that have had processes since its command began.
    running: BTreeMap<CardId, (CommandKind, BTreeSet<CardId>)>,
    /// The cards whose checks are waiting to be alone, in order.
    queue: Vec<CardId>,
}

impl Company {
    /// Whether the command may start now. If not, it is to ask again, or to leave.
    pub fn enter(&mut self, id: &CardId, kind: CommandKind, waited: Duration) -> bool {
        if kind == CommandKind::LoneCheck && !self.queue.contains(id) {
            self.queue.push(id.clone());
        }
        let is_in_the_way = |(other, _): &(CommandKind, _)| match (kind, other) {
            (_, CommandKind::LoneCheck) | (CommandKind::LoneCheck, CommandKind::Script) => true,
            (CommandKind::LoneCheck, CommandKind::Agent) => waited < LONGEST_WAIT_FOR_AN_AGENT,
            (CommandKind::Agent | CommandKind::Script, _) => false,
        };
        let must_wait = self.queue.first().is_some_and(|first| first != id)
            || self.running.values().any(is_in_the_way);
        // One that is woken beside its own jobs is waited for already, and holding it helps nobody.
        if must_wait && waited < LONGEST_WAIT && !self.running.contains_key(id) {
            return false;
        }
        self.leave(id);
        self.running.values_mut().for_each(|(_, met)| met.extend([id.clone()]));
        self.running.insert(id.clone(), (kind, self.running.keys().cloned().collect()));
        true
    }

    pub fn met_by(&self, id: &CardId) -> BTreeSet<CardId> {
        self.running.get(id).map(|(_, met)| met.clone()).unwrap_or_default()
    }

    pub fn leave(&mut self, id: &CardId) {
        self.queue.retain(|waiting| waiting != id);
        self.running.remove(id);
    }
}

#[cfg(test)]
mod tests {
    use super::CommandKind::*;
    use super::*;

    const NOW: Duration = Duration::ZERO;

    fn cards() -> (Company, [CardId; 3]) {
        (Company::default(), ["a", "b", "c"].map(CardId::from))
    }

    #[test]
    fn lone_checks_go_in_order_and_nothing_starts_before_or_beside_them() {
        let (mut company, [a, b, c]) = cards();
        assert!(company.enter(&c, Script, NOW));
        assert!(!company.enter(&a, LoneCheck, LONGEST_WAIT_FOR_AN_AGENT));
        company.leave(&c);
        assert!(!company.enter(&b, LoneCheck, NOW) && !company.enter(&c, Agent, NOW));
        for card in [&a, &b] {
            assert!(company.enter(card, LoneCheck, NOW) && !company.enter(&c, Script, NOW));
            assert!(company.met_by(card).is_empty());
            company.leave(card);
        }
        assert!(company.enter(&c, Agent, NOW));
    }

    #[test]
    fn neither_a_long_turn_nor_a_long_check_holds_the_others_for_long() {
        let (mut company, [a, b, c]) = cards();
        assert!(company.enter(&b, Agent, NOW) && !company.enter(&a, LoneCheck, NOW));
        assert!(company.enter(&a, LoneCheck, LONGEST_WAIT_FOR_AN_AGENT));
        assert!(!company.enter(&c, Agent, NOW));
        assert!(!company.enter(&c, Agent, Duration::from_mins(29)));
        assert!(company.enter(&c, Agent, LONGEST_WAIT));
        assert_eq!(company.met_by(&a), [b, c].into());
    }

    #[test]
    fn a_command_that_was_held_back_holds_back_no_other() {
        let (mut company, [a, b, c]) = cards();
        assert!(company.enter(&a, LoneCheck, NOW) && !company.enter(&b, Agent, NOW));
        company.leave(&a);
        assert!(company.enter(&c, Agent, NOW));
    }
}
