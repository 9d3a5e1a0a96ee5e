//! Tests that need no account: a scratch machine, a scripted model and a scripted agent.
//!
//! A [`Lab`] is a home folder, a repository and a model that exist for one test. In it the real
//! agents run against a [`Script`], and the provider `scripted` runs its prompt as a shell script.
//! [`conformance`] tests a provider of your own there.
//!
//! ```
//! use sybra::Ask;
//! use sybra::testing::Lab;
//!
//! # #[tokio::main] async fn main() -> sybra::Result<()> {
//! let lab = Lab::new().await;
//! let sybra = lab.open().await;
//! let session = sybra.session(lab.repo(), "echo hello").provider("scripted").ask(Ask::Never).start().await?;
//! assert_eq!(session.settled().await?.result.as_deref().map(str::trim), Some("hello"));
//! # Ok(()) }
//! ```

pub mod conformance;
mod lab;

pub use lab::Lab;
pub use sybra_providers::testing::*;
