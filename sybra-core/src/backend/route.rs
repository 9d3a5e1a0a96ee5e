//! How the gateway reaches a model and counts what it is sent back.

use crate::model::{Host, Result, Secret, Tokens};

/// One model API, as the gateway needs to know it. Anything in the sandbox can send requests to it,
/// so an implementation trusts nothing in them.
pub trait ModelRoute: Send + Sync + 'static {
    /// The base URL that an accepted path is appended to.
    fn upstream(&self) -> &str;

    /// The headers that carry the real credential. They replace any that the agent sent.
    fn credential_headers(&self) -> Vec<(String, Secret)>;

    /// How the credential is billed.
    fn billing(&self) -> Billing;

    /// Reads a request, or refuses it. `path` has no query. Refuse every path that is not needed,
    /// and every request whose cost [`meter`](Self::meter) could not count.
    fn inspect(&self, method: &str, path: &str, body: &[u8]) -> Result<ModelCall>;

    /// A meter for one successful response with this content type.
    fn meter(&self, content_type: &str) -> Box<dyn Meter>;

    /// The status and JSON body of an error that the agent shows and does not retry.
    fn refusal(&self, reason: &str) -> (u16, String);
}

/// How a credential is billed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Billing {
    /// By the token. Runs have a cost cap by default.
    Tokens,
    /// By subscription. Cost is counted at list prices, and capped only on request.
    Subscription,
}

/// What [`ModelRoute::inspect`] found in a request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelCall {
    /// The model that is asked to respond. `None` for a request that is free and is not a turn,
    /// such as counting tokens.
    pub model: Option<String>,
    /// What the vendor would reach on the agent's behalf, as with a web search or a remote MCP
    /// server. Each needs a grant like any other host.
    pub reaches: Vec<Host>,
}

/// Counts the tokens of one response as it passes. It must not keep more than a bounded part of it.
pub trait Meter: Send + 'static {
    /// Takes the next bytes, split anywhere.
    fn feed(&mut self, bytes: &[u8]);

    /// Takes note that the body has ended, whole or not.
    fn finish(&mut self);

    /// The count so far. It is read after every call above, so it must be cheap.
    fn reading(&self) -> &Reading;
}

/// What a [`Meter`] has counted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// The model that responds, once the response names it.
    pub model: Option<String>,
    /// The tokens that the response has reported.
    pub tokens: Tokens,
    /// Charges besides tokens, such as for searches.
    pub fees: crate::model::Usd,
    /// The bytes of text, reasoning and arguments generated, from which a cut reply is estimated.
    pub generated_bytes: u64,
    /// Whether `tokens` is the final count.
    pub complete: bool,
}
