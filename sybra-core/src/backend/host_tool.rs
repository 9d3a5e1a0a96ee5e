//! Functions that an agent can have run outside its sandbox.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use crate::model::{Result, Risk, SessionId};

/// A function offered to agents over MCP, and run in the owner's process once it is approved.
///
/// Any process in the sandbox can ask for it, so check its input as you would a stranger's.
#[async_trait]
pub trait HostTool: Send + Sync + 'static {
    /// The name that the model and `--allow` know it by: letters, digits, `_` and `-`.
    fn name(&self) -> &str;

    /// What it does and when to use it, for the model.
    fn description(&self) -> &str;

    /// The JSON Schema of its arguments, which are an object.
    fn input_schema(&self) -> Value;

    /// Its risk class. A red tool runs unasked only where it is allowed by its exact name.
    fn risk(&self) -> Risk;

    /// Whether a run that does not name its tools is offered this one.
    fn is_offered_by_default(&self) -> bool {
        true
    }

    /// Runs it. The model reads the text or the error. The future is dropped if the caller leaves.
    async fn call(&self, call: HostToolCall) -> Result<String>;
}

#[async_trait]
impl<T: HostTool + ?Sized> HostTool for Arc<T> {
    fn name(&self) -> &str {
        T::name(self)
    }

    fn description(&self) -> &str {
        T::description(self)
    }

    fn input_schema(&self) -> Value {
        T::input_schema(self)
    }

    fn risk(&self) -> Risk {
        T::risk(self)
    }

    fn is_offered_by_default(&self) -> bool {
        T::is_offered_by_default(self)
    }

    async fn call(&self, call: HostToolCall) -> Result<String> {
        T::call(self, call).await
    }
}

/// One approved call of a [`HostTool`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HostToolCall {
    /// The session that it came from. The agent cannot forge this.
    pub session: SessionId,
    /// The arguments.
    pub input: Value,
}

impl HostToolCall {
    /// A call from `session`.
    pub fn new(session: SessionId, input: Value) -> Self {
        Self { session, input }
    }
}
