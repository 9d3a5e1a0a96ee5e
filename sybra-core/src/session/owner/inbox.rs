//! The owner's open requests: how they are opened, answered, withdrawn and timed out.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::Owner;
use crate::model::{
    Answer, AuditEntry, Caps, Decision, Error, ErrorKind, Escalation, EventKind, Grant, Inquiry,
    Request, RequestId, Result, Risk, Subject, Timestamp,
};
use crate::run::Pending;

/// The most requests that one session can have waiting. Further ones are denied.
const OPEN_LIMIT: usize = 100;

/// A request in the inbox.
pub(super) struct Open {
    request: Request,
    key: Option<String>,
    /// Whoever waits for the decision. For an escalation, nobody does.
    reply: Option<oneshot::Sender<Decision>>,
    deadline: Option<Instant>,
}

impl Open {
    /// An escalation, whether this owner raised it or an earlier one.
    pub fn inherited(request: Request) -> Self {
        Self { request, key: None, reply: None, deadline: None }
    }

    pub fn blocks_agent(&self) -> bool {
        self.reply.is_some()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    fn escalation(&self) -> Option<Escalation> {
        match self.request.subject {
            Subject::Escalation { escalation_reason } => Some(escalation_reason),
            _ => None,
        }
    }
}

impl Owner {
    pub(super) async fn ask(&mut self, Pending { request, key, reply }: Pending) -> Result<()> {
        if self.open.len() >= OPEN_LIMIT {
            let reason = format!("{OPEN_LIMIT} requests are already waiting");
            self.emit(EventKind::Denied { summary: request.summary, reason: reason.clone() });
            reply.send(Decision::deny(reason)).ok();
            return Ok(());
        }
        let timeout = self.engine.settings.approval_timeout;
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.open_request("request.opened", Open { request, key, reply: Some(reply), deadline })
            .await
    }

    pub(super) async fn answer(&mut self, id: &RequestId, answer: Answer) -> Result<()> {
        let Answer { decision, grant, by } = answer;
        let by = by.unwrap_or_else(|| self.engine.env.user().to_owned());
        let Some(open) = self.open.iter().find(|open| open.request.id == *id) else {
            return Err(Error::new(ErrorKind::NotFound, format!("request {id} is no longer open"))
                .with_hint("run `sybra inbox` to see those that are"));
        };
        let decision = fitted(&open.request, decision)?;
        if open.escalation().is_some() {
            return match decision {
                Decision::Allow => self.resume(Caps::default(), &by).await,
                _ => self.kill(&by).await,
            };
        }
        let key = open.key.clone().filter(|_| grant != Grant::Once);
        if let Some(key) = &key {
            let summary = open.request.summary.clone();
            self.remember(key, &summary, &decision, grant).await?;
        }
        if decision != Decision::Allow {
            self.watchdog.reset();
        }
        let is_answered =
            |open: &Open| open.request.id == *id || (key.is_some() && open.key == key);
        self.close_requests(is_answered, decision, &by).await
    }

    async fn remember(
        &mut self,
        key: &str,
        summary: &str,
        decision: &Decision,
        grant: Grant,
    ) -> Result<()> {
        if (grant, decision) == (Grant::Repository, &Decision::Allow) {
            let workspace = self.record.workspace.as_ref().ok_or_else(|| {
                Error::invalid("this session has no repository to save the approval for")
                    .with_hint("approve it for the run instead")
            })?;
            self.engine.store.save_grant(&workspace.repo, key, summary).await?;
        }
        self.run.remembered.insert(key.to_owned(), decision.clone());
        if let Some(live) = &self.live {
            live.context.gatekeeper().remember(key.to_owned(), decision.clone());
        }
        Ok(())
    }

    /// Closes a request with the answer given in the agent's own interface, if it is still open.
    pub(super) async fn answer_inside(&mut self, id: &RequestId, decision: Decision) -> Result<()> {
        if decision != Decision::Allow {
            self.watchdog.reset();
        }
        self.close_requests(|open| open.request.id == *id, decision, "terminal").await
    }

    /// Closes a request whose asker has stopped waiting, if it is still open.
    pub(super) async fn withdraw(&mut self, id: &RequestId) -> Result<()> {
        let decision = Decision::deny("the agent no longer waits for it");
        self.close_requests(|open| open.request.id == *id, decision, "agent").await
    }

    pub(super) async fn withdraw_all(&mut self) -> Result<()> {
        self.close_requests(Open::blocks_agent, Decision::deny("the agent has ended"), "sybra")
            .await
    }

    pub(super) async fn deny_overdue(&mut self) -> Result<()> {
        let is_overdue = |open: &Open| open.time_left() == Some(Duration::ZERO);
        self.close_requests(is_overdue, Decision::deny("nobody answered in time"), "timeout").await
    }

    pub(super) fn escalate(&mut self, reason: Escalation, cause: String) {
        if self.life.escalation().is_none() {
            self.cause = cause;
        }
        self.life.escalate(reason);
    }

    pub(super) async fn close_escalation(&mut self, decision: Decision, by: &str) -> Result<()> {
        self.close_requests(|open| open.escalation().is_some(), decision, by).await
    }

    /// Makes the inbox hold a request for the run's escalation, and for no other.
    pub(super) async fn mirror_escalation(&mut self) -> Result<()> {
        let reason = self.life.escalation();
        if self.open.iter().find_map(Open::escalation) == reason {
            return Ok(());
        }
        self.close_escalation(Decision::Allow, "sybra").await?;
        let Some(escalation_reason) = reason else { return Ok(()) };
        tracing::info!(reason = %escalation_reason, "escalating");
        let request = Request {
            id: RequestId::random(),
            session: self.id.clone(),
            subject: Subject::Escalation { escalation_reason },
            risk: Risk::Yellow,
            summary: format!("{escalation_reason}: {}", self.cause),
            reason: "the run cannot go on until a person continues or kills it".into(),
            created_at: Timestamp::now(),
        };
        self.open_request("run.escalated", Open::inherited(request)).await
    }

    async fn open_request(&mut self, kind: &str, open: Open) -> Result<()> {
        self.engine.store.open_request(&open.request).await?;
        self.audit(AuditEntry::of_request(kind, &open.request, "sybra")).await?;
        self.emit(EventKind::Request { request: Box::new(open.request.clone()) });
        self.open.push(open);
        Ok(())
    }

    /// The decision is on record before the agent hears it.
    async fn close_requests(
        &mut self,
        which: impl Fn(&Open) -> bool,
        decision: Decision,
        by: &str,
    ) -> Result<()> {
        while let Some(index) = self.open.iter().position(&which) {
            let Open { request, reply, .. } = self.open.remove(index);
            self.engine.store.close_request(&request.id).await?;
            self.audit(AuditEntry::decided(&request, &decision, by)).await?;
            self.emit(EventKind::Answered {
                request: request.id,
                decision: decision.clone(),
                by: by.into(),
            });
            reply.map(|reply| reply.send(decision.clone()));
        }
        Ok(())
    }
}

/// `decision` in the form that the request needs. Approving questions picks each first suggestion.
fn fitted(request: &Request, decision: Decision) -> Result<Decision> {
    let questions = match &request.subject {
        Subject::Question { inquiry: Inquiry::Questions(questions) } => &questions[..],
        _ => &[],
    };
    let answers = match decision {
        Decision::Reply { answers } if !questions.is_empty() => answers,
        Decision::Reply { .. } => {
            return Err(Error::invalid(format!("request {} is not a question", request.id))
                .with_hint("approve or reject it"));
        }
        Decision::Allow if !questions.is_empty() => {
            questions.iter().filter_map(|question| question.options.first().cloned()).collect()
        }
        decision => return Ok(decision),
    };
    if answers.len() == questions.len() {
        return Ok(Decision::Reply { answers });
    }
    Err(Error::invalid(format!("request {} needs {} answer(s)", request.id, questions.len()))
        .with_hint(format!(
            "run `sybra answer {} TEXT`, with one text for each question",
            request.id
        )))
}
