//! Times Sybra beside its peers. Run it with `scripts/bench`, which installs them.
//!
//! Under the name `claude` this program is a fake [`agent`], and with `--host` it is a program that
//! embeds the library and does nothing else.

mod agent;
mod build;
mod commands;
mod events;
mod rig;
mod table;
mod wide;
mod workspaces;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

type Job = fn() -> LocalBoxFuture<'static, ()>;

const JOBS: &[(&str, Job)] = &[
    ("exec", || commands::exec().boxed_local()),
    ("run", || commands::run().boxed_local()),
    ("latency", || events::latency().boxed_local()),
    ("events", || events::throughput().boxed_local()),
    ("memory", || events::memory().boxed_local()),
    ("review", || workspaces::review().boxed_local()),
    ("new", || workspaces::new_and_remove().boxed_local()),
    ("first", || workspaces::first().boxed_local()),
    ("past", || wide::past_sessions().boxed_local()),
    ("live", || wide::live_sessions().boxed_local()),
    ("siblings", || wide::siblings().boxed_local()),
    ("transcript", || wide::transcript().boxed_local()),
    ("tasks", || wide::tasks().boxed_local()),
    ("change", || wide::change().boxed_local()),
    ("history", || wide::history().boxed_local()),
    ("idle", || wide::idle().boxed_local()),
    ("build", || build::clean().boxed_local()),
];

fn main() {
    let args: Vec<_> = std::env::args().filter(|arg| arg != "--bench").collect();
    if args[0].ends_with("/claude") {
        return agent::main();
    }
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    match &args[1..] {
        [flag, prompt, count] if flag == "--host" => {
            runtime.block_on(events::host(prompt, count.parse().expect("a number")));
        }
        [flag] if flag == "--list" => JOBS.iter().for_each(|(name, _)| println!("{name}")),
        names => {
            if let Some(name) = names.iter().find(|name| JOBS.iter().all(|job| job.0 != *name)) {
                panic!("there is no job `{name}`; `scripts/bench --list` names them");
            }
            let is_chosen = |name| names.is_empty() || names.iter().any(|it| it == name);
            for (name, job) in JOBS.iter().filter(|job| is_chosen(job.0)) {
                let start = std::time::Instant::now();
                runtime.block_on(job());
                let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
                eprintln!("({name} took {:.0?}, and left a load of {load:.4})", start.elapsed());
            }
        }
    }
}
