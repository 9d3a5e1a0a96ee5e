//! All that the commands print: data on standard output, status on standard error.

mod escape;
mod line;
pub(crate) mod style;

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressStyle};
use schemars::JsonSchema;
use serde::Serialize;
use sybra::{Error, ErrorKind};

pub(crate) use self::escape::escape;
use self::escape::escape_json;
pub(crate) use self::line::{Line, block, quote, table};
use self::style::{CYAN, DIM, PLAIN, YELLOW};
use crate::failure::{Failure, Outcome, io_error};
use crate::json::Complaint;
use crate::terminal;

/// How long a step may take before it gets a spinner.
const NOTICEABLE: Duration = Duration::from_millis(200);

/// The two output streams. With `--json`, only JSON is written to either.
#[derive(Clone, Debug)]
pub(crate) struct Out {
    json: bool,
    stdout: Stream,
    stderr: Stream,
    spinner: Arc<Mutex<Option<ProgressBar>>>,
}

#[derive(Clone, Copy, Debug)]
struct Stream {
    is_terminal: bool,
    has_colour: bool,
}

impl Stream {
    fn of(stream: impl IsTerminal + anstream::stream::RawStream) -> Self {
        let has_colour = AutoStream::choice(&stream) != ColorChoice::Never;
        Self { is_terminal: IsTerminal::is_terminal(&stream), has_colour }
    }

    fn render(self, lines: impl IntoIterator<Item = Line>) -> String {
        let mut text = String::new();
        for line in lines {
            line.render(self.has_colour, &mut text);
            text.push('\n');
        }
        text
    }
}

/// What there is to write to.
impl Out {
    pub fn new(json: bool) -> Self {
        let (stdout, stderr) = (Stream::of(io::stdout()), Stream::of(io::stderr()));
        Self { json, stdout, stderr, spinner: Arc::default() }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// Whether a person reads standard output as it is written.
    pub fn is_terminal(&self) -> bool {
        self.stdout.is_terminal && !self.json
    }

    /// Whether standard output takes colours.
    pub fn has_colour(&self) -> bool {
        self.stdout.has_colour
    }

    /// Whether a person is there to answer.
    pub fn can_ask(&self) -> bool {
        self.is_terminal() && self.stderr.is_terminal && terminal::has_keyboard()
    }

    /// The columns of standard output. A file or a pipe has no limit.
    pub fn width(&self) -> usize {
        if self.stdout.is_terminal { terminal::size().columns.into() } else { usize::MAX }
    }
}

/// Standard output.
impl Out {
    /// Prints `value` as JSON, or else the lines that `describe` makes.
    pub fn show<L>(
        &self,
        value: &(impl Serialize + JsonSchema),
        describe: impl FnOnce() -> L,
    ) -> Outcome
    where
        L: IntoIterator<Item = Line>,
    {
        if self.json {
            return self.bytes(json(serde_json::to_string_pretty(value))?.as_bytes());
        }
        self.print(describe())
    }

    /// Prints each value as JSON on a line of its own.
    pub fn json_lines(&self, values: &[impl Serialize]) -> Outcome {
        let lines = values.iter().map(|value| json(serde_json::to_string(value)));
        self.bytes(lines.collect::<Result<String, _>>()?.as_bytes())
    }

    /// Prints lines for people, unless the output is JSON.
    pub fn print(&self, lines: impl IntoIterator<Item = Line>) -> Outcome {
        if self.json { Ok(()) } else { self.bytes(self.render(lines).as_bytes()) }
    }

    /// What [`print`](Self::print) would write.
    pub fn render(&self, lines: impl IntoIterator<Item = Line>) -> String {
        self.stdout.render(lines)
    }

    /// Prints data exactly, or if a person would read it, as escaped lines.
    pub fn data(&self, bytes: &[u8]) -> Outcome {
        if !self.stdout.is_terminal {
            return self.bytes(bytes);
        }
        self.print(String::from_utf8_lossy(bytes).lines().map(Line::from))
    }

    fn bytes(&self, bytes: &[u8]) -> Outcome {
        match self.write(io::stdout(), bytes) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Failure::CLOSED_PIPE),
            written => Ok(written.map_err(io_error("write the output"))?),
        }
    }

    fn write(&self, mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
        let mut write = || stream.write_all(bytes).and_then(|()| stream.flush());
        match &*self.spinner() {
            Some(spinner) if !bytes.is_empty() => spinner.suspend(write),
            _ => write(),
        }
    }
}

/// Standard error.
impl Out {
    pub fn say(&self, line: impl Into<Line>) {
        self.say_all([line.into()]);
    }

    pub fn say_all(&self, lines: impl IntoIterator<Item = Line>) {
        if !self.json {
            self.write(io::stderr(), self.stderr.render(lines).as_bytes()).ok();
        }
    }

    pub fn warn(&self, text: &str) {
        self.say_all(block(Line::new(YELLOW.bold(), "warning: "), PLAIN, text, self.width()));
    }

    /// On a terminal, names the commands that are likely to come next, and what each does.
    pub fn next<'a>(&self, steps: impl IntoIterator<Item = (String, &'a str)>) {
        let mut label = Some("next:");
        let row = |(command, purpose)| {
            let label = Line::new(DIM, label.take().unwrap_or_default());
            [label, Line::new(CYAN, format!("sybra {command}")), Line::new(DIM, purpose)]
        };
        let rows: Vec<_> = steps.into_iter().map(row).collect();
        if self.stderr.is_terminal && self.stdout.is_terminal && !rows.is_empty() {
            self.say_all([Line::default()].into_iter().chain(table(rows, self.width())));
        }
    }

    /// Starts a line that the user's answer completes.
    pub fn prompt(&self, line: &Line) {
        let mut text = String::new();
        line.render(self.stderr.has_colour, &mut text);
        self.stop_spinner();
        self.write(io::stderr(), text.as_bytes()).ok();
    }

    /// Erases the terminal's current row, and `above` rows before it.
    pub fn erase(&self, above: usize) {
        self.write(io::stderr(), format!("\r{}\x1b[J", "\x1b[A".repeat(above)).as_bytes()).ok();
    }

    pub fn json_error(&self, error: &Complaint<'_>) {
        let text = json(serde_json::to_string(error)).unwrap_or_default();
        self.write(io::stderr(), text.as_bytes()).ok();
    }
}

/// The spinner, which stays below all that is printed.
impl Out {
    /// On a terminal, shows that `step` is under way, in the place of any earlier step.
    pub fn spin(&self, step: impl Into<Line>) {
        if self.json || !self.stderr.is_terminal || !self.stdout.is_terminal {
            return;
        }
        let mut text = String::new();
        step.into().render(false, &mut text);
        let start = || {
            let template = match self.stderr.has_colour {
                true => "{spinner:.cyan} {elapsed:.dim} {wide_msg:.dim}",
                false => "{spinner} {elapsed} {wide_msg}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let spinner = ProgressBar::new_spinner().with_style(style.tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        };
        self.spinner().get_or_insert_with(start).set_message(text);
    }

    pub fn stop_spinner(&self) {
        if let Some(spinner) = self.spinner().take() {
            spinner.finish_and_clear();
        }
    }

    /// Awaits `work`, with a spinner if it turns out to be slow.
    pub async fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> T {
        let mut work = std::pin::pin!(work);
        if let Ok(value) = tokio::time::timeout(NOTICEABLE, &mut work).await {
            return value;
        }
        self.spin(step);
        let value = work.await;
        self.stop_spinner();
        value
    }

    fn spinner(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.spinner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn json(text: serde_json::Result<String>) -> sybra::Result<String> {
    let failed = |cause| Error::new(ErrorKind::Unsupported, format!("cannot write JSON: {cause}"));
    Ok(escape_json(&text.map_err(failed)?).into_owned() + "\n")
}
