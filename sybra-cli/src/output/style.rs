//! The palette. It keeps to the terminal's own colours, which suit both light and dark themes.

use anstyle::AnsiColor::{Cyan, Green, Magenta, Red, Yellow};
pub(crate) use anstyle::Style;
use sybra::{Risk, Status};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = PLAIN.bold();
pub(crate) const DIM: Style = PLAIN.dimmed();
pub(crate) const GREEN: Style = Green.on_default();
pub(crate) const YELLOW: Style = Yellow.on_default();
pub(crate) const RED: Style = Red.on_default();
pub(crate) const CYAN: Style = Cyan.on_default();
pub(crate) const ID: Style = Magenta.on_default();
pub(crate) const HINT: Style = CYAN.bold();
pub(crate) const RED_LABEL: Style = RED.bold();

pub(crate) fn of_risk(risk: Risk) -> Style {
    match risk {
        Risk::Green => GREEN,
        Risk::Yellow => YELLOW,
        Risk::Red => RED,
    }
}

pub(crate) fn of_status(status: Status) -> Style {
    match status {
        Status::Queued | Status::Running => CYAN,
        Status::AwaitingInput | Status::Escalated => YELLOW.bold(),
        Status::Idle | Status::Merged => GREEN,
        Status::Interrupted | Status::Failed => RED,
        Status::Removed => DIM,
        _ => PLAIN,
    }
}
