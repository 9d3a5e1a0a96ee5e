//! The suite that holds any [`Provider`] to the capabilities that it declares.
//!
//! It runs the real agent in this platform's sandbox, in a [`Lab`], and needs no account.
//!
//! ```no_run
//! use sybra::providers::Claude as MyProvider;
//! use sybra::testing::conformance::Suite;
//!
//! # async fn my_test() {
//! let report = Suite::new(MyProvider::new()).run().await;
//! println!("{report}");
//! assert!(report.passed());
//! # }
//! ```
//!
//! Every case has the agent run shell commands. A metered agent is told to by the
//! [scripted model](super::ScriptedModel), so its route must lead to `ANTHROPIC_BASE_URL` or
//! `OPENAI_BASE_URL`. Any other needs a [prompt](Suite::prompt). A case that needs a capability
//! which the provider does not declare is skipped.

mod cases;
mod scene;

use std::fmt;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
pub use sybra_sandbox::conformance::{CaseOutcome, Report};

use self::scene::{Orders, Scene};
use super::{Lab, Turn};
use crate::Result;
use crate::backend::{Provider, ProviderCapabilities};

/// How long one case may take before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(180);

/// A provider, and how to make its agent run a command.
#[must_use]
pub struct Suite<P> {
    provider: P,
    orders: Orders,
}

impl<P: Provider> Suite<P> {
    /// The suite for `provider`.
    pub fn new(provider: P) -> Self {
        Self {
            provider,
            orders: Orders { shell: Box::new(|line| Turn::shell(line)), prompt: None },
        }
    }

    /// Sets the model's call that runs a shell command. The default is [`Turn::shell`].
    pub fn shell(mut self, call: impl Fn(&str) -> Turn + Send + Sync + 'static) -> Self {
        self.orders.shell = Box::new(call);
        self
    }

    /// For an agent that is not metered, sets the message that has it run these commands, each as a
    /// call of its own.
    pub fn prompt(mut self, message: impl Fn(&[&str]) -> String + Send + Sync + 'static) -> Self {
        self.orders.prompt = Some(Box::new(message));
        self
    }

    /// Runs every case, each in a session of its own.
    pub async fn run(self) -> Report {
        let scene = match Scene::new(Lab::new().await, self.provider, self.orders).await {
            Ok(scene) => scene,
            Err(error) => return Report::from_iter([("the_suite_sets_up", failed(&error))]),
        };
        let mut outcomes = Vec::new();
        for case in CASES {
            outcomes.push((case.name, case.judge(&scene).await));
        }
        Report::from_iter(outcomes)
    }
}

impl<P: Provider> fmt::Debug for Suite<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite").field("provider", &self.provider.name()).finish_non_exhaustive()
    }
}

struct Case {
    name: &'static str,
    /// The capability that it needs, and whether that is declared.
    needs: (&'static str, fn(ProviderCapabilities) -> bool),
    run: fn(&Scene) -> LocalBoxFuture<'_, Result<()>>,
}

impl Case {
    async fn judge(&self, scene: &Scene) -> CaseOutcome {
        let (capability, is_declared) = self.needs;
        if !is_declared(scene.can) {
            return CaseOutcome::Skipped(format!("`{capability}` is not declared"));
        } else if !scene.can.metered && scene.orders.prompt.is_none() {
            return CaseOutcome::Skipped("`metered` is not declared, and no prompt is set".into());
        }
        let outcome = tokio::time::timeout(PATIENCE, (self.run)(scene)).await;
        match (outcome, scene.clear().await) {
            (Ok(Ok(())), Ok(())) => CaseOutcome::Passed,
            (Ok(Err(error)), _) | (Ok(_), Err(error)) => failed(&error),
            (Err(_), _) => CaseOutcome::Failed("it did not finish".into()),
        }
    }
}

fn failed(error: &crate::Error) -> CaseOutcome {
    CaseOutcome::Failed(format!("{error:#}"))
}

macro_rules! cases {
    ($($name:ident $(if $capability:ident)?,)+) => {
        &[$(Case {
            name: stringify!($name),
            needs: (stringify!($($capability)?), |_can| true $(&& _can.$capability)?),
            run: |scene| cases::$name(scene).boxed_local(),
        }),+]
    };
}

const CASES: &[Case] = cases![
    a_run_is_told_in_events,
    a_call_runs_only_if_it_is_approved if asks_before_tools,
    a_message_sent_during_a_turn_is_answered,
    an_interrupt_ends_the_command_and_the_run_goes_on,
    a_stopped_run_resumes_and_loses_no_message if resumes,
    the_model_gets_the_message_exactly_and_the_agent_no_key if metered,
    a_cap_holds_the_next_request if metered,
    a_host_tool_is_asked_about_once if metered,
    a_request_that_the_model_refuses_fails_the_run if metered,
];
