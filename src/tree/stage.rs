//! What one stage of a stop does next. Pure.

use std::time::Duration;

/// How long a process may take to die after SIGKILL before it is reported as a survivor.
pub const KILL_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Unsignalled,
    /// The time is that of the first SIGTERM. Later ones do not extend the grace.
    Terminating {
        since: Duration,
    },
    Killing {
        since: Duration,
    },
}

/// Who is left of those that the stage is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remaining {
    Nobody,
    /// At least one that has had its SIGTERM. Helpers that it started are left in peace.
    Signalled,
    /// Only ones that have had no signal, or that the kernel counts and no listing has caught.
    Latecomers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Terminate,
    Await(Duration),
    Kill,
    Finished,
    OutlivedKill,
}

/// `now` is the time since the stop began.
pub fn next(stage: Stage, remaining: Remaining, grace: Duration, now: Duration) -> (Stage, Step) {
    use Remaining::{Latecomers, Nobody, Signalled};
    match (stage, remaining) {
        (Stage::Unsignalled | Stage::Terminating { .. } | Stage::Killing { .. }, Nobody) => {
            (stage, Step::Finished)
        }
        (Stage::Unsignalled, Signalled | Latecomers) => {
            (Stage::Terminating { since: now }, Step::Terminate)
        }
        (Stage::Terminating { since }, Signalled | Latecomers) if now >= since + grace => {
            (Stage::Killing { since: now }, Step::Kill)
        }
        (Stage::Terminating { since }, Signalled) => (stage, Step::Await(since + grace - now)),
        (Stage::Terminating { .. }, Latecomers) => (stage, Step::Terminate),
        (Stage::Killing { since }, Signalled | Latecomers) if now >= since + KILL_PATIENCE => {
            (stage, Step::OutlivedKill)
        }
        (Stage::Killing { .. }, Signalled | Latecomers) => (stage, Step::Kill),
    }
}

#[cfg(test)]
mod tests {
    use super::Remaining::{Latecomers, Nobody, Signalled};
    use super::*;

    const GRACE: Duration = at(10);
    const TERMINATING: Stage = Stage::Terminating { since: at(2) };
    const KILLING: Stage = Stage::Killing { since: at(12) };

    const fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    #[test]
    fn sigterm_comes_first_even_with_no_grace() {
        let step = next(Stage::Unsignalled, Latecomers, Duration::ZERO, at(2));
        assert_eq!(step, (TERMINATING, Step::Terminate));
    }

    #[test]
    fn the_signalled_get_the_rest_of_the_grace() {
        assert_eq!(next(TERMINATING, Signalled, GRACE, at(5)), (TERMINATING, Step::Await(at(7))));
    }

    #[test]
    fn latecomers_get_their_own_sigterm_and_no_new_grace() {
        assert_eq!(next(TERMINATING, Latecomers, GRACE, at(11)), (TERMINATING, Step::Terminate));
        assert_eq!(next(TERMINATING, Latecomers, GRACE, at(12)), (KILLING, Step::Kill));
    }

    #[test]
    fn sigkill_is_repeated_until_patience_ends() {
        assert_eq!(next(TERMINATING, Signalled, GRACE, at(12)), (KILLING, Step::Kill));
        assert_eq!(next(KILLING, Signalled, GRACE, at(16)), (KILLING, Step::Kill));
        assert_eq!(next(KILLING, Signalled, GRACE, at(17)), (KILLING, Step::OutlivedKill));
    }

    #[test]
    fn nobody_left_ends_any_stage() {
        for stage in [Stage::Unsignalled, TERMINATING, KILLING] {
            assert_eq!(next(stage, Nobody, GRACE, at(99)).1, Step::Finished);
        }
    }
}
