//! The model APIs, as the gateway needs to know them.

mod inspect;
pub(crate) mod messages;
mod meter;
pub(crate) mod prices;
pub(crate) mod responses;
#[cfg(test)]
mod tests;

use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::json;
use sybra_core::backend::{Billing, Meter, ModelCall, ModelRoute, Reading};
use sybra_core::{Error, HostEnv, Result, Secret};

use crate::stream::Line;

/// One vendor's API. A value is the count of one response.
pub(crate) trait Api: Default + Send + Sync + 'static {
    /// The variable that names another base URL.
    const BASE_VARIABLE: &str;
    const DEFAULT_BASE: &str;
    /// A status that its agent neither retries nor takes for an outage.
    const REFUSAL: u16;

    /// Reads a `POST` request, or refuses it.
    fn inspect(path: &str, body: &[u8]) -> Result<ModelCall>;

    /// Counts one event of a stream, or a whole response.
    fn count(&mut self, json: Line<'_>, reading: &mut Reading);
}

/// A credential, and how it is presented.
pub(crate) struct Key {
    header: &'static str,
    value: Secret,
    billing: Billing,
}

impl Key {
    pub fn header(header: &'static str, value: Secret) -> Self {
        Self { header, value, billing: Billing::Tokens }
    }

    pub fn bearer(token: &Secret, billing: Billing) -> Self {
        let value = Secret::new(format!("Bearer {}", token.expose()));
        Self { header: "authorization", value, billing }
    }
}

/// The route to `A`, at the base URL that `env` names.
pub(crate) fn route<A: Api>(env: &HostEnv, key: Key) -> Result<Arc<dyn ModelRoute>> {
    let base = env.get(A::BASE_VARIABLE).map_or(A::DEFAULT_BASE, str::trim);
    if inspect::host_of(base).is_none() {
        return Err(Error::invalid(format!("{} is not an http or https URL", A::BASE_VARIABLE))
            .with_hint(format!("write it like {}, or unset it", A::DEFAULT_BASE)));
    }
    Ok(Arc::new(Route::<A> { base: base.trim_end_matches('/').into(), key, api: PhantomData }))
}

struct Route<A> {
    base: String,
    key: Key,
    api: PhantomData<A>,
}

impl<A: Api> ModelRoute for Route<A> {
    fn upstream(&self) -> &str {
        &self.base
    }

    fn credential_headers(&self) -> Vec<(String, Secret)> {
        vec![(self.key.header.into(), self.key.value.clone())]
    }

    fn billing(&self) -> Billing {
        self.key.billing
    }

    fn inspect(&self, method: &str, path: &str, body: &[u8]) -> Result<ModelCall> {
        if method != "POST" {
            return Err(inspect::refused("this method"));
        }
        A::inspect(path, body)
    }

    fn meter(&self, content_type: &str) -> Box<dyn Meter> {
        Box::new(meter::BodyMeter::<A>::new(content_type))
    }

    fn refusal(&self, reason: &str) -> (u16, String) {
        let error = json!({ "type": "invalid_request_error", "message": reason });
        (A::REFUSAL, json!({ "type": "error", "error": error }).to_string())
    }
}
