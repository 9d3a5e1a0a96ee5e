//! The command line of Sybra: arguments, settings and drawing.
//!
//! It holds no rule. Every command is a few calls of the [`sybra`] library, which is what other
//! programs should depend on.

mod app;
mod automation;
mod commands;
mod config;
mod failure;
mod follow;
mod json;
mod keys;
mod output;
mod owner;
mod terminal;
mod ui;
mod values;
mod views;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use sybra::HostEnv;

use self::app::App;
use self::commands::Cli;
use self::failure::{Failure, Outcome, io_error};
use self::output::Out;

/// Runs the command that `args` spell. The first is the program's name.
// If it were generic, each binary would compile every command again.
pub fn main(args: Vec<OsString>) -> ExitCode {
    if owner::is_this_process() {
        return owner::main();
    }
    let (out, outcome) =
        match command().try_get_matches_from(&args).and_then(|it| Cli::from_arg_matches(&it)) {
            Ok(cli) => {
                let out = Out::new(cli.json);
                (out.clone(), block_on(run(cli, out)))
            }
            Err(error) => {
                let mut options = args.iter().take_while(|arg| *arg != "--");
                (Out::new(options.any(|arg| arg == "--json")), Err(Failure::Usage(error)))
            }
        };
    out.stop_spinner();
    outcome.map_or_else(|failure| failure.report(&out), |()| ExitCode::SUCCESS)
}

/// The definition of every command and flag, from which the reference is made.
pub fn command() -> clap::Command {
    commands::listed_by_stage(Cli::command())
}

async fn run(cli: Cli, out: Out) -> Outcome {
    let app = App::new(HostEnv::capture(), cli.repo, out);
    let outcome = cli.command.run(&app).await;
    app.close().await;
    outcome
}

/// Runs `work` on this thread, since starting more would take longer than most commands do.
fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(io_error("start"))?;
    let outcome = runtime.block_on(work);
    // A read of standard input cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    outcome
}
