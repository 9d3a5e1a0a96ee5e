//! The terminal of a person at a [`Machine`].

use crate::machine::{Machine, SYBRA, finish, poll};

/// A shell in a tmux server of its own, in the machine's repository.
pub struct Screen<'a>(&'a Machine);

impl<'a> Screen<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let (screen, dir) =
            (Self(machine), std::path::Path::new(SYBRA).parent().unwrap().display());
        let shell = format!("env -u TMUX PATH='{dir}':\"$PATH\" PS1='$ ' sh");
        screen.tmux(&["-f", "/dev/null", "new-session", "-d", "-x", "100", "-y", "50", &shell]);
        screen
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        finish(self.0.command("tmux", &[&["-L", "user"], args].concat()).spawn().unwrap()).stdout
    }

    pub fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", &format!("{line}\r")]);
    }

    /// Waits until `part` is on the screen, and returns all of it.
    #[track_caller]
    pub fn shows(&self, part: &str) -> String {
        let now = || self.tmux(&["capture-pane", "-p", "-J"]);
        poll(|| Some(now()).filter(|screen| screen.contains(part)))
            .unwrap_or_else(|| panic!("`{part}` never appeared on:\n{}", now()))
    }

    /// Waits until the last line holds `prompt` after `earlier` has appeared, and answers it.
    #[track_caller]
    pub fn answer(&self, earlier: &str, prompt: &str, line: &str) {
        let is_asked = |screen: &String| {
            screen.trim_end().lines().last().is_some_and(|last| last.contains(prompt))
        };
        poll(|| Some(self.shows(earlier)).filter(is_asked))
            .unwrap_or_else(|| panic!("`{prompt}` was never asked on:\n{}", self.shows("")));
        self.enter(line);
    }

    pub fn has_colour(&self) -> bool {
        self.tmux(&["capture-pane", "-p", "-e"]).contains("\x1b[3")
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}
