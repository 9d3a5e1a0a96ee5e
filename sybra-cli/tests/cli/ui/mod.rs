//! The dashboard under a real tmux. With `SYBRA_CAPTURES` naming a folder, screens are saved there.

mod agents;
mod automation;
mod landing;
mod limits;

use std::ops::Deref;
use std::time::Duration;

use crate::machine::{Machine, poll};
use crate::screen::Screen;

/// A terminal of 80x24 on which `sybra ui` is running.
struct Dashboard<'a>(Screen<'a>);

impl<'a> Dashboard<'a> {
    fn open(machine: &'a Machine) -> Self {
        Self::open_with(machine, "")
    }

    /// Opens it with `variables` before the command.
    fn open_with(machine: &'a Machine, variables: &str) -> Self {
        let ui = Self(Screen::new(machine));
        ui.resize(80, 24);
        ui.enter(&format!(
            "a=$(stty -g); {variables} sybra ui; echo exit $?; [ $a = $(stty -g) ] && echo re''stored"
        ));
        ui.shows("1 Sessions");
        ui
    }

    fn resize(&self, columns: usize, rows: usize) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
    }

    /// Presses keys, by tmux's names for them, with spaces between.
    fn press(&self, keys: &str) {
        for key in keys.split(' ') {
            self.tmux(&["send-keys", key]);
            if key == "Escape" {
                // A key that is read together with an Escape counts as that key with Alt.
                let before = self.tmux(&["capture-pane", "-p", "-e"]);
                (0..20).take_while(|_| self.tmux(&["capture-pane", "-p", "-e"]) == before).count();
            }
        }
    }

    fn paste(&self, text: &str) {
        self.tmux(&["set-buffer", "--", text]);
        self.tmux(&["paste-buffer", "-p"]);
    }

    /// Answers the request that shows `part` with `key`, again if that came too soon to count.
    #[track_caller]
    fn respond(&self, part: &str, key: &str) {
        const TOO_SOON: &str = "only just appeared";
        loop {
            self.shows(part);
            std::thread::sleep(Duration::from_millis(900));
            self.press("F1");
            let before = self.hides(TOO_SOON);
            self.press(key);
            let after = poll(|| Some(self.shows("")).filter(|screen| *screen != before));
            if !after.expect("the key does something").contains(TOO_SOON) {
                return;
            }
        }
    }

    /// Waits until `part` has left the screen, and returns all of it.
    #[track_caller]
    fn hides(&self, part: &str) -> String {
        poll(|| Some(self.shows("")).filter(|screen| !screen.contains(part)))
            .unwrap_or_else(|| panic!("`{part}` stayed on:\n{}", self.shows("")))
    }

    /// Waits for `part`, and saves the screen under `name`.
    #[track_caller]
    fn capture(&self, name: &str, part: &str) -> String {
        let screen = self.shows(part);
        if let Some(dir) = std::env::var_os("SYBRA_CAPTURES") {
            let styled = self.tmux(&["capture-pane", "-p", "-e", "-N"]);
            std::fs::write(std::path::Path::new(&dir).join(name), styled).unwrap();
        }
        screen
    }

    fn quit(&self) {
        self.press("q");
        assert!(self.shows("restored").contains("exit 0"));
    }
}

impl<'a> Deref for Dashboard<'a> {
    type Target = Screen<'a>;

    fn deref(&self) -> &Screen<'a> {
        &self.0
    }
}
