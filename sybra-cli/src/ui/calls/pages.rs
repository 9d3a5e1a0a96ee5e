//! Reads a part of a transcript and lays it out, off the thread that draws.

use futures::{StreamExt, TryStreamExt};
use sybra::{Event, EventKind, Result, Session, SessionInfo};

use super::off_thread;
use crate::output::Line;
use crate::output::style::{BOLD, DIM, of_risk};
use crate::ui::message::{Page, PageKey, Part};
use crate::views::request::headline;
use crate::views::stream::Transcript;

/// The events in a page, and those before it that are read to know which call a result belongs to.
const EVENTS: u64 = 200;
const CONTEXT: u64 = 32;

/// The most rows that one event takes.
const EVENT_ROWS: usize = 1_000;

pub(super) async fn load(session: Session, info: SessionInfo, key: PageKey) -> Result<Page> {
    let last_seq = session.last_seq().await?;
    let (before, last) = match key.part {
        Part::End => (last_seq.saturating_sub(EVENTS), last_seq),
        Part::Before(seq) => (seq.saturating_sub(EVENTS + 1), seq - 1),
        Part::After(seq) => (seq, last_seq.min(seq + EVENTS)),
    };
    let skipped = before.saturating_sub(CONTEXT);
    let history = session.history(skipped + 1).take(last.saturating_sub(skipped) as usize);
    let events: Vec<_> = history.try_collect().await?;
    let lay_out = move || {
        let mut transcript = Transcript::new(&info, key.detail);
        let mut rows: Vec<_> = events
            .iter()
            .flat_map(|event| lines(&mut transcript, event, key.width).map(|it| (event.seq, it)))
            .filter(|(seq, _)| *seq > before)
            .collect();
        if before == 0 && rows.first().is_some_and(|(_, line)| line.width() == 0) {
            rows.drain(..1);
        }
        rows
    };
    Ok(Page { events: before + 1..=last, last_seq, rows: off_thread(lay_out).await })
}

fn lines(
    transcript: &mut Transcript,
    event: &Event,
    width: usize,
) -> impl Iterator<Item = Line> + use<> {
    let mut lines = match &event.kind {
        // An open request has a card of its own.
        EventKind::Request { request } => {
            vec![Line::new(of_risk(request.risk), "? ").with(BOLD, headline(request))]
        }
        kind => transcript.lines(kind, width),
    };
    if let more @ 1.. = lines.len().saturating_sub(EVENT_ROWS) {
        lines.truncate(EVENT_ROWS);
        let id = &event.session;
        lines.push(Line::new(DIM, format_args!("  … {more} more rows, in `sybra logs {id}`")));
    }
    lines.into_iter()
}
