//! The suite that holds any [`Sandbox`] to the capabilities that it declares.
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use sybra_core::HostEnv;
//! use sybra_sandbox::{Unconfined as MySandbox, conformance};
//!
//! # async fn my_test() {
//! let report = conformance::run(&HostEnv::capture(), |env| Arc::new(MySandbox::new(env))).await;
//! println!("{report}");
//! assert!(report.passed());
//! # }
//! ```
//!
//! A case that needs a capability which the sandbox does not declare is skipped. So is one that
//! needs `python3` where the jail has none; all others need only `sh` and the POSIX utilities.
//! Whatever must be denied is also tried with no sandbox, where it must succeed.
//!
//! The suite touches only files, processes and loopback ports of its own making. Run it as an
//! ordinary user and as root.

mod files;
mod lifetime;
mod network;
mod processes;
mod report;
mod scene;
mod terminal;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use sybra_core::HostEnv;
use sybra_core::backend::{Sandbox, SandboxCapabilities};

pub use self::report::{CaseOutcome, Report};
use self::scene::Bench;

/// How long one case may take before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(180);

/// Runs every case on the sandbox that `make` builds.
///
/// `make` is given `host` with a scratch home in which secrets have been planted.
pub async fn run(
    host: &HostEnv,
    make: impl Fn(&HostEnv) -> Arc<dyn Sandbox> + Send + Sync + 'static,
) -> Report {
    let bench = match Bench::new(host, Box::new(make)) {
        Ok(bench) => bench,
        Err(stop) => return Report::from_iter([("the_suite_sets_up", stop.into())]),
    };
    let mut cases = Vec::new();
    for case in CASES {
        cases.push((case.name, case.judge(&bench).await));
    }
    Report::from_iter(cases)
}

type Outcome<T = ()> = Result<T, Stop>;

/// Why a case ends early.
enum Stop {
    Skipped(String),
    Failed(String),
}

impl From<Stop> for CaseOutcome {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Skipped(reason) => Self::Skipped(reason),
            Stop::Failed(reason) => Self::Failed(reason),
        }
    }
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(format!("{error:#}"))
    }
}

/// Fails the case unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::conformance::Stop::Failed(format!($($reason)+)));
        }
    };
}
use ensure;

struct Case {
    name: &'static str,
    /// The first capability that it needs and the sandbox lacks.
    lacks: fn(SandboxCapabilities) -> Option<&'static str>,
    run: fn(&Bench) -> LocalBoxFuture<'_, Outcome>,
}

impl Case {
    async fn judge(&self, bench: &Bench) -> CaseOutcome {
        if let Some(capability) = (self.lacks)(bench.sandbox.capabilities()) {
            return CaseOutcome::Skipped(format!("`{capability}` is not declared"));
        }
        match tokio::time::timeout(PATIENCE, (self.run)(bench)).await {
            Ok(outcome) => outcome.map_or_else(Into::into, |()| CaseOutcome::Passed),
            Err(_) => CaseOutcome::Failed("it did not finish".into()),
        }
    }
}

macro_rules! cases {
    ($($module:ident::$name:ident $(if $capability:ident)?,)+) => {
        &[$(Case {
            name: stringify!($name),
            lacks: |_declared| {
                $(if !_declared.$capability { return Some(stringify!($capability)); })?
                None
            },
            run: |bench| $module::$name(bench).boxed_local(),
        }),+]
    };
}

const CASES: &[Case] = cases![
    lifetime::the_probe_passes,
    lifetime::a_missing_backend_runs_nothing,
    files::writable_mounts_take_writes,
    files::nothing_else_takes_writes if confines_writes,
    files::links_and_dots_lead_nowhere if confines_reads,
    files::outside_files_keep_their_attributes if confines_writes,
    files::outside_files_keep_their_extended_attributes if confines_writes,
    files::the_users_secrets_are_unreadable if confines_reads,
    files::a_siblings_files_are_unreadable if confines_reads,
    files::the_git_pointer_stays_put if confines_writes,
    files::planted_links_mislead_no_later_jail if confines_writes,
    processes::streams_and_exit_codes_pass_through,
    processes::a_missing_program_exits_with_127,
    processes::the_environment_is_exact,
    processes::variables_do_not_act_on_the_host if confines_writes,
    processes::no_descriptor_is_inherited,
    processes::host_processes_are_out_of_reach if hides_processes,
    processes::risky_system_calls_fail if hides_processes,
    processes::root_has_no_privileges if remaps_paths,
    processes::limits_are_enforced_or_refused,
    lifetime::a_signal_reaches_every_process,
    lifetime::closing_ends_every_command,
    lifetime::closing_ends_daemons if kills_all,
    lifetime::daemons_do_not_outlive_their_owner if kills_all,
    lifetime::a_command_outlives_the_thread_that_started_it,
    network::the_gateway_and_host_ports_are_served,
    network::the_hosts_ports_are_unreachable if confines_network,
    network::the_hosts_unix_sockets_are_unreachable if confines_network,
    network::a_server_inside_can_be_dialled,
    network::two_jails_serve_the_same_port if private_loopback,
    terminal::a_terminal_behaves_as_any_other,
    terminal::keys_cannot_be_pushed_into_the_terminal if hides_processes,
];
