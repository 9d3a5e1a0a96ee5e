//! Transcripts: one append-only file of JSON lines for each session.
//!
//! Any process can append, under the file's lock. Each line ends with its sequence number, so the
//! next number is read from the file's last bytes and any event is found by bisection. A line that
//! a crash tore is ignored by readers and cut off by the next writer.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;

use super::redact::Encoded;
use super::tail::{Batch, Tail, Tails};
use super::{Redactor, Store, blocking};
use crate::model::{Context, Event, EventKind, Result, SessionId, Timestamp};

/// A reader returns events once it has read this many bytes.
const BATCH: u64 = 1 << 20;

/// The most bytes that are read or written at once.
const CHUNK: usize = 256 << 10;

/// What starts the end of each line: the event's time, session and number.
const PLACE: &str = r#","time":"#;

/// An event that is encoded and redacted, and lacks only its place in a journal.
pub(crate) struct Line {
    json: Vec<u8>,
    /// What `json` reads as.
    kind: EventKind,
}

impl Line {
    pub fn new(kind: EventKind, redactor: &Redactor) -> Self {
        let text = match &kind {
            EventKind::ToolResult { output: text, .. } | EventKind::Assistant { text } => {
                text.len()
            }
            _ => 0,
        };
        match redactor.encode(&kind, text + text / 8 + 96) {
            Encoded::Whole(json) => Self { json, kind },
            Encoded::Altered(json) => {
                let kind = serde_json::from_slice(&json).unwrap_or_else(|_| unknown(&json));
                Self { json, kind }
            }
        }
    }

    pub fn size(&self) -> usize {
        self.json.len()
    }
}

impl Store {
    /// Appends one event to a session's transcript.
    pub async fn record(&self, id: &SessionId, event: EventKind) -> Result<()> {
        self.append(id, vec![Line::new(event, &self.redactor)]).await
    }

    /// Appends events to a session's transcript, with no others between them.
    pub async fn append(&self, id: &SessionId, lines: Vec<Line>) -> Result<()> {
        let (id, store) = (id.clone(), self.clone());
        blocking(move || {
            JournalWriter::lock(&store, &id)?.append(lines)?;
            store.notifier.changed(&id);
            Ok(())
        })
        .await
    }

    /// A reader of a session's events, from number `seq` on.
    pub fn journal(&self, id: &SessionId, seq: u64) -> JournalReader {
        let (path, session) = (self.paths.journal(id), id.clone());
        JournalReader { path, session, next: seq.max(1), offset: None, tail: None }
    }

    /// The same, for a reader that will keep up with what is written.
    pub fn follow(&self, id: &SessionId, seq: u64) -> JournalReader {
        JournalReader { tail: Some(self.tails.add(id)), ..self.journal(id, seq) }
    }

    /// A reader of a session's events, from where [`journal_ends`](Self::journal_ends) found it to
    /// end.
    pub fn journal_at(&self, id: &SessionId, offset: u64) -> JournalReader {
        JournalReader { offset: Some(offset), ..self.journal(id, 0) }
    }

    /// Where each journal ends now.
    pub async fn journal_ends(&self) -> Result<HashMap<SessionId, u64>> {
        let dir = self.paths.journals();
        let end = |entry: std::fs::DirEntry| {
            let id = entry.path().file_stem()?.to_str()?.parse().ok()?;
            Some((id, readable_length(&File::open(entry.path()).ok()?).ok()?))
        };
        blocking(move || {
            Ok(dir.read_dir().on_path("list", &dir)?.flatten().filter_map(end).collect())
        })
        .await
    }

    /// The number of a session's newest event, or 0.
    pub async fn last_seq(&self, id: &SessionId) -> Result<u64> {
        let path = self.paths.journal(id);
        let last = |file: File| seq_before(&file, readable_length(&file)?);
        blocking(move || {
            open(&path).and_then(|file| file.map_or(Ok(0), last)).on_path("read", &path)
        })
        .await
    }
}

/// A journal, locked against other writers and against readers who ask where it ends.
pub(super) struct JournalWriter {
    file: File,
    path: PathBuf,
    session: SessionId,
    tails: Arc<Tails>,
}

impl JournalWriter {
    pub fn lock(store: &Store, session: &SessionId) -> Result<Self> {
        let path = store.paths.journal(session);
        let file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(&path);
        let file = file.on_path("open", &path)?;
        file.lock().on_path("lock", &path)?;
        Ok(Self { file, path, session: session.clone(), tails: store.tails.clone() })
    }

    pub fn append(self, lines: Vec<Line>) -> Result<()> {
        self.write(lines).on_path("write", &self.path)
    }

    fn write(&self, lines: Vec<Line>) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let end = line_start(&self.file, length)?;
        if end < length {
            self.file.set_len(end)?;
        }
        let (time, session, first) =
            (Timestamp::now(), &self.session, seq_before(&self.file, end)? + 1);
        let place = format!(r#"{PLACE}"{time}","session":"{session}","seq":"#);
        let mut file = BufWriter::with_capacity(CHUNK, &self.file);
        for (seq, Line { json, .. }) in (first..).zip(&lines) {
            file.write_all(json.strip_suffix(b"}").unwrap_or(json))?;
            file.write_all(place.as_bytes())?;
            writeln!(file, "{seq}}}")?;
        }
        file.flush()?;
        let bytes = end..file.stream_position()?;
        let event = |(seq, Line { kind, .. })| Event { seq, time, session: session.clone(), kind };
        self.tails
            .feed(session, || Batch { events: (first..).zip(lines).map(event).collect(), bytes });
        Ok(())
    }
}

/// Unlocks by hand, since a child between fork and exec shares the descriptor.
impl Drop for JournalWriter {
    fn drop(&mut self) {
        self.file.unlock().ok();
    }
}

/// A position in a journal. It holds no descriptor between reads.
#[derive(Clone)]
pub(crate) struct JournalReader {
    path: PathBuf,
    session: SessionId,
    /// The number of the next event to return.
    next: u64,
    /// Where that event is, once it has been looked up.
    offset: Option<u64>,
    tail: Option<Arc<Tail>>,
}

impl JournalReader {
    /// The next events, or none at the end of the journal. Cancelling loses nothing.
    pub async fn read(&mut self) -> Result<Vec<Event>> {
        if let Some(events) = self.take_tail() {
            return Ok(events);
        }
        let mut reader = self.clone();
        let read = move || Ok((reader.read_batch().on_path("read", &reader.path)?, reader));
        let events;
        (events, *self) = blocking(read).await?;
        Ok(events)
    }

    fn take_tail(&mut self) -> Option<Vec<Event>> {
        let Batch { events, bytes } = self.tail.as_ref()?.take(self.next)?;
        (self.next, self.offset) = (self.next + events.len() as u64, Some(bytes.end));
        Some(events)
    }

    fn read_batch(&mut self) -> io::Result<Vec<Event>> {
        let Some(mut file) = open(&self.path)? else { return Ok(Vec::new()) };
        let end = readable_length(&file)?;
        // The writer that has just been waited for may be this process.
        if let Some(events) = self.take_tail() {
            return Ok(events);
        }
        let start = self.offset.map_or_else(|| find(&file, self.next, end), Ok)?;
        file.seek(SeekFrom::Start(start))?;
        let mut lines = BufReader::with_capacity(CHUNK, file.take(end.saturating_sub(start)));
        let (mut events, mut line, mut offset) = (Vec::new(), Vec::new(), start);
        while (offset - start < BATCH || events.is_empty())
            && lines.read_until(b'\n', &mut line)? > 0
        {
            offset += line.len() as u64;
            let event = self.decode(&mut line).unwrap_or_else(|| self.damaged(&line));
            // Past the first event, a number that is too low only means that the last was damaged.
            if event.seq >= self.next || !events.is_empty() {
                self.next = event.seq.saturating_add(1);
                events.push(event);
            }
            line.clear();
        }
        self.offset = Some(offset);
        Ok(events)
    }

    /// Reads what happened apart from its place, which spares serde a copy of every field.
    fn decode(&self, line: &mut [u8]) -> Option<Event> {
        let (seq, at) = (seq_at_end(line)?, memchr::memmem::rfind(line, PLACE.as_bytes())?);
        let time = line[at + PLACE.len()..].split(|byte| *byte == b'"').nth(1)?;
        let time = str::from_utf8(time).ok()?.parse().ok()?;
        line[at] = b'}';
        let kind = str::from_utf8(&line[..=at]).ok().map(serde_json::from_str);
        line[at] = b',';
        Some(Event { seq, time, session: self.session.clone(), kind: kind?.ok()? })
    }

    /// Stands in for a line that cannot be read, so that it hides none of those after it.
    fn damaged(&self, line: &[u8]) -> Event {
        let seq = seq_at_end(line).unwrap_or(self.next);
        Event {
            seq,
            time: Timestamp::default(),
            session: self.session.clone(),
            kind: unknown(line),
        }
    }
}

fn unknown(line: &[u8]) -> EventKind {
    EventKind::Unknown { raw: String::from_utf8_lossy(line).trim_end().into() }
}

fn open(path: &std::path::Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// The length of the whole lines, once no writer is at work.
fn readable_length(file: &File) -> io::Result<u64> {
    file.lock_shared()?;
    let end = file.metadata().and_then(|metadata| line_start(file, metadata.len()));
    file.unlock()?;
    end
}

/// The start of the line that holds `offset`.
fn line_start(file: &File, mut offset: u64) -> io::Result<u64> {
    let mut block = [0; 4096];
    while offset > 0 {
        let block = &mut block[..offset.min(4096) as usize];
        offset -= block.len() as u64;
        file.read_exact_at(block, offset)?;
        if let Some(newline) = memchr::memrchr(b'\n', block) {
            return Ok(offset + newline as u64 + 1);
        }
    }
    Ok(0)
}

/// The number of the last readable line that ends at or before `end`, which is the start of a line.
fn seq_before(file: &File, mut end: u64) -> io::Result<u64> {
    let mut tail = [0; 32];
    while end > 0 {
        let tail = &mut tail[..end.min(32) as usize];
        file.read_exact_at(tail, end - tail.len() as u64)?;
        if let Some(seq) = seq_at_end(tail).filter(|seq| *seq <= end) {
            return Ok(seq);
        }
        end = line_start(file, end - 1)?;
    }
    Ok(0)
}

fn seq_at_end(line: &[u8]) -> Option<u64> {
    let line = line.strip_suffix(b"}\n")?;
    let digits = &line[memchr::memmem::rfind(line, br#""seq":"#)? + 6..];
    str::from_utf8(digits).ok()?.parse().ok()
}

/// The start of a line at or shortly before event `seq`.
fn find(file: &File, seq: u64, end: u64) -> io::Result<u64> {
    let (mut low, mut high) = (0, if seq > 1 { end } else { 0 });
    while high - low > 4096 {
        let middle = low + (high - low) / 2;
        if seq_before(file, line_start(file, middle)?)? < seq {
            low = middle;
        } else {
            high = middle;
        }
    }
    line_start(file, low)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HostEnv;

    async fn store_with(
        texts: impl Iterator<Item = String>,
    ) -> (tempfile::TempDir, Store, SessionId) {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path().into(), &HostEnv::default()).await.unwrap();
        let id = SessionId::random();
        let lines = texts.map(|text| Line::new(EventKind::Assistant { text }, store.redactor()));
        store.append(&id, lines.collect()).await.unwrap();
        (dir, store, id)
    }

    async fn events(mut reader: JournalReader) -> Vec<Event> {
        let mut all = Vec::new();
        loop {
            let events = reader.read().await.unwrap();
            if events.is_empty() {
                return all;
            }
            all.extend(events);
        }
    }

    async fn numbers(reader: JournalReader) -> Vec<u64> {
        events(reader).await.iter().map(|event| event.seq).collect()
    }

    #[tokio::test]
    async fn reading_can_start_at_any_event() {
        let (_dir, store, id) = store_with((0..200).map(|n| "x".repeat(n * n % 19_997))).await;
        for seq in [0, 1, 2, 77, 199, 200, 201, 500] {
            let expected: Vec<_> = (seq.max(1)..=200).collect();
            assert_eq!(numbers(store.journal(&id, seq)).await, expected, "from {seq}");
        }
    }

    #[tokio::test]
    async fn a_follower_gets_what_the_journal_holds_however_far_behind_it_is() {
        let (dir, store, id) = store_with(["early".into()].into_iter()).await;
        let elsewhere = Store::open(dir.path().into(), &HostEnv::default()).await.unwrap();
        store.redactor().learn("dummy-secret");
        let followers = [(1, store.follow(&id, 1)), (6, store.follow(&id, 6))];
        let texts =
            ["a".into(), "x".repeat(9 << 20), r#"dummy-secret,"time":""#.into(), "b".into()];
        for (writer, text) in
            [&store, &store, &store, &elsewhere, &store].iter().zip(texts.iter().cycle())
        {
            let line = || Line::new(EventKind::notice(text), store.redactor());
            writer.append(&id, vec![line(), line()]).await.unwrap();
        }
        for (seq, follower) in followers {
            let followed = events(follower).await;
            assert!(followed == events(store.journal(&id, seq)).await, "from {seq}");
            let masked = EventKind::notice(r#"[redacted],"time":""#);
            assert!(followed.iter().any(|event| event.kind == masked));
            assert_eq!(followed.last().unwrap().seq, 11);
        }
    }

    #[tokio::test]
    async fn a_torn_line_is_skipped_and_then_replaced() {
        let (_dir, store, id) = store_with(["a".into(), "b".into()].into_iter()).await;
        let mut file = OpenOptions::new().append(true).open(store.paths.journal(&id)).unwrap();
        file.write_all(br#"{"type":"assistant","text":"cut sho"#).unwrap();
        assert_eq!(numbers(store.journal(&id, 1)).await, [1, 2]);

        store.record(&id, EventKind::notice("after")).await.unwrap();
        let events = store.journal(&id, 3).read().await.unwrap();
        assert_eq!((events[0].seq, &events[0].kind), (3, &EventKind::notice("after")));
    }
}
