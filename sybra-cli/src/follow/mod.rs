//! Following a run from the foreground. It only reads events and gives answers, so it can end at
//! any moment and the run goes on.

mod ask;

use futures::StreamExt;
use sybra::{
    Caps, Error, ErrorKind, Event, EventKind, Events, Mode, Request, Session, SessionInfo, Status,
    Subject, Usage,
};

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::Line;
use crate::terminal::{Modes, Signals};
use crate::views::request::how_to_answer;
use crate::views::session::{next_steps, spend, standing};
use crate::views::stream::{Detail, Transcript};

/// The most events that are drawn in one write.
const BATCH: usize = 512;

/// Draws the events of one session, and on a terminal asks its requests in place.
pub(crate) struct Follower<'a> {
    app: &'a App,
    session: &'a Session,
    transcript: Transcript,
    /// The number of the next event.
    seq: u64,
    /// Whether the events up to the next message were already shown as progress.
    has_seen_opening: bool,
    status: Status,
    usage: Usage,
    caps: Caps,
}

impl<'a> Follower<'a> {
    pub async fn new(
        app: &'a App,
        session: &'a Session,
        seq: u64,
        detail: Detail,
    ) -> Outcome<Self> {
        let info = session.info().await?;
        let (transcript, SessionInfo { status, usage, caps, .. }) =
            (Transcript::new(&info, detail), info);
        Ok(Self { app, session, transcript, seq, has_seen_opening: false, status, usage, caps })
    }

    /// Leaves out the setup script's output and the first message, which the user has just seen.
    pub fn after_opening(self) -> Self {
        Self { has_seen_opening: true, ..self }
    }

    /// Draws the events that are in the journal.
    pub async fn catch_up(&mut self) -> Outcome {
        let mut batches = self.session.history(self.seq).ready_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            self.draw(&batch.into_iter().collect::<Result<Vec<_>, _>>()?)?;
        }
        Ok(())
    }

    /// Follows until the session settles and, if that is an escalation, is left so.
    pub async fn until_settled(&mut self) -> Outcome {
        let _modes = self.app.out.can_ask().then(Modes::hidden);
        loop {
            self.follow(self.session.events_from(self.seq)).await?;
            let has_more = self.session.last_seq().await? >= self.seq;
            if !has_more {
                self.app.out.stop_spinner();
                return Ok(());
            }
        }
    }

    async fn follow(&mut self, events: Events) -> Outcome {
        let mut batches = events.ready_chunks(BATCH);
        loop {
            self.spin();
            let Some(batch) = batches.next().await else { return Ok(()) };
            let batch = batch.into_iter().collect::<Result<Vec<_>, _>>()?;
            for events in
                batch.split_inclusive(|event| matches!(event.kind, EventKind::Request { .. }))
            {
                self.draw(events)?;
                if let Some(Event { kind: EventKind::Request { request }, .. }) = events.last() {
                    self.attend(request).await?;
                }
            }
        }
    }

    fn draw(&mut self, events: &[Event]) -> Outcome {
        let out = &self.app.out;
        self.seq = events.last().map_or(self.seq, |event| event.seq + 1);
        if out.is_json() {
            return out.json_lines(events);
        }
        let (width, mut lines) = (out.width(), Vec::new());
        for Event { kind, .. } in events {
            match kind {
                EventKind::Status { status } => self.status = *status,
                EventKind::Usage { usage } => self.usage = *usage,
                EventKind::Output { .. } if self.has_seen_opening => continue,
                EventKind::User { .. } if std::mem::take(&mut self.has_seen_opening) => continue,
                _ => {}
            }
            lines.extend(self.transcript.lines(kind, width));
        }
        out.print(lines)
    }

    /// Has a request answered here if it is still open and a person is there.
    async fn attend(&mut self, request: &Request) -> Outcome {
        let Self { app, session, .. } = *self;
        if app.out.is_json() || !ask::is_open(session, request).await {
            return Ok(());
        }
        if !app.out.can_ask() || !ask::in_place(app, session, request).await? {
            app.out.print([how_to_answer(request)])?;
        }
        if let Subject::Escalation { .. } = request.subject {
            self.caps = session.info().await?.caps;
        }
        Ok(())
    }

    fn spin(&self) {
        let step = match self.status {
            Status::Queued => "Queued",
            Status::AwaitingInput => "Waiting for an answer",
            Status::Running if self.transcript.is_calling() => "Running a tool",
            Status::Running => "Thinking",
            _ => return self.app.out.stop_spinner(),
        };
        self.app.out.spin(format!("{step} · {}", spend(&self.usage, &self.caps)));
    }
}

/// Awaits `work`, unless the user leaves first. Then it says that the run goes on, and how to get back.
pub(crate) async fn unless_left<T>(
    app: &App,
    session: &Session,
    work: impl Future<Output = Outcome<T>>,
) -> Outcome<T> {
    let mut signals = Signals::listen()?;
    let exit = tokio::select! {
        outcome = work => return outcome,
        exit = signals.next() => exit,
    };
    app.out.stop_spinner();
    let (id, info) = (session.id(), session.info().await?);
    let rejoin = if info.mode == Some(Mode::Interactive) { "attach" } else { "logs -f" };
    if info.status.is_settled() {
        return sign_off(app, &info, Err(exit));
    }
    app.out.say_all([
        Line::default(),
        standing(&info),
        "The run goes on without this terminal.".into(),
    ]);
    app.out.next([(format!("{rejoin} {id}"), "rejoin it"), (format!("stop {id}"), "stop it")]);
    Err(exit)
}

/// Says where the session stands and, unless `outcome` is an error with its own hint, what comes next.
pub(crate) fn sign_off<T>(app: &App, info: &SessionInfo, outcome: Outcome<T>) -> Outcome<T> {
    app.out.say_all([Line::default(), standing(info)]);
    if !matches!(outcome, Err(Failure::Error(_))) {
        app.out.next(next_steps(info));
    }
    outcome
}

/// The exit of a command that has waited for a session.
pub(crate) fn exit_for(info: &SessionInfo) -> Outcome {
    match info.status {
        status if status.needs_person() => Err(Failure::NEEDS_PERSON),
        Status::Failed => Ok(info.clone().into_result().map(drop)?),
        status @ (Status::Interrupted | Status::Stopped) => {
            let error = Error::new(
                ErrorKind::WrongState,
                format!("the run was {status} before it finished"),
            );
            Err(error.with_hint(format!("run `sybra continue {}` to resume it", info.id)).into())
        }
        _ => Ok(()),
    }
}
