//! Where keys come from.

use async_trait::async_trait;

use crate::model::{HostEnv, Result, Secret};

/// A source of keys and tokens. They stay on the host, and are redacted from all that is stored.
#[async_trait]
pub trait Credentials: Send + Sync {
    /// The secret that the environment variable `name` would hold, or `None` if this source
    /// has none. It is asked again for every process of an agent, so a key can rotate.
    async fn get(&self, name: &str) -> Result<Option<Secret>>;
}

#[async_trait]
impl Credentials for HostEnv {
    async fn get(&self, name: &str) -> Result<Option<Secret>> {
        Ok(HostEnv::get(self, name).map(str::trim).filter(|key| !key.is_empty()).map(Secret::new))
    }
}
