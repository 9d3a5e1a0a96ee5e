//! What the runners of terminals agree on.

use crate::backend::{Launch, Runner, Stdio, TerminalSize};
use crate::model::{Error, ErrorKind, Result};

/// The most columns, and the most rows.
const SIZE_LIMIT: u16 = 2000;

/// The size of the terminal that `launch` asks `runner` for.
pub(super) fn size_of(launch: &Launch, runner: &dyn Runner) -> Result<TerminalSize> {
    let Stdio::Terminal(size) = launch.stdio else {
        let message = format!("the {} runner hosts only terminals", runner.name());
        return Err(Error::new(ErrorKind::Unsupported, message).with_hint("use the runner `piped`"));
    };
    Ok(usable(size))
}

/// A terminal that does not know its size reports zeros, which stand for the default.
pub(super) fn usable(size: TerminalSize) -> TerminalSize {
    if size.columns == 0 || size.rows == 0 {
        return TerminalSize::default();
    }
    TerminalSize { columns: size.columns.min(SIZE_LIMIT), rows: size.rows.min(SIZE_LIMIT) }
}

/// Rows as a frame, with no blanks at the end of a row or after the last.
pub(super) fn plain_lines(rows: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut frame = String::new();
    for row in rows {
        frame.extend([row.as_ref().trim_end(), "\n"]);
    }
    frame.trim_end().to_owned()
}

/// The error for typing to or resizing the terminal of a process that has ended.
pub(super) fn ended() -> Error {
    Error::new(ErrorKind::WrongState, "the process on this terminal has ended")
}
