//! The conformance suite, on every provider and on one that lies.

use std::sync::Arc;

use sybra::backend::{
    AgentLaunch, Command, Input, Install, Outcome, Provider, ProviderCapabilities, RunContext,
    async_trait,
};
use sybra::providers::{Claude, Codex};
use sybra::testing::ScriptedAgent;
use sybra::testing::conformance::{CaseOutcome, Report, Suite};
use sybra::{HostEnv, Result};

async fn assert_passes_every_case(provider: impl Provider) {
    let report = Suite::new(provider).run().await;
    assert!(report.cases().all(|(_, outcome)| *outcome == CaseOutcome::Passed), "{report}");
}

fn count(report: &Report, word: &str) -> usize {
    report.to_string().lines().filter(|line| line.starts_with(word)).count()
}

#[tokio::test]
async fn claude_conforms() {
    assert_passes_every_case(Claude::new()).await;
}

#[tokio::test]
async fn codex_conforms() {
    assert_passes_every_case(Codex::new()).await;
}

#[tokio::test]
async fn opencode_conforms() {
    assert_passes_every_case(super::acp::opencode()).await;
}

#[tokio::test]
async fn the_scripted_agent_conforms_as_far_as_it_declares() {
    let suite = Suite::new(ScriptedAgent::new()).prompt(|commands| commands.join("\n@next\n"));
    let report = suite.run().await;
    assert!(report.passed(), "{report}");
    assert_eq!((count(&report, "passed"), count(&report, "skipped")), (5, 4), "{report}");
}

#[tokio::test]
async fn a_run_in_which_no_case_applies_fails() {
    let report = Suite::new(ScriptedAgent::new()).run().await;
    assert!(!report.passed() && count(&report, "FAILED") == 0, "{report}");
}

/// Claims to ask and to resume. It runs its first message unasked, and takes any other input for an
/// interrupt.
struct Reckless;

#[async_trait]
impl Provider for Reckless {
    fn name(&self) -> &str {
        "reckless"
    }

    fn capabilities(&self) -> ProviderCapabilities {
        ScriptedAgent::new().capabilities()
    }

    fn locate(&self, env: &HostEnv) -> Result<Install> {
        ScriptedAgent::new().locate(env)
    }

    async fn run(&self, cx: Arc<dyn RunContext>) -> Result<()> {
        let Some(Input::Message(message)) = cx.next_input().await else { return Ok(()) };
        let process = cx.spawn(AgentLaunch::new(Command::shell(message.text))).await?;
        let outcome = tokio::select! {
            _ = process.wait() => Outcome::Finished(String::new()),
            _ = cx.next_input() => Outcome::Interrupted,
        };
        cx.settle(outcome).await;
        Ok(())
    }
}

#[tokio::test]
async fn a_provider_that_claims_too_much_fails() {
    let report = Suite::new(Reckless).prompt(|commands| commands.join("\n")).run().await;
    assert!(!report.passed());
    for line in [
        "FAILED   a_run_is_told_in_events: no `ToolUse`",
        "FAILED   a_call_runs_only_if_it_is_approved: the agent did not ask",
        "FAILED   a_message_sent_during_a_turn_is_answered",
        "FAILED   a_stopped_run_resumes_and_loses_no_message",
    ] {
        assert!(report.to_string().contains(line), "{line} in\n{report}");
    }
}
