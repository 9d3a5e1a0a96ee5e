//! The private file that owners log to, since they have no terminal.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sybra::Result;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::app::App;
use crate::failure::io_error;

/// The size past which the next owner starts a new file. One earlier file is kept.
const SIZE_LIMIT: u64 = 10 << 20;

pub(super) fn path(home: &Path) -> PathBuf {
    home.join("logs/owner.log")
}

/// Sends standard error to the log, and with it `tracing` and any panic.
pub(super) fn start(app: &App) -> Result<()> {
    let path = path(&app.home()?);
    redirect(&path).map_err(io_error(format_args!("write {}", path.display()))).map_err(
        |error| {
            error.with_hint("set SYBRA_HOME to a folder that is yours to write and has free space")
        },
    )?;
    let named = app.env.get("SYBRA_LOG_LEVEL").and_then(|level| level.parse().ok());
    let level = named.or(app.config()?.logging.level).unwrap_or(LevelFilter::INFO);
    to_stderr(level);
    Ok(())
}

/// Logs only what Sybra itself says, since other crates quote what they parse, secrets and all.
pub(crate) fn to_stderr(level: LevelFilter) {
    // Reporting that the log is full would panic, since the report goes to the same place.
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let lines = lines.with_ansi(false).with_target(false).with_writer(io::stderr);
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("sybra", level))
        .init();
}

fn redirect(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    if path.metadata().is_ok_and(|log| log.len() > SIZE_LIMIT) {
        fs::rename(path, path.with_extension("log.1")).ok();
    }
    let log = File::options().create(true).append(true).mode(0o600).open(path)?;
    Ok(rustix::stdio::dup2_stderr(log)?)
}
