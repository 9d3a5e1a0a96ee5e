//! Every key, in one table. Key handling, the footer and the help screen all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::Tab;
use super::scroll::Motion;
use crate::ui::message::Landing;

/// What a key asks for. Which actions are on offer depends on what is on the screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ui) enum Action {
    Move(Motion),
    Left,
    Right,
    Open,
    Back,
    Show(Tab),
    NextTab,
    PreviousTab,
    Help,
    Quit,

    New,
    Filter,
    Message,
    Review,
    Attach,
    ToggleTerminal,
    ToggleDetail,
    Resume,
    Interrupt,
    Stop,
    Remove,

    Respond(Response),
    ScrollRequest(Motion),

    ReadDiff,
    NextFile,
    PreviousFile,
    Comment,
    SendComments,
    Land(Landing),
    Sync,
    Reload,

    NewTask,
    StartTask,
    MoveTask,
    RunLoop,
    ToggleLoop,
    Instruct,
    StopOrchestrator,
}

/// What can be done about the request on the screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ui) enum Response {
    Approve,
    Always,
    Save,
    Reject,
    RejectWithReason,
    Reply,
    Continue,
    NewLimit,
    Kill,
}

pub(in crate::ui) struct Binding {
    pub action: Action,
    /// The names of its keys, with spaces between. The footer shows the first.
    pub keys: &'static str,
    /// Its word in the footer. Without one it is only on the help screen.
    pub label: &'static str,
    pub help: &'static str,
}

const fn key(
    action: Action,
    keys: &'static str,
    label: &'static str,
    help: &'static str,
) -> Binding {
    Binding { action, keys, label, help }
}

#[rustfmt::skip]
pub(in crate::ui) const GROUPS: &[(&str, &[Binding])] = {
    use Action::*;
    use Response::*;
    &[
        ("Requests", &[
            key(Respond(Approve), "y", "approve", "approve it, this once"),
            key(Respond(Always), "a", "always", "approve the same for the rest of the run"),
            key(Respond(Save), "A", "", "approve the same in the whole repository"),
            key(Respond(Reject), "x", "reject", "reject it"),
            key(Respond(RejectWithReason), "r", "reject with reason", "reject it, and tell the agent why"),
            key(Respond(Reply), "y", "answer", "answer the agent's questions"),
            key(Respond(Continue), "c", "continue", "continue an escalation; a cap rises by half"),
            key(Respond(NewLimit), "l", "new limit", "continue it with a limit of your own"),
            key(Respond(Kill), "x", "kill", "give up on an escalated run"),
            key(ScrollRequest(Motion::PageDown), "J", "read on", "scroll a long request down"),
            key(ScrollRequest(Motion::PageUp), "K", "", "scroll it up"),
        ]),
        ("Sessions", &[
            key(New, "n", "new", "start a session"),
            key(Filter, "/", "filter", "filter the list"),
            key(Message, "m", "message", "send the agent a message"),
            key(Review, "d", "review", "review the diff, and land it"),
            key(Attach, "t", "attach", "attach to an interactive run"),
            key(ToggleTerminal, "p", "terminal/events", "show its terminal or its events"),
            key(ToggleDetail, "v", "verbose", "show tool calls in full or in short"),
            key(Resume, "c", "resume", "resume a stopped or failed run"),
            key(Interrupt, "i", "interrupt", "ask the agent to end its turn"),
            key(Stop, "s", "stop", "stop the run; the work is kept"),
            key(Remove, "D", "remove", "remove a session whose work has landed"),
        ]),
        ("Review", &[
            key(ReadDiff, "enter", "read diff", "go into the diff"),
            key(NextFile, "] tab", "next file", "go to the next file"),
            key(PreviousFile, "[ shift-tab", "", "go to the previous file"),
            key(Comment, "c", "comment", "comment on the line"),
            key(SendComments, "m", "send comments", "send the comments to the agent"),
            key(Land(Landing::Merge), "M", "merge", "merge, once a diff was shown"),
            key(Land(Landing::Squash), "S", "squash", "merge as one commit"),
            key(Land(Landing::PullRequest), "P", "PR", "push, and open a pull request"),
            key(Sync, "u", "sync", "bring in the target's newer commits"),
            key(Reload, "R", "reload", "load the newest revision"),
        ]),
        ("Board, loops and console", &[
            key(Left, "← h", "", "go to the column on the left"),
            key(Right, "→ l", "column", "go to the column on the right"),
            key(NewTask, "n", "new", "write a task"),
            key(StartTask, "r", "start", "start the task"),
            key(MoveTask, "m", "set status", "change the task's status"),
            key(RunLoop, "r", "run now", "run the loop now"),
            key(ToggleLoop, "e", "on/off", "enable or disable the loop"),
            key(Instruct, "m enter", "message", "talk to the orchestrator"),
            key(StopOrchestrator, "s", "stop", "stop the orchestrator"),
        ]),
        ("Everywhere", &[
            key(Move(Motion::Down), "↓ j", "move", "go down"),
            key(Move(Motion::Up), "↑ k", "", "go up"),
            key(Move(Motion::PageDown), "pgdn space ctrl-d", "", "go down a page"),
            key(Move(Motion::PageUp), "pgup b ctrl-u", "", "go up a page"),
            key(Move(Motion::Top), "g home", "", "go to the start"),
            key(Move(Motion::Bottom), "G end", "", "go to the end, and follow it"),
            key(Open, "enter", "open", "open the session"),
            key(Back, "esc", "back", "go back"),
            key(Show(Tab::Sessions), "1", "", "show the sessions"),
            key(Show(Tab::Inbox), "2", "", "show the inbox"),
            key(Show(Tab::Board), "3", "", "show the task board"),
            key(Show(Tab::Loops), "4", "", "show the loops"),
            key(Show(Tab::Console), "5", "", "show the console"),
            key(NextTab, "tab", "", "show the next screen"),
            key(PreviousTab, "shift-tab", "", "show the previous screen"),
            key(Help, "?", "help", "show these keys"),
            key(Quit, "q ctrl-c", "quit", "quit; every agent goes on"),
        ]),
    ]
};

impl Action {
    pub fn binding(self) -> &'static Binding {
        let mut all = GROUPS.iter().flat_map(|(_, bindings)| *bindings);
        all.find(|binding| binding.action == self).expect("every action has a key")
    }

    pub(super) fn is_on(self, key: &str) -> bool {
        self.binding().keys.split(' ').any(|name| name == key)
    }
}

/// The name that the table gives a key.
pub(super) fn name(key: KeyEvent) -> String {
    let name = match key.code {
        KeyCode::Char(' ') => "space",
        KeyCode::Char(letter) => &letter.to_string(),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        _ => "other",
    };
    match key.modifiers - KeyModifiers::SHIFT {
        KeyModifiers::NONE => name.into(),
        KeyModifiers::CONTROL => format!("ctrl-{name}"),
        _ => format!("alt-{name}"),
    }
}
