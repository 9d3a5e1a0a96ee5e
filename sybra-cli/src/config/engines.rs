//! The settings of the sandboxes that run an image.

use sybra::sandboxes::Container;
use sybra::{Builder, HostEnv};

use super::Config;

impl Config {
    /// `builder`, with those sandboxes as they are set up here.
    pub fn with_engines(&self, builder: Builder, env: &HostEnv) -> Builder {
        let sandbox = &self.sandbox;
        let container = sandbox.image.iter().fold(Container::new(env), Container::image);
        let container = sandbox.engine.iter().fold(container, Container::engine);
        builder.sandbox(sandbox.relay.iter().fold(container, Container::relay))
    }
}
