//! News of all sessions, whichever process owns them. While nothing changes there is none.

use std::collections::HashMap;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream, ReadyChunks};
use futures::{StreamExt, TryStreamExt};
use sybra::{Event, EventKind, Events, Request, Result, SessionId, SessionInfo, Sybra, Timestamp};
use tokio::time::{Instant, sleep, timeout_at};

use crate::ui::message::{Growth, Message, News};

/// How long events are gathered into one piece of news.
const GATHER: Duration = Duration::from_millis(40);

/// Some changes, such as a new session with no agent, write no event, and are found by looking.
const LOOK_AGAIN: Duration = Duration::from_secs(2);

/// A record is dated before it is committed, so each look goes back this much further.
const OVERLAP: Duration = Duration::from_secs(10);

/// The news. After an error it starts again with every session.
pub(super) fn news(sybra: &Sybra) -> LocalBoxStream<'_, Message> {
    let attempt = move |number| {
        let feed = stream::once(async move {
            sleep(LOOK_AGAIN * number).await;
            Feed::start(sybra).await
        });
        feed.map_ok(|(first, feed)| {
            stream::iter([Ok(first)]).chain(stream::try_unfold(feed, Feed::next))
        })
        .try_flatten()
    };
    let news = stream::iter(0..).flat_map(attempt);
    news.map(|news| news.map_or_else(Message::Failed, Message::News)).boxed_local()
}

struct Feed<'a> {
    sybra: &'a Sybra,
    events: ReadyChunks<Events>,
    looked: Timestamp,
    /// What the last look found, by which the next tells what is new.
    sessions: Vec<SessionInfo>,
    requests: Vec<Request>,
}

impl<'a> Feed<'a> {
    async fn start(sybra: &'a Sybra) -> Result<(News, Self)> {
        let (events, looked) = (sybra.events().await?.ready_chunks(1024), Timestamp::now());
        let (sessions, requests) = (sybra.list().await?, sybra.inbox().await?);
        let first = News { sessions, requests: requests.clone(), journals: HashMap::new() };
        Ok((first, Self { sybra, events, looked, sessions: Vec::new(), requests }))
    }

    async fn next(mut self) -> Result<Option<(News, Self)>> {
        loop {
            let journals = self.gather().await?;
            let since = std::mem::replace(&mut self.looked, Timestamp::now());
            let found = self.sybra.list_since(since - OVERLAP).await?;
            let known: HashMap<_, _> = self.sessions.iter().map(|it| (&it.id, it)).collect();
            let is_new = |session: &&SessionInfo| known.get(&session.id) != Some(session);
            let sessions: Vec<_> = found.iter().filter(is_new).cloned().collect();
            self.sessions = found;
            let is_quiet = sessions.is_empty() && journals.is_empty();
            if is_quiet && !self.sessions.iter().any(|it| it.status.needs_person()) {
                continue;
            }
            let requests = self.sybra.inbox().await?;
            if !is_quiet || requests != self.requests {
                self.requests.clone_from(&requests);
                return Ok(Some((News { sessions, requests, journals }, self)));
            }
        }
    }

    /// Waits for an event, and for those that follow it closely.
    async fn gather(&mut self) -> Result<HashMap<SessionId, Growth>> {
        let (mut journals, mut deadline) = (HashMap::new(), Instant::now() + LOOK_AGAIN);
        while Instant::now() < deadline
            && let Ok(Some(events)) = timeout_at(deadline, self.events.next()).await
        {
            deadline = deadline.min(Instant::now() + GATHER);
            for event in events {
                let Event { session, seq, kind, .. } = event?;
                let growth: &mut Growth = journals.entry(session).or_default();
                growth.last_seq = seq;
                growth.has_worked |= matches!(kind, EventKind::ToolResult { .. });
            }
        }
        Ok(journals)
    }
}
