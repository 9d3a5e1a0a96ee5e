//! What holds for every session unless the session says otherwise.

use std::time::Duration;

use super::{Ask, Caps, Host, Mode, Prices, Usd};

const MINUTE: Duration = Duration::from_secs(60);

/// The defaults and limits of one `Sybra`.
///
/// A run keeps the provider, posture and caps that it started with. The other settings are those of
/// whichever process owns the session.
///
/// ```
/// # use sybra_core::{Settings, Usd};
/// let mut settings = Settings::default();
/// settings.max_concurrent = Some(4);
/// settings.daily_cost_cap = Some(Usd::dollars(50));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// The provider, where neither the run nor the repository names one. Default: the first
    /// registered.
    pub provider: Option<String>,
    /// The model to use with that provider. Default: the agent's own choice.
    pub model: Option<String>,
    /// Providers that are never used. Default: none.
    pub disabled_providers: Vec<String>,
    /// Default: headless.
    pub mode: Mode,
    /// The sandbox of new sessions. Default: the first registered.
    pub sandbox: Option<String>,
    /// Limits on each jail of an agent or a command. Default: none.
    pub limits: ResourceLimits,
    /// Default: everything but green calls.
    pub ask: Ask,
    /// Tools and patterns that every run may use unasked. Default: none.
    pub allow: Vec<String>,
    /// Hosts that every session may reach. Default: none.
    pub hosts: Vec<Host>,
    /// How long a request waits before it is denied. Default: for ever.
    pub approval_timeout: Option<Duration>,
    /// The caps of each run. Default: 150 turns.
    pub caps: Caps,
    /// The cost cap of a run that has no other, if its credential is billed by the token.
    /// Default: $5.
    pub billed_cost_cap: Option<Usd>,
    /// The most that all sessions together may cost in one UTC day. Default: no cap.
    pub daily_cost_cap: Option<Usd>,
    /// Prices that replace the providers' own. Default: none.
    pub prices: Prices,
    /// The most agents alive at once, across processes; further runs queue. Default: no limit.
    pub max_concurrent: Option<u32>,
    /// How long a working agent may be silent before it escalates. Default: 15 minutes.
    pub stall_after: Option<Duration>,
    /// The most bytes of events that one process of an agent can add to its transcript, past which
    /// its run fails. Default: 1 GiB.
    pub max_output: u64,
    /// The time between `SIGTERM` and `SIGKILL`. Default: 10 seconds.
    pub stop_grace: Duration,
    /// Whether another provider takes over from one that is unavailable. Default: no, since that
    /// sends the work to another vendor.
    pub auto_failover: bool,
    /// Whether a rate-limited run waits for the limit to lift instead of escalating. Default: no.
    pub wait_for_reset: bool,
    /// How long an outage is taken to last when the provider does not say. Default: 15 minutes.
    pub outage_cooldown: Duration,
    /// The reviewers that judge a revision. Default: `checks`.
    pub reviewers: Vec<String>,
    /// The reviewers that must pass a revision before anyone can approve it. Default: none.
    pub required_reviewers: Vec<String>,
    /// How long a removed session can be restored. Default: 30 days.
    pub retention: Duration,
    /// The most commits of history that an agent is given. Default: all.
    pub history: Option<u32>,
    /// The most bytes of disk that spare trees may take, in all repositories together. With 0, none
    /// is made. Default: 8 GiB.
    pub spare_limit: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            provider: None,
            model: None,
            disabled_providers: Vec::new(),
            mode: Mode::default(),
            sandbox: None,
            limits: ResourceLimits::default(),
            ask: Ask::default(),
            allow: Vec::new(),
            hosts: Vec::new(),
            approval_timeout: None,
            caps: Caps::default().max_turns(150),
            billed_cost_cap: Some(Usd::dollars(5)),
            daily_cost_cap: None,
            prices: Prices::default(),
            max_concurrent: None,
            stall_after: Some(15 * MINUTE),
            max_output: 1 << 30,
            stop_grace: Duration::from_secs(10),
            auto_failover: false,
            wait_for_reset: false,
            outage_cooldown: 15 * MINUTE,
            reviewers: vec!["checks".into()],
            required_reviewers: Vec::new(),
            retention: 30 * 24 * 60 * MINUTE,
            history: None,
            spare_limit: 8 << 30,
        }
    }
}

/// Limits on everything in a jail together. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResourceLimits {
    /// Memory, in bytes.
    pub memory: Option<u64>,
    /// Processor time, in thousandths of a core.
    pub millicores: Option<u32>,
    /// Processes and threads.
    pub processes: Option<u32>,
}
