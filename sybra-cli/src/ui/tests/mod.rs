//! The state and its drawing, on a test backend with a clock that only the test moves.

mod dialogs;
mod requests;
mod review;
mod screens;
mod transcript;

use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::{Value, json};
use sybra::{Request, SessionInfo, Usage};
use unicode_width::UnicodeWidthStr;

use super::draw;
use super::message::{Effect, Load, Message, News, Ticket};
use super::state::State;

/// A dashboard whose effects are collected instead of carried out.
struct Bench {
    state: State,
    terminal: Terminal<TestBackend>,
    now: Instant,
    loads: Vec<Load>,
    orders: Vec<Ticket>,
}

impl Bench {
    fn new(sessions: Vec<SessionInfo>, requests: Vec<Request>) -> Self {
        let mut bench = Self {
            state: State::new("/repo".into(), vec!["claude".into(), "codex".into()]),
            terminal: Terminal::new(TestBackend::new(80, 24)).unwrap(),
            now: Instant::now(),
            loads: Vec::new(),
            orders: Vec::new(),
        };
        bench.news(sessions, requests);
        bench
    }

    fn send(&mut self, message: Message) {
        self.state.update(message, self.now);
        self.terminal.draw(|frame| draw::dashboard(frame, &mut self.state)).unwrap();
        for effect in self.state.effects() {
            match effect {
                Effect::Load(load) => self.loads.push(load),
                Effect::Order(ticket) => self.orders.push(*ticket),
                _ => {}
            }
        }
    }

    fn news(&mut self, sessions: Vec<SessionInfo>, requests: Vec<Request>) {
        self.send(Message::News(News { sessions, requests, ..News::default() }));
    }

    fn resize(&mut self, columns: u16, rows: u16) {
        self.terminal.backend_mut().resize(columns, rows);
        self.send(Message::Input(Event::Resize(columns, rows)));
    }

    /// Presses each key at once. `\n` is Enter, `\t` is Tab and `\x1b` is Escape.
    fn hit(&mut self, keys: &str) {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.send(Message::Input(Event::Key(KeyEvent::new(code, KeyModifiers::NONE))));
        }
    }

    /// Presses each key after a good look at the screen.
    fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            self.now += Duration::from_secs(1);
            self.hit(&key.to_string());
        }
    }

    fn paste(&mut self, text: &str) {
        self.send(Message::Input(Event::Paste(text.into())));
    }

    fn screen(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let mut text = String::new();
        for row in buffer.content.chunks(buffer.area.width.into()) {
            let mut column = 0;
            while let Some(cell) = row.get(column) {
                text += cell.symbol();
                column += cell.symbol().width().max(1);
            }
            text.push('\n');
        }
        text
    }

    #[track_caller]
    fn shows(&self, parts: &[&str]) {
        let screen = self.screen();
        for part in parts {
            assert!(screen.contains(part), "`{part}` is missing from:\n{screen}");
        }
    }

    #[track_caller]
    fn hides(&self, part: &str) {
        assert!(!self.screen().contains(part), "`{part}` is on:\n{}", self.screen());
    }

    /// The orders given since the last call, in their debug form.
    fn given(&mut self) -> String {
        self.orders.drain(..).map(|ticket| format!("{:?}", ticket.order)).collect()
    }
}

fn session(number: u32, title: &str, status: &str) -> SessionInfo {
    let time = sybra::Timestamp::from_unix_millis(number.into());
    let mut run = json!(Usage::default());
    let own = json!({
        "number": 1, "provider": "claude", "mode": "headless", "killed": false, "started_at": time,
        "max_cost_usd": 5, "timeout_seconds": null,
    });
    extend(&mut run, own);
    let mut session = run.clone();
    let own = json!({
        "id": format!("{number:08x}"), "title": title, "status": status, "repo": "/repo",
        "branch": "sybra/work", "target": "main", "sandbox": "bubblewrap", "labels": {},
        "created_at": time, "updated_at": time, "runs": [run],
    });
    extend(&mut session, own);
    serde_json::from_value(session).unwrap()
}

/// A request of session 1.
fn request(number: u32, summary: &str, subject: Value) -> Request {
    let mut request = json!({
        "id": format!("{number:012x}"), "session": "00000001", "risk": "red", "summary": summary,
        "reason": "it reaches the network", "created_at": sybra::Timestamp::now(),
    });
    extend(&mut request, subject);
    serde_json::from_value(request).unwrap()
}

fn command(number: u32, command: &str) -> Request {
    let action = json!({ "kind": "exec", "command": command, "dir": "/tree" });
    let call = json!({ "id": "1", "tool": "Bash", "input": {}, "action": action });
    request(number, &format!("Bash: {command}"), json!({ "kind": "tool", "call": call }))
}

fn extend(object: &mut Value, more: Value) {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
}
