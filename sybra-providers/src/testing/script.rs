//! What a scripted model says, turn by turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::Value;
use sybra_core::Tokens;
use tokio::sync::watch;

/// The replies of a [`ScriptedModel`](super::ScriptedModel).
///
/// A reply is chosen from the request alone, so any number of agents can share a script. The newest
/// user message that holds a marker starts that marker's list. Without one, the default list is
/// indexed by the replies so far. Past the end of a list the reply is `done`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Script {
    default: Vec<Turn>,
    marked: Vec<(String, Vec<Turn>)>,
}

/// One step of a conversation, as far as choosing a reply needs it.
pub(super) enum Said<'a> {
    User(&'a str),
    Reply,
}

impl Script {
    /// A script with this default list.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        Self { default: turns.into_iter().collect(), marked: Vec::new() }
    }

    /// Adds the list that a user message containing `marker` starts.
    pub fn on(mut self, marker: impl Into<String>, turns: impl IntoIterator<Item = Turn>) -> Self {
        self.marked.push((marker.into(), turns.into_iter().collect()));
        self
    }

    pub(super) fn pick(&self, conversation: &[Said<'_>]) -> Turn {
        let (mut turns, mut replies) = (&self.default, 0);
        for said in conversation {
            match said {
                Said::Reply => replies += 1,
                Said::User(text) => {
                    let found = self.marked.iter().filter_map(|(marker, turns)| {
                        Some(((text.rfind(marker)?, marker.len()), turns))
                    });
                    if let Some((_, marked)) = found.max_by_key(|(place, _)| *place) {
                        (turns, replies) = (marked, 0);
                    }
                }
            }
        }
        let turn = turns.iter().filter(|turn| !turn.is_spent()).nth(replies);
        turn.inspect(|turn| turn.spend()).cloned().unwrap_or_else(|| Turn::text("done"))
    }
}

/// One response of a scripted model. Except for [`tool`](Self::tool), each means the same to every
/// agent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Turn {
    pub(super) parts: Vec<Part>,
    pub(super) status: u16,
    pub(super) error_type: Option<String>,
    pub(super) tokens: Tokens,
    pub(super) headers: Vec<(String, String)>,
    pub(super) delay: Duration,
    pub(super) hold: Option<Hold>,
    pub(super) fault: Option<Fault>,
    left: Option<Arc<AtomicU32>>,
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Text(String),
    Shell(String),
    Write { path: String, content: String },
    Question { text: String, options: Vec<String> },
    HostTool { name: String, input: Value },
    Tool { name: String, input: Value },
}

/// What goes wrong in a response that has begun well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Stall,
    Cut,
    Garbage,
}

impl Turn {
    /// Says `text`. Alone, it ends the agent's turn.
    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Part::Text(text.into()))
    }

    /// Runs a shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::of(Part::Shell(command.into()))
    }

    /// Creates a file with the agent's editing tool. End `content` with a line break, since not
    /// every agent can write a file without one.
    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Self::of(Part::Write { path: path.into(), content: content.into() })
    }

    /// Asks the user a question, suggesting two to four answers.
    pub fn question(
        text: impl Into<String>,
        options: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let options = options.into_iter().map(Into::into).collect();
        Self::of(Part::Question { text: text.into(), options })
    }

    /// Calls one of the run's host tools.
    pub fn host_tool(name: impl Into<String>, input: Value) -> Self {
        Self::of(Part::HostTool { name: name.into(), input })
    }

    /// Calls a tool by the agent's own name for it, which can be `namespace.name`.
    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Self::of(Part::Tool { name: name.into(), input })
    }

    /// Says and calls all that `turns` do, in one response.
    pub fn parallel(turns: impl IntoIterator<Item = Self>) -> Self {
        Self { parts: turns.into_iter().flat_map(|turn| turn.parts).collect(), ..Self::text("") }
    }

    /// Fails with this HTTP status: for ever, unless [`times`](Self::times) limits it.
    pub fn error(status: u16) -> Self {
        Self { status, ..Self::text("") }
    }

    /// Sets the `type` in an error's body, such as `insufficient_quota`. The default suits the
    /// status.
    pub fn error_type(self, name: impl Into<String>) -> Self {
        Self { error_type: Some(name.into()), ..self }
    }

    /// Serves this turn to the first `count` requests for it, from whichever agent. It then drops
    /// out of its list, and the next turn takes its place.
    pub fn times(self, count: u32) -> Self {
        Self { left: Some(Arc::new(count.into())), ..self }
    }

    /// Sets the uncached input and the output that are reported. The defaults are 100 and 10.
    pub fn tokens(mut self, input: u64, output: u64) -> Self {
        (self.tokens.input, self.tokens.output) = (input, output);
        self
    }

    /// Sets every kind of token that is reported.
    pub fn usage(self, tokens: Tokens) -> Self {
        Self { tokens, ..self }
    }

    /// Adds a response header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Waits this long before responding.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Responds only once `hold` is released.
    pub fn held(self, hold: &Hold) -> Self {
        Self { hold: Some(hold.clone()), ..self }
    }

    /// Goes silent for ever, in the middle of the stream.
    pub fn stall(self) -> Self {
        Self { fault: Some(Fault::Stall), ..self }
    }

    /// Ends the stream in the middle, before the final count of tokens.
    pub fn cut(self) -> Self {
        Self { fault: Some(Fault::Cut), ..self }
    }

    /// Sends bytes that no API would, in place of the second half of the stream.
    pub fn garbage(self) -> Self {
        Self { fault: Some(Fault::Garbage), ..self }
    }

    fn of(part: Part) -> Self {
        let mut tokens = Tokens::default();
        (tokens.input, tokens.output) = (100, 10);
        Self {
            parts: vec![part],
            status: 200,
            error_type: None,
            tokens,
            headers: Vec::new(),
            delay: Duration::ZERO,
            hold: None,
            fault: None,
            left: None,
        }
    }

    fn is_spent(&self) -> bool {
        self.left.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) == 0)
    }

    fn spend(&self) {
        if let Some(left) = &self.left {
            left.store(left.load(Ordering::Relaxed).saturating_sub(1), Ordering::Relaxed);
        }
    }
}

/// Keeps a [`Turn`] back until the test lets it go. Clones are the same hold.
#[derive(Clone, Debug, Default)]
pub struct Hold(watch::Sender<HoldState>);

#[derive(Debug, Default)]
struct HoldState {
    reached: bool,
    released: bool,
}

impl Hold {
    /// A hold that is not released.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a request has arrived at the hold.
    pub async fn reached(&self) {
        self.0.subscribe().wait_for(|state| state.reached).await.ok();
    }

    /// Lets every request through, now and later.
    pub fn release(&self) {
        self.0.send_modify(|state| state.released = true);
    }

    pub(super) async fn pass(&self) {
        self.0.send_modify(|state| state.reached = true);
        self.0.subscribe().wait_for(|state| state.released).await.ok();
    }
}

#[cfg(test)]
mod tests {
    use super::Said::{Reply, User};
    use super::*;

    fn says(script: &Script, conversation: &[Said<'_>]) -> String {
        let turn = script.pick(conversation);
        match &turn.parts[..] {
            [Part::Text(text)] if turn.status == 200 => text.clone(),
            _ => turn.status.to_string(),
        }
    }

    #[test]
    fn the_newest_marker_starts_its_list() {
        let script = Script::new([Turn::text("a"), Turn::text("b")]).on("go", [Turn::text("c")]);
        assert_eq!(says(&script, &[User("hi"), Reply, User("more")]), "b");
        assert_eq!(says(&script, &[User("hi"), Reply, User("go on")]), "c");
        assert_eq!(says(&script, &[User("go"), Reply]), "done");
        assert_eq!(says(&script, &[User("go"), Reply, User("go")]), "c");
    }

    #[test]
    fn a_limited_turn_gives_way_to_the_next() {
        let script = Script::new([Turn::error(500).times(2), Turn::text("a")]);
        assert_eq!([(); 3].map(|()| says(&script, &[User("hi")])), ["500", "500", "a"]);
    }
}
