//! Takes every request of one jail through the policy, the approver and, if need be, a person.

use std::collections::{BTreeMap, HashMap};
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::{Link, Pending, Report};
use crate::backend::{Advice, Approver};
use crate::decide::approvals::{Case, Policy, Ruling};
use crate::decide::risk::Scope;
use crate::gateway::{Gate, Reach, Turn};
use crate::model::{
    AuditEntry, Decision, EventKind, Host, Request, RequestId, Risk, SessionId, Timestamp, ToolCall,
};
use crate::store::Store;

/// The most different hosts that one jail can ask for.
const HOST_LIMIT: usize = 1024;

/// The most bytes that one jail's requests add to the audit log, which all sessions share and which
/// is kept for ever.
const AUDIT_LIMIT: usize = 64 << 20;

/// Roughly what an entry of that log takes besides its summary.
const ENTRY_SIZE: usize = 256;

/// The most bytes of entries that wait to be written. Past it, the request waits.
const AUDIT_BACKLOG: usize = 16 << 10;

/// What a [`Gatekeeper`] decides by.
pub(crate) struct Grounds {
    pub store: Store,
    pub session: SessionId,
    /// The repository whose saved approvals apply.
    pub repo: Option<PathBuf>,
    pub policy: Policy,
    pub approver: Option<Arc<dyn Approver>>,
    pub remembered: BTreeMap<String, Decision>,
    /// The way to the owner. A jail that has none, as for `exec`, reaches no person and no model.
    pub link: Option<Link>,
}

pub(crate) struct Gatekeeper {
    grounds: Grounds,
    remembered: Mutex<BTreeMap<String, Decision>>,
    /// One decision for each host, which outlives the clients that wait for it.
    hosts: Mutex<HashMap<Host, Shared<BoxFuture<'static, Decision>>>>,
    /// The bytes that the jail's requests have added to the audit log.
    audited: AtomicUsize,
    this: Weak<Self>,
}

impl Gatekeeper {
    pub fn new(mut grounds: Grounds) -> Arc<Self> {
        let remembered = Mutex::new(std::mem::take(&mut grounds.remembered));
        Arc::new_cyclic(|this| Self {
            grounds,
            remembered,
            hosts: Mutex::default(),
            audited: AtomicUsize::new(0),
            this: this.clone(),
        })
    }

    pub fn scope(&self) -> &Scope {
        &self.grounds.policy.scope
    }

    /// Makes an answer hold for later requests with this key.
    pub fn remember(&self, key: String, decision: Decision) {
        self.remembered.lock().unwrap_or_else(PoisonError::into_inner).insert(key, decision);
    }

    /// Withdraws the requests for hosts that are still open.
    pub fn close(&self) {
        self.hosts.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    /// Decides a case. Dropping the future withdraws it.
    pub async fn decide(&self, case: Case) -> Decision {
        self.decide_with_dialog(case, futures::future::pending().boxed()).await
    }

    /// The same, where a person can also answer through `dialog`.
    pub async fn decide_with_dialog(
        &self,
        case: Case,
        dialog: BoxFuture<'_, Decision>,
    ) -> Decision {
        let request = Request {
            id: RequestId::random(),
            session: self.grounds.session.clone(),
            subject: case.subject.clone(),
            risk: case.risk,
            summary: case.summary(),
            reason: case.reason.clone(),
            created_at: Timestamp::now(),
        };
        if let Err(reason) = self.make_room(&request.summary).await {
            return Decision::deny(reason);
        }
        let key = case.key(self.scope());
        let decision = match self.rule(&case, &request, key.as_deref()).await {
            Ruling::AskPerson => self.ask_person(request, key, dialog).await,
            Ruling::Decided(decision, by) => {
                drop(self.grounds.store.audit(AuditEntry::decided(&request, &decision, by)));
                if let Decision::Deny { reason } = &decision {
                    self.emit(EventKind::Denied {
                        summary: request.summary,
                        reason: reason.clone(),
                    })
                    .await;
                }
                decision
            }
        };
        if let (Decision::Deny { .. }, Some(link)) = (&decision, &self.grounds.link)
            && self.grounds.policy.requires(&case)
        {
            link.send(Report::RequiredDenied(case.summary()));
        }
        decision
    }

    /// Looks in the database only for a case that would not run otherwise.
    async fn rule(&self, case: &Case, request: &Request, key: Option<&str>) -> Ruling {
        let Grounds { policy, store, repo, .. } = &self.grounds;
        let advice =
            if case.refusal.is_some() { Advice::Abstain } else { self.advice(request).await };
        let remembered = key.and_then(|key| {
            self.remembered.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
        });
        let ruling = policy.rule(case, &advice, remembered.as_ref());
        if let (Some(repo), Some(key), None) = (repo, key, remembered)
            && !matches!(ruling, Ruling::Decided(Decision::Allow, _))
            && store.has_grant(repo, key).await == Ok(true)
        {
            return policy.rule(case, &advice, Some(&Decision::Allow));
        }
        ruling
    }

    async fn advice(&self, request: &Request) -> Advice {
        let Some(approver) = &self.grounds.approver else { return Advice::Abstain };
        match AssertUnwindSafe(async { approver.advise(request).await }).catch_unwind().await {
            Ok(Ok(advice)) => advice,
            Ok(Err(error)) => Advice::Deny(format!("the approver failed: {error}")),
            Err(_) => Advice::Deny("the approver failed".into()),
        }
    }

    async fn ask_person(
        &self,
        request: Request,
        key: Option<String>,
        dialog: BoxFuture<'_, Decision>,
    ) -> Decision {
        struct Withdraw<'a>(&'a Link, RequestId);
        impl Drop for Withdraw<'_> {
            fn drop(&mut self) {
                self.0.send(Report::Withdraw(self.1.clone()));
            }
        }

        let Some(link) = &self.grounds.link else { return unanswered() };
        let id = request.id.clone();
        let _if_still_open = Withdraw(link, id.clone());
        let (reply, mut decision) = oneshot::channel();
        link.send(Report::Ask(Box::new(Pending { request, key, reply })));
        let decision = tokio::select! {
            biased;
            decision = &mut decision => decision,
            answer = dialog => {
                link.send(Report::AnsweredInside(id, answer));
                decision.await
            }
        };
        decision.unwrap_or_else(|_| unanswered())
    }

    /// Counts a request against the audit log's limit. Only the first that is past it is recorded.
    async fn make_room(&self, summary: &str) -> Result<(), String> {
        let size = summary.len() + ENTRY_SIZE;
        let before = self.audited.fetch_add(size, Ordering::Relaxed);
        if before + size > AUDIT_LIMIT {
            let reason =
                format!("this sandbox has made over {} MiB of requests", AUDIT_LIMIT >> 20);
            if before <= AUDIT_LIMIT {
                self.record_refusal("every further request".into(), reason.clone()).await;
            }
            return Err(reason);
        }
        if before / AUDIT_BACKLOG != (before + size) / AUDIT_BACKLOG {
            self.grounds.store.caught_up().await;
        }
        Ok(())
    }

    async fn record_refusal(&self, summary: String, reason: String) {
        let entry =
            AuditEntry::new("request.rejected", "policy", &summary).about(&self.grounds.session);
        drop(self.grounds.store.audit(entry.with_data(serde_json::json!({ "reason": reason }))));
        self.emit(EventKind::Denied { summary, reason }).await;
    }

    async fn emit(&self, event: EventKind) {
        match &self.grounds.link {
            Some(link) => link.emit(event).await,
            None => drop(self.grounds.store.record(&self.grounds.session, event).await),
        }
    }

    fn host_decision(&self, host: &Host) -> Option<Shared<BoxFuture<'static, Decision>>> {
        let mut hosts = self.hosts.lock().unwrap_or_else(PoisonError::into_inner);
        if !hosts.contains_key(host) && hosts.len() < HOST_LIMIT {
            let (this, case) = (self.this.upgrade()?, Case::host(host.clone()));
            let deciding =
                AbortOnDropHandle::new(tokio::spawn(async move { this.decide(case).await }));
            let decision = deciding.map(|decision| decision.unwrap_or_else(|_| unanswered()));
            hosts.insert(host.clone(), decision.boxed().shared());
        }
        hosts.get(host).cloned()
    }
}

#[async_trait]
impl Gate for Gatekeeper {
    async fn admit(&self) -> Result<Box<dyn Turn>, String> {
        let (admitted, ticket) = oneshot::channel();
        self.grounds
            .link
            .as_ref()
            .ok_or("only an agent can use the model")?
            .send(Report::Admit(admitted));
        Ok(Box::new(ticket.await.map_err(|_| "the run has ended")?))
    }

    async fn host(&self, host: &Host) -> Reach {
        let Some(decision) = self.host_decision(host) else {
            return Reach::Denied(format!("over {HOST_LIMIT} different hosts were asked for"));
        };
        match decision.await {
            Decision::Allow if self.grounds.policy.names_host(host) => Reach::Named,
            Decision::Allow => Reach::Public,
            Decision::Deny { reason } => Reach::Denied(reason),
            Decision::Reply { .. } => Reach::Denied("the host was not approved".into()),
        }
    }

    async fn tool(&self, call: ToolCall, risk: Risk) -> Decision {
        self.decide(Case::host_tool(call, risk)).await
    }

    async fn refused(&self, summary: String, reason: String) {
        if self.make_room(&summary).await.is_ok() {
            self.record_refusal(summary, reason).await;
        }
    }
}

fn unanswered() -> Decision {
    Decision::deny("the request was not answered")
}
