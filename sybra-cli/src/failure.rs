//! How a command ends early, and the exit code of each way.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use clap::error::ErrorKind as Usage;
use sybra::{Error, ErrorKind};

use crate::json;
use crate::output::style::{HINT, PLAIN, RED_LABEL};
use crate::output::{Line, Out, block};

/// What a command returns.
pub(crate) type Outcome<T = ()> = Result<T, Failure>;

/// Why a command did not run to its end.
#[derive(Debug)]
pub(crate) enum Failure {
    /// It failed or was refused.
    Error(Error),
    /// The arguments are wrong, or ask for help.
    Usage(clap::Error),
    /// All has been said, and this is the exit code.
    Exit(u8),
}

impl Failure {
    /// Nobody reads the output any more, which is no fault.
    pub const CLOSED_PIPE: Self = Self::Exit(0);
    /// The session waits for a person.
    pub const NEEDS_PERSON: Self = Self::Exit(3);

    /// Prints the cause and the next step.
    pub fn report(self, out: &Out) -> ExitCode {
        match self {
            Self::Exit(code) => code.into(),
            Self::Error(error) => {
                print(out, &error);
                if error.kind() == ErrorKind::NeedsPerson { 3 } else { 1 }.into()
            }
            Self::Usage(usage) if usage.use_stderr() && out.is_json() => {
                print(out, &usage_error(&usage));
                2.into()
            }
            Self::Usage(usage) => {
                usage.print().ok();
                if usage.use_stderr() { 2 } else { 0 }.into()
            }
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// Turns the system's error into ours. `attempt` completes the sentence "cannot ...".
pub(crate) fn io_error<E: Into<io::Error>>(attempt: impl Display) -> impl FnOnce(E) -> Error {
    move |cause| Error::new(ErrorKind::Io, format!("cannot {attempt}: {}", cause.into()))
}

fn print(out: &Out, error: &Error) {
    if out.is_json() {
        return out.json_error(&json::Complaint::Error(error));
    }
    let part = |label, style, text| block(Line::new(style, label), PLAIN, text, usize::MAX);
    out.say_all(part("error: ", RED_LABEL, error.message()));
    out.say_all(error.hint().into_iter().flat_map(|hint| part("hint: ", HINT, hint)));
}

/// The first paragraph of the parser's message is the cause, and it may go on to a tip.
fn usage_error(usage: &clap::Error) -> Error {
    let text = match usage.kind() {
        Usage::DisplayHelpOnMissingArgumentOrSubcommand => "a command is missing".into(),
        _ => usage.render().to_string(),
    };
    let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
    let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: "));
    Error::invalid(cause.lines().map(str::trim).collect::<Vec<_>>().join(" "))
        .with_hint(tip.unwrap_or("add `--help` to see the usage"))
}
