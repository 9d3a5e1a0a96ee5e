//! One value in a dialog: text that is typed, or one of a few choices.

use crossterm::event::{Event, KeyCode, KeyEvent};
use tui_input::Input;
use tui_input::backend::crossterm::to_input_request;

#[derive(Clone, Debug)]
pub(in crate::ui) struct Field {
    pub label: String,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(in crate::ui) enum Value {
    Text { input: Input, placeholder: &'static str },
    Choice { options: Vec<String>, chosen: usize },
}

/// The choice that leaves a setting to the repository and the machine.
const DEFAULT: &str = "default";

impl Field {
    pub(super) fn text(label: impl Into<String>, placeholder: &'static str) -> Self {
        Self { label: label.into(), value: Value::Text { input: Input::default(), placeholder } }
    }

    pub(super) fn choice(label: &str, options: impl IntoIterator<Item = impl ToString>) -> Self {
        let options = options.into_iter().map(|option| option.to_string()).collect();
        Self { label: label.into(), value: Value::Choice { options, chosen: 0 } }
    }

    /// A choice that can be left unmade.
    pub(super) fn setting(label: &str, options: impl IntoIterator<Item = impl ToString>) -> Self {
        let options = options.into_iter().map(|option| option.to_string());
        Self::choice(label, [DEFAULT.to_owned()].into_iter().chain(options))
    }

    /// What was typed or chosen, unless that is nothing.
    pub(super) fn get(&self) -> Option<&str> {
        match &self.value {
            Value::Text { input, .. } => Some(input.value()).filter(|it| !it.trim().is_empty()),
            Value::Choice { options, chosen } => {
                Some(&*options[*chosen]).filter(|it| *it != DEFAULT)
            }
        }
    }

    pub(super) fn press(&mut self, key: KeyEvent) {
        match (&mut self.value, key.code) {
            (Value::Text { input, .. }, _) => {
                to_input_request(&Event::Key(key)).and_then(|request| input.handle(request));
            }
            (Value::Choice { options, chosen }, KeyCode::Right | KeyCode::Char(' ' | 'l')) => {
                *chosen = (*chosen + 1) % options.len();
            }
            (Value::Choice { options, chosen }, KeyCode::Left | KeyCode::Char('h')) => {
                *chosen = (*chosen + options.len() - 1) % options.len();
            }
            _ => {}
        }
    }

    /// Puts `text` in at the cursor. Terminals paste a line break as a carriage return.
    pub(super) fn insert(&mut self, text: &str) {
        let Value::Text { input, .. } = &mut self.value else { return };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (before, after) = split_at_cursor(input);
        let cursor = input.cursor() + text.chars().count();
        *input = Input::new(format!("{before}{text}{after}")).with_cursor(cursor);
    }
}

pub(in crate::ui) fn split_at_cursor(input: &Input) -> (&str, &str) {
    let text = input.value();
    text.split_at(text.char_indices().nth(input.cursor()).map_or(text.len(), |(at, _)| at))
}
