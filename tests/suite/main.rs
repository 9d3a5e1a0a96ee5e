//! The whole pipeline through the public API, with real git, sandboxes and agents.
