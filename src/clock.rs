//! The wall clock, and times as the files hold them.

use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize, Serializer};

/// A wall-clock time, written as ISO UTC with milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "Timestamp")]
pub struct Time(Timestamp);

impl Time {
    pub fn now() -> Self {
        let now = Timestamp::now();
        #[cfg(debug_assertions)]
        let now = now + test_offset();
        now.into()
    }

    pub fn from_millis(since_epoch: i64) -> Self {
        Self(Timestamp::from_millisecond(since_epoch).unwrap_or(Timestamp::MAX))
    }

    pub fn millis(self) -> i64 {
        self.0.as_millisecond()
    }

    pub fn timestamp(self) -> Timestamp {
        self.0
    }

    pub fn plus(self, span: Duration) -> Self {
        let span = i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
        Self::from_millis(self.millis().saturating_add(span))
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.millis() - earlier.millis()).unwrap_or(0))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond())
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Timestamp::try_from(time).unwrap_or_default().into()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The machine's zone, for showing a time. `TimeZone::system` also finds out its name, and for that
/// lists every zone that there is, which takes a fifth of the time of `status`.
pub fn zone_for_display() -> TimeZone {
    let rules = std::env::var_os("TZ").is_none().then(|| std::fs::read("/etc/localtime"));
    let zone = rules.and_then(|rules| TimeZone::tzif("local", &rules.ok()?).ok());
    zone.unwrap_or_else(TimeZone::system)
}

/// Tests make the clock jump by writing a number of seconds to the file that this variable names.
#[cfg(debug_assertions)]
fn test_offset() -> jiff::SignedDuration {
    let text = std::env::var_os("TRIBE_TEST_CLOCK").and_then(|f| std::fs::read_to_string(f).ok());
    jiff::SignedDuration::from_secs(text.and_then(|text| text.trim().parse().ok()).unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_seconds_keep_their_milliseconds() {
        let text = serde_json::to_string(&Time::from_millis(86_400_000)).unwrap();
        assert_eq!(text, r#""1970-01-02T00:00:00.000Z""#);
        assert_eq!(serde_json::from_str::<Time>(&text).unwrap().millis(), 86_400_000);
    }
}
