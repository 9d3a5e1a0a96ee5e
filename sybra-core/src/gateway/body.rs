//! Reads request bodies, within limits on each one and on all that one jail has waiting.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::reply::{self, Reply};

/// The largest model request. Those with images and documents run to tens of megabytes.
pub(super) const MODEL_LIMIT: usize = 128 << 20;

/// The largest hook or host tool message.
pub(super) const MESSAGE_LIMIT: usize = 32 << 20;

/// The most memory that one jail's requests take up together.
const TOTAL_LIMIT: usize = 512 << 20;

/// Roughly what one value takes up once it is parsed.
const JSON_VALUE_SIZE: usize = 256;

/// The memory that one jail's requests may take up.
pub(super) struct Room(Arc<Semaphore>);

/// Something read from a request, which counts against the [`Room`] until this is dropped.
pub(super) struct Held<T> {
    pub content: T,
    share: OwnedSemaphorePermit,
}

/// Why a body was not read.
#[derive(Debug, thiserror::Error)]
pub(super) enum BodyError {
    #[error("the request is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("this sandbox's waiting requests take up more than {} MiB", TOTAL_LIMIT >> 20)]
    NoRoom,
    #[error("the request was cut short")]
    Cut,
    #[error("the request is not JSON: {0}")]
    NotJson(#[from] serde_json::Error),
}

impl Room {
    pub(super) fn new() -> Self {
        Self(Arc::new(Semaphore::new(TOTAL_LIMIT)))
    }

    /// Reads a body of at most `limit` bytes.
    pub(super) async fn read(&self, mut body: Incoming, limit: usize) -> Result<Bytes, BodyError> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        if announced > limit {
            return Err(BodyError::TooLarge(limit));
        }
        let share = self.take(announced)?;
        let mut held = Held { content: Vec::with_capacity(announced), share };
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| BodyError::Cut)?.into_data() else { continue };
            let length = held.content.len() + data.len();
            if length > limit {
                return Err(BodyError::TooLarge(limit));
            }
            held.share.merge(self.take(length.saturating_sub(held.share.num_permits()))?);
            held.content.extend_from_slice(&data);
        }
        Ok(Bytes::from_owner(held))
    }

    /// Reads a hook or host tool message.
    pub(super) async fn read_json(&self, body: Incoming) -> Result<Held<Value>, BodyError> {
        let bytes = self.read(body, MESSAGE_LIMIT).await?;
        let values = memchr::memchr3_iter(b',', b'[', b'{', &bytes).count();
        let share = self.take(bytes.len() + values.saturating_mul(JSON_VALUE_SIZE))?;
        Ok(Held { content: serde_json::from_slice(&bytes)?, share })
    }

    fn take(&self, bytes: usize) -> Result<OwnedSemaphorePermit, BodyError> {
        let bytes = u32::try_from(bytes).map_err(|_| BodyError::NoRoom)?;
        self.0.clone().try_acquire_many_owned(bytes).map_err(|_| BodyError::NoRoom)
    }
}

impl AsRef<[u8]> for Held<Vec<u8>> {
    fn as_ref(&self) -> &[u8] {
        &self.content
    }
}

impl From<BodyError> for Reply {
    fn from(error: BodyError) -> Self {
        let status = match error {
            BodyError::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
            BodyError::Cut | BodyError::NotJson(_) => StatusCode::BAD_REQUEST,
        };
        reply::text(status, error)
    }
}
