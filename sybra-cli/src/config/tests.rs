//! What `config.yaml` accepts, and what each key becomes.

use sybra::{Mode, Usd};

use super::*;

fn settings(yaml: impl AsRef<[u8]>) -> Settings {
    Config::read(yaml.as_ref(), "config.yaml").unwrap().settings()
}

fn mistake(yaml: &str) -> String {
    format!("{:#}", Config::read(yaml.as_bytes(), "config.yaml").unwrap_err())
}

#[test]
fn a_file_that_says_nothing_changes_nothing() {
    for yaml in [
        "",
        "\n",
        "# later\n",
        "---\n",
        "{}",
        "agent:\n  # model: x\nprices:\nsandbox:\n  hosts:\n",
    ] {
        assert_eq!(settings(yaml), Settings::default(), "{yaml:?}");
    }
}

#[test]
fn every_setting_has_a_key() {
    let actual = settings(
        "agent: {provider: codex, model: m, mode: interactive, ask: red, allowed_tools: [Edit],
           max_cost_usd: 2.5, max_turns: 7, timeout_seconds: 1, max_daily_cost_usd: 20,
           max_concurrent: 2, approval_timeout_seconds: 2, stall_seconds: 3, stop_grace_seconds: 4,
           max_output: 2M}
providers: {auto_failover: true, wait_for_reset: true, claude: {enabled: false, rate_limit_cooldown_seconds: 5}}
sandbox: {name: unconfined, hosts: [example.test], memory: 1.5GiB, cpus: 0.5, processes: 9}
review: {reviewers: [agent], required: [checks]}
retention_days: 2
spare_gib: 1
history_depth: 50
prices: {m: {input: 1, output: 2, cache_write: 3}}",
    );
    let (mut expected, secs) = (Settings::default(), Duration::from_secs);
    (expected.provider, expected.model) = (Some("codex".into()), Some("m".into()));
    (expected.mode, expected.ask, expected.allow) =
        (Mode::Interactive, Ask::Red, vec!["Edit".into()]);
    expected.caps = expected.caps.max_cost(Usd::cents(250)).max_turns(7).timeout(secs(1));
    (expected.billed_cost_cap, expected.daily_cost_cap) = (None, Some(Usd::dollars(20)));
    (expected.max_concurrent, expected.approval_timeout) = (Some(2), Some(secs(2)));
    (expected.stall_after, expected.stop_grace) = (Some(secs(3)), secs(4));
    (expected.auto_failover, expected.wait_for_reset) = (true, true);
    (expected.disabled_providers, expected.outage_cooldown) = (vec!["claude".into()], secs(5));
    expected.sandbox = Some("unconfined".into());
    expected.hosts = vec!["example.test".parse().unwrap()];
    (expected.limits.memory, expected.limits.millicores) = (Some(3 << 29), Some(500));
    expected.limits.processes = Some(9);
    (expected.reviewers, expected.required_reviewers) =
        (vec!["agent".into()], vec!["checks".into()]);
    (expected.spare_limit, expected.max_output) = (1 << 30, 2 << 20);
    (expected.retention, expected.history) = (secs(2 * DAY), Some(50));
    let mut price = sybra::Price::new(Usd::dollars(1), Usd::dollars(2));
    (price.cache_write, price.cache_write_long) = (Usd::dollars(3), Usd::dollars(3));
    expected.prices.set("m", price);
    assert_eq!(actual, expected);
}

#[test]
fn zero_disables_a_limit() {
    let off = settings(
        "agent: {max_cost_usd: 0, max_turns: 0, max_concurrent: 0, stall_seconds: 0}\nretention_days: 0",
    );
    assert_eq!((off.caps, off.billed_cost_cap), Default::default());
    assert_eq!((off.max_concurrent, off.stall_after), (None, None));
    assert!(off.retention > Duration::from_secs(1000 * 365 * DAY));
}

#[test]
fn a_file_of_the_go_format_is_accepted() {
    let actual = settings(
        r#"agent: {provider: "", model: "", mode: "", require_permissions: true, max_log_events: 500, research_machine_dir: ""}
providers: {health_check: {enabled: true, interval_seconds: 300}, codex: {enabled: true}}
logging: {level: info, dir: "", max_size_mb: 50, max_files: 5}
monitor: {enabled: true, bottleneck_hours: {plan-review: 4, default: 12}}
self_monitor: {auto_act_categories: [stuck_task], max_cost_per_tick_usd: 2.0}
todoist: {enabled: false, api_token: ""}
notification: {desktop: true}
project_types: []
skills_dir: """#,
    );
    let mut expected = Settings::default();
    expected.ask = Ask::All;
    assert_eq!(actual, expected);
    assert_eq!(settings("agent: {require_permissions: false}").ask, Ask::Never);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let text = "\u{feff}agent:\r\n  ask: Red\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([settings(text).ask, settings(utf16).ask], [Ask::Red; 2]);
}

#[test]
fn a_number_can_be_quoted() {
    let caps = settings("agent: {max_turns: '20', max_cost_usd: \"2.5\"}").caps;
    assert_eq!((caps.max_turns, caps.max_cost), (Some(20), Some(Usd::cents(250))));
}

#[test]
fn a_mistake_is_one_line_with_its_place() {
    assert_eq!(
        mistake("agent:\n  model: m\n  max_cost: 3\n"),
        "config.yaml, line 3: unknown key `max_cost`; did you mean `max_cost_usd`?"
    );
    for (yaml, said) in [
        ("agent:\n  ask: sometimes", "line 2: `sometimes` is not an approval posture"),
        ("agent:\n  max_turns: -1", "line 2"),
        ("agent:\n  max_cost_usd: -1", "line 2"),
        ("agent:\n  ask: red\n  ask: never", "line 3"),
        ("sandbox:\n  memory: 512", "write it like 512M"),
        ("sandbox:\n  hosts: [https://a.test]", "is not a host"),
        ("monitor:\n  enbled: true", "did you mean `enabled`?"),
        ("mcp_servers:\n  docs: {args: [x]}", "either `command`"),
        ("providers:\n  acp:\n    Claude: {command: x}", "is a built-in provider"),
        ("providers:\n  acp:\n    mine: {args: [x]}", "command"),
        ("providers:\n  acp:\n    mine: {command: x, model_api: gemini}", "anthropic"),
        ("agent: {ask: never, require_permissions: true}", "remove one of the two"),
    ] {
        let message = mistake(yaml);
        assert!(message.contains(said) && !message.contains('\n'), "{message}");
    }
}
