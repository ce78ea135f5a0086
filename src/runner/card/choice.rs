//! Which agent has a card's next turn. Pure.

use crate::cards::ledger::CardHistory;
use crate::clock::Time;
use crate::home::absences::Absences;

/// However soon it is due back, an agent that has failed a card so often is left to the watchdog,
/// whose waits are capped.
const MOST_TIMES_TURNED_AWAY: usize = 2;

#[derive(Debug, Default)]
pub struct AgentFacts {
    pub now: Time,
    pub absences: Absences,
    /// The agent of each of this runner's turns that its service ended, since the card last got on.
    pub turned_away: Vec<String>,
}

/// Its place in the order of preference, or None if all are out. The agent that has begun a task
/// keeps it while it can. A script or a lone agent is always tried: the watchdog does its waiting.
pub fn choose_agent(
    order: &[String],
    history: &CardHistory,
    is_between_tasks: bool,
    facts: &AgentFacts,
) -> Option<usize> {
    if order.len() < 2 {
        return Some(0);
    }
    let was_turned_away = history.last.as_ref().is_some_and(|it| it.outcome.puts_its_agent_out());
    let keeps_it = history.owner.holds_the_session() || !(is_between_tasks || was_turned_away);
    let holder = history.agent.as_ref().filter(|_| keeps_it);
    let times = |name: &String| facts.turned_away.iter().filter(|it| *it == name).count();
    let can_work = |name: &String| {
        let absence = facts.absences.agents.get(name);
        absence.is_none_or(|it| !it.lasts(facts.now) && times(name) < MOST_TIMES_TURNED_AWAY)
    };
    let able = order.iter().enumerate().filter(|(_, name)| can_work(name));
    able.min_by_key(|&(_, name)| (Some(name) != holder, times(name))).map(|(place, _)| place)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_agent_that_has_turned_the_card_away_comes_last_and_after_twice_not_at_all() {
        let back = json!({ "reason": "overloaded", "since": Time::default(), "until": Time::default(), "tries": 1 });
        let choose = |turned_away: &[&str]| {
            let turned_away = turned_away.iter().map(ToString::to_string).collect();
            let mut facts = AgentFacts { turned_away, ..AgentFacts::default() };
            let order = ["a", "b"].map(String::from);
            let absence = |name| (name, serde_json::from_value(back.clone()).unwrap());
            facts.absences.agents.extend(order.clone().map(absence));
            choose_agent(&order, &CardHistory::default(), true, &facts)
        };
        assert_eq!([choose(&[]), choose(&["a"]), choose(&["a", "b"])], [Some(0), Some(1), Some(0)]);
        assert_eq!(choose(&["a", "b", "a", "b"]), None);
    }
}
