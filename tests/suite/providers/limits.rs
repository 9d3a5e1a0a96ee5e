//! Cost, caps and outages.

use sybra::{Caps, ErrorKind, Escalation, Outage, Timestamp, Tokens, Usd};

use super::*;

for_each_agent!(
    a_turn_cap_counts_parallel_subagents,
    an_outage_is_told_by_its_status,
    a_rate_limit_says_when_it_lifts,
    a_passing_fault_is_retried_and_a_bad_request_is_not,
    the_other_agent_takes_over,
);

async fn escalates(session: &Session, reason: Escalation) -> sybra::SessionInfo {
    let info = settles_as(session, Status::Escalated).await;
    assert_eq!(info.escalation_reason, Some(reason));
    info
}

#[tokio::test]
async fn the_cost_agrees_with_claudes_own() {
    let mut tokens = Tokens::default();
    (tokens.input, tokens.cache_read, tokens.output) = (1_234, 70_000, 4_321);
    (tokens.cache_write, tokens.cache_write_long) = (20_000, 30_000);
    let script = Script::new([Agent::Claude.delegate("CHORE").usage(tokens), Turn::text("Done.")])
        .on("CHORE", [Turn::text("Did it.").tokens(5_000, 700)]);
    let bench = Bench::scripted(Agent::Claude, script).await;
    for model in ["opus", "sonnet", "haiku", "fable"] {
        let session = bench.chat("work").model(model).start().await.unwrap();
        let usage = settles_as(&session, Status::Idle).await.usage;
        rested(&session).await;
        let saved =
            inside(&session, "grep -h totalCostUSD ~/.claude/projects/*/*.jsonl | tail -1").await;
        let saved: serde_json::Value = serde_json::from_str(&saved).unwrap();
        let own: Usd = serde_json::from_value(saved["totalCostUSD"].clone()).unwrap();
        let gap = own.as_nanos().abs_diff(usage.cost.as_nanos());
        assert!(gap * 1000 < own.as_nanos(), "{model}: {own} against {}", usage.cost);
        assert_eq!((usage.turns, usage.cost_estimated), (3, false));
    }
}

#[tokio::test]
async fn codexs_cached_tokens_are_charged_at_their_own_rate() {
    let mut tokens = Tokens::default();
    (tokens.input, tokens.cache_read, tokens.output) = (10_000, 100_000, 2_000);
    let bench = Bench::new(Agent::Codex, [Turn::text("Done.").usage(tokens)]).await;
    let session = bench.chat("work").model("gpt-6.3-astra").start().await.unwrap();
    let usage = settles_as(&session, Status::Idle).await.usage;
    assert_eq!((usage.cost, usage.input_tokens), (Usd::cents(8 + 4 + 8), 110_000));
}

async fn a_turn_cap_counts_parallel_subagents(agent: Agent) {
    let helpers =
        Turn::parallel(["CHORE_A", "CHORE_B", "CHORE_C"].map(|task| agent.delegate(task)));
    let script = Script::new([helpers]).on("CHORE", [Turn::shell("echo >>chores")]);
    let bench = Bench::scripted(agent, script).await;
    let session = bench.chat("work").max_turns(3).start().await.unwrap();
    escalates(&session, Escalation::TurnsExhausted).await;
    until("the admitted requests", async || bench.request_count() >= 3).await;
    assert_eq!(bench.request_count(), 3);

    session.resume_with(Caps::default().max_turns(30)).await.unwrap();
    let turns = settles_as(&session, Status::Idle).await.usage.turns;
    assert_eq!(turns as usize, bench.request_count());
    assert_eq!(inside(&session, "wc -l <chores").await.trim(), "3");
    assert_nothing_unknown(&session).await;
}

async fn an_outage_is_told_by_its_status(agent: Agent) {
    let outages = [
        (401, Outage::LoggedOut),
        (429, Outage::RateLimited { resets_at: None }),
        (500, Outage::Down),
    ];
    let cases = outages.map(async |(status, outage)| {
        let bench = Bench::new(agent, [Turn::error(status)]).await;
        let session = bench.chat("work").start().await.unwrap();
        assert_eq!(escalates(&session, Escalation::ProviderUnavailable).await.usage.turns, 0);
        assert_eq!(bench.sybra.outages().await.unwrap()[agent.name()], outage);
        assert!(bench.request_count() <= 6, "{status}: {}", bench.request_count());

        bench.lab.model().set(Script::new([]));
        rested(&session).await;
        session.resume().await.unwrap();
        assert_eq!(result(&session).await, "done");
        assert!(bench.last_request().user_texts().iter().any(|text| text.trim() == "work"));
    });
    futures::future::join_all(cases).await;
}

async fn a_rate_limit_says_when_it_lifts(agent: Agent) {
    let seconds = Timestamp::now().unix_millis() / 1000 + 3600;
    let limited = (Turn::error(429)
        .error_type(agent.pick("rate_limit_error", "usage_limit_reached")))
    .header("anthropic-ratelimit-unified-status", "rejected")
    .header("anthropic-ratelimit-unified-representative-claim", "five_hour")
    .header("anthropic-ratelimit-unified-reset", seconds.to_string())
    .header("x-codex-primary-used-percent", "100")
    .header("x-codex-primary-reset-at", seconds.to_string());
    let mut lab = Lab::with_script(Script::new([limited])).await;
    lab.unset_env("ANTHROPIC_API_KEY");
    lab.set_env("CLAUDE_CODE_OAUTH_TOKEN", ScriptedModel::KEY);
    let bench = Bench::of(agent, lab).await;
    let session = bench.chat("work").start().await.unwrap();
    let caps = escalates(&session, Escalation::ProviderUnavailable).await.caps;
    assert_eq!(caps.max_cost.is_none(), agent == Agent::Claude, "a subscription has no cost cap");
    let resets_at = Some(Timestamp::from_unix_millis(seconds * 1000));
    assert_eq!(
        bench.sybra.outages().await.unwrap()[agent.name()],
        Outage::RateLimited { resets_at }
    );
    assert_eq!(
        bench.last_request().headers["authorization"],
        format!("Bearer {}", ScriptedModel::KEY)
    );
}

async fn a_passing_fault_is_retried_and_a_bad_request_is_not(agent: Agent) {
    let words = "API Error: 429 rate_limit_error, 401 unauthorized";
    let script = Script::new([
        Turn::error(500).times(1),
        Turn::shell("touch ran").garbage().times(1),
        Turn::text(words),
    ]);
    let bench = Bench::scripted(agent, script.on("BAD", [Turn::error(400)])).await;
    let session = bench.chat("work").start().await.unwrap();
    let info = settles_as(&session, Status::Idle).await;
    assert_eq!((info.result.as_deref(), info.usage.cost_estimated), (Some(words), true));
    assert!(!has_file(&session, "ran").await);

    session.send("BAD").await.unwrap();
    let error = settles_as(&session, Status::Failed).await.error.unwrap();
    assert!(
        error.kind() == ErrorKind::Agent && error.message().contains("scripted error"),
        "{error}"
    );
    assert!(bench.sybra.outages().await.unwrap().is_empty());
}

async fn the_other_agent_takes_over(agent: Agent) {
    let limited = Turn::error(429).header("x-should-retry", "false").times(1);
    let lab = Lab::with_script(Script::new([Turn::shell("echo >>log"), limited])).await;
    let sybra = lab.open_with(|settings| settings.auto_failover = true).await;
    let bench = Bench { agent, sybra, lab };
    let session = bench.chat("the TASK").start().await.unwrap();
    let info = settles_as(&session, Status::Idle).await;
    assert_eq!(info.provider.as_deref(), Some(agent.pick("codex", "claude")));
    assert!(bench.last_request().mentions("the TASK"));
    assert_eq!(inside(&session, "wc -l <log").await.trim(), "2", "both worked in one tree");
}

#[tokio::test]
async fn a_web_search_needs_a_grant_and_its_refusal_is_no_outage() {
    let search = Turn::tool("WebSearch", json!({ "query": "QUERY" }));
    let script = Script::new([search]).on("QUERY", [Turn::text("Found it.")]);
    let bench = Bench::scripted(Agent::Claude, script).await;
    let denied = bench.chat("work").ask(Ask::Red).start().await.unwrap();
    let request = bench.answer(&denied, Answer::reject("stay offline")).await;
    assert!(request.summary.contains("api.anthropic.com"), "{request:?}");
    assert_eq!((&*result(&denied).await, bench.request_count()), ("done", 2));
    assert!(outputs(&denied).await.contains("stay offline"));

    let host = "api.anthropic.com".parse().unwrap();
    let granted = bench.chat("work").allow_host(host).start().await.unwrap();
    settles_as(&granted, Status::Idle).await;
    assert!(outputs(&granted).await.contains("Found it."));
}
