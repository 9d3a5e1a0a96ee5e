//! What the gateway asks before it lets anything out. It decides nothing itself.

use async_trait::async_trait;

pub(crate) use crate::model::Charge;
use crate::model::{Decision, Host, Risk, ToolCall};

/// Whoever answers for a jail. Each question can wait for hours, and the gateway drops its future
/// when the client leaves.
#[async_trait]
pub(crate) trait Gate: Send + Sync + 'static {
    /// Reserves a turn, waiting for as long as a cap is reached. The error is a reason to refuse.
    async fn admit(&self) -> Result<Box<dyn Turn>, String>;

    /// Whether `host` may be reached. Repeats of one question are the gate's to merge.
    async fn host(&self, host: &Host) -> Reach;

    /// Whether a host tool may be called.
    async fn tool(&self, call: ToolCall, risk: Risk) -> Decision;

    /// Reports something that the gateway refused by its own rules.
    async fn refused(&self, summary: String, reason: String);
}

/// One admitted model request. Dropping it ends the turn, and refunds it if nothing was booked.
#[async_trait]
pub(crate) trait Turn: Send + 'static {
    /// Replaces what this response has cost so far, and returns once that counts against the caps.
    /// It takes effect even if the future is dropped after its first poll.
    async fn book(&mut self, total: Charge);

    /// Notes that bytes are still arriving, so the run has not stalled. It is cheap.
    fn progress(&self);
}

/// How far a host may be reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Not at all, for this reason. The gate has already reported it.
    Denied(String),
    /// At public addresses only: it was approved on request, or matches a wildcard.
    Public,
    /// At private addresses too, because the user wrote its name.
    Named,
}
