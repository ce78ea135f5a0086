//! Following one log file as it grows.

use std::io::{self, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use memchr::{memchr, memchr_iter, memrchr};
use serde::{Deserialize, Serialize};

use super::abridge::Abridger;
use super::dropped::DroppedPart;
use super::ending::{Ending, Reading};
use super::event::HarnessTask;
use super::format::records::{RecordKind, SessionRecord};
use super::meter::{LogShare, Meter, is_default};
use super::repetition::RepeatedCalls;
use super::transcript::Transcript;
use crate::cut_log::{self, CutLog};

const CHUNK: u64 = 64 * 1024;

/// A place in a log, and what was learnt up to it. It holds no open file and no partial line, so it
/// can be saved and carried on by another process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LogReader {
    path: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    origin: u64,
    offset: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    share: LogShare,
    /// Where the line begins whose end has not been seen.
    line_start: u64,
    settled: Transcript,
    /// What `settled` would become if that line ended where the file now does.
    provisional: Option<Box<Transcript>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record: Option<SessionRecord>,
}

impl LogReader {
    /// A reader that ignores everything before `offset`.
    pub fn new(path: PathBuf, offset: u64) -> Self {
        Self { path, origin: offset, offset, line_start: offset, ..Self::default() }
    }

    /// It keeps so many bytes of the last words, where that is more than usual.
    pub fn keep_words(&mut self, bytes: usize) {
        self.settled.room_for_words = bytes;
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// How far the file has been read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Where it began.
    pub(super) fn origin(&self) -> u64 {
        self.origin
    }

    pub(super) fn line_start(&self) -> u64 {
        self.line_start
    }

    /// Reads up to `max_bytes` of new output, and returns whether more remains. A missing file is
    /// an empty one, and one that has been emptied is read from its start.
    pub fn advance(&mut self, meter: &mut Meter, max_bytes: u64) -> io::Result<bool> {
        let Some(mut log) = CutLog::open(&self.path)? else { return Ok(false) };
        let length = log.length();
        if length < self.offset {
            self.offset = log.dropped();
            self.line_start = log.dropped();
            self.provisional = None;
        }
        let end = length.min(self.offset.max(log.dropped()).saturating_add(max_bytes));
        self.advance_to(&mut log, end, meter)?;
        Ok(end <= self.offset && self.offset < length)
    }

    pub(super) fn advance_to(
        &mut self,
        log: &mut CutLog,
        end: u64,
        meter: &mut Meter,
    ) -> io::Result<()> {
        loop {
            if self.offset < log.dropped() {
                self.catch_up(log, meter)?;
            }
            self.settled.written_at = log.metadata().modified()?.try_into().ok();
            let mut share = self.share;
            let read = meter.noting(&mut share, |meter| self.read_to(log, end, meter));
            self.share = share;
            match read {
                Err(error) if cut_log::was_overtaken(&error) => {}
                read => return read,
            }
        }
    }

    /// Takes what was learnt of the dropped part in the place of all that it has learnt itself.
    fn catch_up(&mut self, log: &CutLog, meter: &mut Meter) -> io::Result<()> {
        let reading = DroppedPart::of(log)?.into_reading_from(self.origin);
        match reading.filter(|(reader, _)| reader.offset == log.dropped()) {
            Some((reader, counted)) => {
                meter.replace_share(self.share, counted, reader.share);
                let settled = reader.settled.with_room(self.settled.room_for_words);
                *self = Self { path: self.path.clone(), origin: self.origin, settled, ..reader };
            }
            None => (self.offset, self.line_start) = (log.dropped(), log.dropped()),
        }
        self.provisional = None;
        Ok(())
    }

    fn read_to(&mut self, log: &mut CutLog, end: u64, meter: &mut Meter) -> io::Result<()> {
        let (length, mut chunk) = (log.length(), Vec::new());
        while self.offset < end {
            self.provisional = None;
            log.read_range(self.offset..end.min(self.offset + CHUNK), &mut chunk)?;
            if chunk.is_empty() {
                break;
            }
            self.read_chunk(log, &chunk, meter)?;
            if self.offset == length && self.line_start < length {
                self.read_unfinished(log, &chunk, meter)?;
            }
        }
        Ok(())
    }

    /// Takes in what the agent has written to the record of its session, and not to the log, which
    /// has been read to its end. `variable` gives the agent's own variables, which can move a record.
    pub fn follow_record(
        &mut self,
        variable: impl Fn(&str) -> Option<String>,
        meter: &mut Meter,
    ) -> io::Result<()> {
        let mut share = self.share;
        let read = meter.noting(&mut share, |meter| self.read_record(variable, meter));
        self.share = share;
        read
    }

    fn read_record(
        &mut self,
        variable: impl Fn(&str) -> Option<String>,
        meter: &mut Meter,
    ) -> io::Result<()> {
        let variable = |name: &str| variable(name).map(PathBuf::from);
        let session = self.settled.session_id.clone();
        let (kind, session) = match self.settled.record_kind {
            Some(kind) => (kind, session.or_else(|| self.session_in_file_name())),
            // Codex's record is found by the id alone, even if the log is not read from its start.
            None => (RecordKind::Codex, session),
        };
        let Some(session) = session else { return Ok(()) };
        if self.record.as_ref().is_none_or(|record| record.session != session) {
            self.record = SessionRecord::find(kind, &session, variable)?;
        }
        let Some(record) = &mut self.record else { return Ok(()) };
        for (failure, at) in record.advance(kind, meter)? {
            // Whatever it has printed since shows that it got past the failure.
            let printed = Timestamp::try_from(self.path.metadata()?.modified()?);
            let is_latest = printed.is_ok_and(|it| it.as_millisecond() <= at.as_millisecond());
            if is_latest && !self.settled.turn_ended {
                self.settled.note_retry(failure, Some(at));
            }
        }
        Ok(())
    }

    /// Copilot CLI names its session only as it ends, but a card's log is named after it.
    fn session_in_file_name(&self) -> Option<String> {
        let name = self.path.file_stem()?.to_string_lossy();
        name.get(name.len().saturating_sub(uuid::fmt::Hyphenated::LENGTH)..).map(str::to_owned)
    }

    /// How the output would be judged if it ended here. A command's failure makes an error in its
    /// output likelier to be the cause.
    pub fn ending(&self, reading: &Reading, has_failed: bool) -> Ending {
        self.latest().ending(reading, has_failed)
    }

    /// Whether plain text has come since an agent's last event.
    pub fn ends_in_text(&self) -> bool {
        self.latest().text_lines > 0
    }

    pub fn turn_failed(&self) -> bool {
        self.latest().turn_failed()
    }

    pub fn session_id(&self) -> Option<&str> {
        self.latest().session_id.as_deref()
    }

    /// The agent's last words, or the last lines of a script: at most their final 4 KiB.
    pub fn last_message(&self) -> Option<&str> {
        self.latest().last_message()
    }

    /// The agent's last words, and the end of the plain lines since its last event.
    pub fn last_output(&self) -> (&str, &str) {
        self.latest().last_output()
    }

    /// Whether the agent has given a turn's result and begun no other. Its process may live on.
    pub fn turn_ended(&self) -> bool {
        self.latest().turn_ended
    }

    /// How many times a usage limit was hit in this log.
    pub fn limit_hits(&self) -> u32 {
        self.latest().limit_hits
    }

    pub fn background_tasks(&self) -> &[HarnessTask] {
        &self.latest().background_tasks
    }

    /// The tool calls that the agent was not allowed to make, such as `Bash: git commit`.
    pub fn permission_denials(&self) -> &[String] {
        &self.latest().permission_denials
    }

    /// The long run of identical calls that the agent is in, if it is in one.
    pub fn repeated_calls(&self) -> Option<&RepeatedCalls> {
        self.settled.repetition.long_run()
    }

    /// The calls of the latest such run, even if it is over.
    pub fn last_repeated(&self) -> Option<&str> {
        self.settled.repetition.latest.as_deref()
    }

    /// The calls so far had a purpose, so they are counted afresh.
    pub fn excuse_repeats(&mut self) {
        self.settled.repetition.end_run();
    }

    fn latest(&self) -> &Transcript {
        self.provisional.as_deref().unwrap_or(&self.settled)
    }

    fn read_chunk(&mut self, log: &mut CutLog, chunk: &[u8], meter: &mut Meter) -> io::Result<()> {
        if let Some((first, last)) = memchr(b'\n', chunk).zip(memrchr(b'\n', chunk)) {
            let mut whole_lines = &chunk[..=last];
            if self.line_start < self.offset {
                let line = self.line_start..self.offset + first as u64;
                self.settled.read_at(log, line, meter)?;
                whole_lines = &whole_lines[first + 1..];
            }
            let text = String::from_utf8_lossy(whole_lines);
            let mut start = 0;
            for end in memchr_iter(b'\n', text.as_bytes()) {
                self.settled.read_line(&text[start..end], meter);
                start = end + 1;
            }
            self.line_start = self.offset + last as u64 + 1;
        }
        self.offset += chunk.len() as u64;
        Ok(())
    }

    /// A whole JSON object cannot be continued, so it counts now, cost and all. Anything else may
    /// yet grow, and counts only until it does.
    fn read_unfinished(
        &mut self,
        log: &mut CutLog,
        chunk: &[u8],
        meter: &mut Meter,
    ) -> io::Result<()> {
        let line = self.line_start..self.offset;
        if !starts_as_json(log, line.start)? {
            let mut transcript = Box::new(self.settled.clone());
            transcript.read_at(log, line, &mut Meter::default())?;
            self.provisional = Some(transcript);
        } else if chunk.ends_with(b"}") && self.settled.read_event(&abridged(log, line)?, meter) {
            self.line_start = self.offset;
        }
        Ok(())
    }
}

impl Transcript {
    fn read_at(&mut self, log: &mut CutLog, line: Range<u64>, meter: &mut Meter) -> io::Result<()> {
        let from = line.start.max(line.end.saturating_sub(CHUNK)).max(log.dropped());
        let mut end = Vec::new();
        log.read_range(from..line.end, &mut end)?;
        let end = String::from_utf8_lossy(&end);
        if from == line.start {
            self.read_line(&end, meter);
        } else if !starts_as_json(log, line.start)? {
            self.read_text(&end, meter);
        } else if !self.read_event(&abridged(log, line)?, meter) {
            self.read_glued_event(end.trim_ascii_end(), meter);
        }
        Ok(())
    }
}

/// Empty if the line is too long to be an event.
fn abridged(log: &mut CutLog, line: Range<u64>) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&abridger(log, line)?.finish().unwrap_or_default()).into_owned())
}

/// One that has been given the line, even if its start has been dropped.
pub(super) fn abridger(log: &mut CutLog, line: Range<u64>) -> io::Result<Abridger> {
    if line.end < log.dropped() {
        return Err(cut_log::overtaken());
    }
    let begun = if line.start < log.dropped() { DroppedPart::of(log)?.line_start } else { None };
    let (mut abridger, from) = (begun.unwrap_or_default(), line.start.max(log.dropped()));
    if !abridger.is_too_long() {
        let mut rest = BufReader::with_capacity(CHUNK as usize, log.range(from..line.end));
        io::copy(&mut rest, &mut abridger)?;
    }
    Ok(abridger)
}

pub(super) fn starts_as_json(log: &mut CutLog, at: u64) -> io::Result<bool> {
    if at < log.dropped() {
        return Ok(DroppedPart::of(log)?.line_start.is_some());
    }
    let mut start = Vec::new();
    log.read_range(at..at + 2, &mut start)?;
    Ok(b"{\"".starts_with(&start))
}
