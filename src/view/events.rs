//! An event as one line.

use jiff::tz::TimeZone;
use serde_json::Value;

use super::sheet::{Tone, cell, paint};
use crate::clock::Time;
use crate::home::events::Event;

/// The local time, the action, and each detail that has a value.
pub fn line(event: &Event, zone: &TimeZone) -> String {
    let local = |time: Time| zone.to_datetime(time.timestamp()).strftime("%b %e %T").to_string();
    let details = event.detail.as_object().into_iter().flatten();
    let details = details.filter_map(|(key, value)| match (value, key.as_str()) {
        (Value::Null, _) => None,
        (Value::Number(millis), "untilMs" | "lastMtimeMs") => {
            let time = local(Time::from_millis(millis.as_f64()? as i64));
            Some(format!("{}=\"{time}\"", key.trim_end_matches("Ms")))
        }
        (Value::String(word), _) if !word.contains(' ') => Some(format!("{key}={word}")),
        _ => Some(format!("{key}={value}")),
    });
    let rest = format!("  {:17}  {}", event.action, details.collect::<Vec<_>>().join(" "));
    paint(&[cell(local(event.at)).toned(Tone::Faint), cell(rest.trim_end())])
}
