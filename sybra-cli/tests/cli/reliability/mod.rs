//! The promises under crashes, faults, load and bad input. `scripts/soak` runs the same tests at a
//! larger scale.
#![cfg(target_os = "linux")]

mod crashes;
mod faults;
mod floods;
mod formats;
mod fuzz;
mod invariants;
mod limits;
mod load;
mod orphans;
mod privacy;
mod stored;

use std::path::PathBuf;

use serde_json::Value;

use crate::machine::{Machine, finish, text};

/// The number in the variable `SYBRA_SOAK_{name}`, or else the one for the short form.
fn scale(name: &str, short: usize) -> usize {
    std::env::var(format!("SYBRA_SOAK_{name}")).map_or(short, |value| value.parse().unwrap())
}

fn seeded() -> fastrand::Rng {
    fastrand::Rng::with_seed(scale("SEED", 1) as u64)
}

/// A machine whose `claude` is `agent.sh`.
fn with_shell_agent() -> Machine {
    let mut machine = Machine::new([]);
    machine.install("claude", include_str!("agent.sh"));
    machine
}

/// Runs `body` in a process that runs nothing else, started through `wrapper`.
fn alone(wrapper: &[&str], body: impl FnOnce()) {
    const MARK: &str = "SYBRA_TEST_IS_ALONE";
    let test = std::thread::current().name().unwrap().to_owned();
    if std::env::var(MARK).is_ok_and(|marked| marked == test) {
        return body();
    }
    #[expect(clippy::disallowed_methods, reason = "the test starts itself")]
    let mut command = std::process::Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap()).env(MARK, &test);
    let output = command.args(["--exact", &test, "--nocapture"]).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
    stderr.lines().for_each(report);
}

/// Says what was measured, or skipped.
#[expect(clippy::print_stderr, reason = "the long form shows its figures")]
fn report(line: impl std::fmt::Display) {
    eprintln!("{line}");
}

impl Machine {
    fn list(&self, args: &[&str]) -> Vec<Value> {
        serde_json::from_value(self.json(args)).unwrap()
    }

    fn events(&self, id: &str) -> Vec<Value> {
        let lines = self.ok(&["logs", id, "--json"]);
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The output of a script that runs in the session's jail.
    #[track_caller]
    fn inside(&self, id: &str, script: &str) -> String {
        self.ok(&["exec", id, "--", "sh", "-ec", script]).trim_end().to_owned()
    }

    /// A path in the state folder.
    fn state(&self, path: &str) -> PathBuf {
        self.lab.state_dir().join(path)
    }

    /// Writes a file in the state folder, as the user would.
    fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.state(path).parent().unwrap()).unwrap();
        std::fs::write(self.state(path), content).unwrap();
    }

    /// Runs a command under a cap on its memory and processor time.
    fn capped(&self, args: &[&str]) -> crate::machine::Ran {
        let capped = ["-c", r#"ulimit -d 1000000; ulimit -t 60; exec "$@""#, "sh"];
        let args = [&capped[..], &[crate::machine::SYBRA], args].concat();
        finish(self.command("sh", &args).spawn().unwrap())
    }

    /// The message and hint of a command that must fail with both.
    #[track_caller]
    fn refusal(&self, args: &[&str]) -> String {
        let error = self.capped(&[&["--json"], args].concat()).exits(1).error();
        assert!(error["hint"].is_string(), "{args:?} names no next step: {error}");
        format!("{}; {}", text(&error["message"]), text(&error["hint"]))
    }

    #[track_caller]
    fn assert_resumes(&self, id: &str) {
        let session = self.json(&["send", id, "do: git status"]);
        assert_eq!(session["status"], "idle", "{session:#}");
    }
}
