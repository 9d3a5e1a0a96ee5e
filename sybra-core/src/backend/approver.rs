//! A policy that answers requests in a person's place.

use async_trait::async_trait;

use crate::model::{Request, Result};

/// Decides the requests of the sessions that this process owns.
///
/// It sees every tool call, host and question that the fixed refusals let through, green ones
/// included. An error or a panic denies. A plain function from `&Request` to [`Advice`] is an
/// approver.
#[async_trait]
pub trait Approver: Send + Sync + 'static {
    /// Advises on one request. The future is dropped if the request is withdrawn.
    async fn advise(&self, request: &Request) -> Result<Advice>;
}

/// What an [`Approver`] makes of a request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// Let it through.
    Allow,
    /// Refuse it. The model reads the reason.
    Deny(String),
    /// Put it to a person, whatever the run's posture. A run that never asks denies it.
    Ask,
    /// Leave it to the run's posture and grants.
    Abstain,
}

#[async_trait]
impl<F: Fn(&Request) -> Advice + Send + Sync + 'static> Approver for F {
    async fn advise(&self, request: &Request) -> Result<Advice> {
        Ok(self(request))
    }
}
