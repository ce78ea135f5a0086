//! The owner's limits on what a campaign may use. Pure.

use std::time::Duration;

use jiff::tz::TimeZone;

use crate::agent::Usage;
use crate::clock::Time;
use crate::config::options::Limits;
use crate::home::absences::quota_percent;
use crate::home::launch::Launch;
use crate::text::clock;

pub struct SpentBudget {
    /// It names the option.
    pub text: String,
    /// The flag that allows as much again, after a space.
    pub raised: String,
}

/// With several agents `--max-quota` is about each of them, and the runner sees to it.
pub fn of_campaign(launch: &Launch) -> Limits {
    let has_several = launch.is_built_in() && launch.options.runner.workers().len() > 1;
    let limits = launch.options.limits.clone();
    Limits { max_quota: limits.max_quota.filter(|_| !has_several), ..limits }
}

/// The first budget that is spent, in words.
pub fn spent(limits: &Limits, usage: &Usage, elapsed: Duration, now: Time) -> Option<String> {
    all_spent(limits, usage, elapsed, now).into_iter().next().map(|budget| budget.text)
}

pub fn all_spent(limits: &Limits, usage: &Usage, elapsed: Duration, now: Time) -> Vec<SpentBudget> {
    fn reached<T: PartialOrd>(used: Option<T>, cap: Option<T>) -> Option<(T, T)> {
        used.zip(cap).filter(|(used, cap)| used >= cap)
    }
    let percent = quota_percent(usage, now);

    let cost = reached(usage.cost_usd, limits.max_cost).map(|(used, cap)| SpentBudget {
        text: format!("{} is spent, and --max-cost is {cap}", usage.cost().unwrap_or_default()),
        raised: format!(" --max-cost {}", ((used + cap) * 100.0).ceil() / 100.0),
    });
    let tokens = reached(usage.tokens, limits.max_tokens).map(|(used, cap)| SpentBudget {
        text: format!("{used} tokens are used, and --max-tokens is {cap}"),
        raised: format!(" --max-tokens {}", used.saturating_add(cap)),
    });
    let quota = reached(percent, limits.max_quota).map(|(used, cap)| SpentBudget {
        text: format!("{used:.0}% of the quota is used, and --max-quota is {cap}"),
        raised: " --max-quota 100".to_owned(),
    });
    let time = limits.max_time.filter(|cap| elapsed >= cap.0).map(|cap| SpentBudget {
        text: format!("the --max-time of {cap} has passed"),
        raised: format!(" --max-time {}m", (elapsed + cap.0).as_secs().div_ceil(60).max(1)),
    });
    let stop = reached(Some(now), limits.stop()).zip(limits.stop_at.as_ref());
    let stop = stop.map(|((_, at), moment)| SpentBudget {
        text: format!("the --stop-at of {} has passed", clock(at, now)),
        raised: format!(" --stop-at {}", moment.time_of_day(&TimeZone::system())),
    });
    [cost, tokens, time, stop, quota].into_iter().flatten().collect()
}

/// The budgets for which the runner has reported nothing to count.
pub fn uncounted(limits: &Limits, usage: &Usage) -> Vec<&'static str> {
    let budgets = [
        ("--max-cost", limits.max_cost.is_some() && usage.cost_usd.is_none()),
        ("--max-tokens", limits.max_tokens.is_some() && usage.tokens.is_none()),
        ("--max-quota", limits.max_quota.is_some() && usage.quota_used.is_none()),
    ];
    budgets.into_iter().filter_map(|(option, is_blind)| is_blind.then_some(option)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::quantity::Span;

    fn at(seconds: i64) -> Time {
        Time::from_millis(seconds * 1000)
    }

    #[test]
    fn a_budget_is_spent_on_reaching_it() {
        let limits = Limits {
            max_cost: Some(2.0),
            max_tokens: Some(10),
            max_time: Some(Span(Duration::from_secs(60))),
            ..Limits::default()
        };
        let spent = |cost, tokens, seconds| {
            let usage = Usage { cost_usd: Some(cost), tokens: Some(tokens), ..Usage::default() };
            spent(&limits, &usage, Duration::from_secs(seconds), at(0)).unwrap_or_default()
        };
        assert_eq!(spent(1.99, 9, 59), "");
        assert!(spent(2.0, 9, 59).contains("--max-cost"));
        assert!(spent(1.99, 10, 59).contains("--max-tokens"));
        assert!(spent(1.99, 9, 60).contains("--max-time"));
    }

    #[test]
    fn a_share_of_the_quota_counts_until_its_window_resets() {
        let limits = Limits { max_quota: Some(57.0), ..Limits::default() };
        let spent = |used, now| {
            let quota_resets_at = Some(at(100).timestamp());
            let usage = Usage { quota_used: Some(used), quota_resets_at, ..Usage::default() };
            spent(&limits, &usage, Duration::ZERO, at(now)).is_some()
        };
        assert_eq!([spent(0.56, 99), spent(0.57, 99), spent(0.57, 100)], [false, true, false]);
    }

    #[test]
    fn the_quota_is_the_campaigns_unless_several_agents_take_turns() {
        let cap = |agents: &str, command: Option<Vec<String>>| {
            let mut launch = Launch::new("/repo".into(), command, Default::default());
            launch.options.limits.max_quota = Some(50.0);
            launch.options.runner =
                serde_json::from_value(serde_json::json!({ "agent": agents })).unwrap();
            of_campaign(&launch).max_quota
        };
        assert_eq!([cap("claude", None), cap("claude,codex", None)], [Some(50.0), None]);
        assert_eq!(cap("claude,codex", Some(vec!["own".into()])), Some(50.0));
    }

    #[test]
    fn only_budgets_that_are_set_and_unreported_are_uncounted() {
        let limits = Limits { max_cost: Some(1.0), max_tokens: Some(1), ..Limits::default() };
        let usage = Usage { tokens: Some(0), ..Usage::default() };
        assert_eq!(uncounted(&limits, &usage), ["--max-cost"]);
        let limits = Limits { max_quota: Some(1.0), ..Limits::default() };
        assert_eq!(uncounted(&limits, &Usage::default()), ["--max-quota"]);
    }
}
