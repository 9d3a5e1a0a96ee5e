//! What must be true of a machine at rest, whatever has happened on it.

use std::collections::BTreeSet;
use std::fs;

use sybra::testing::ScriptedModel;

use crate::machine::{Machine, poll, text};

const USERS_WORK: &str = "
    echo one >mine && git add mine && git commit -qm Mine
    echo stashed >mine && git stash -q
    echo staged >mine && git add mine && echo unstaged >mine
    echo untracked >notes";

/// A live process that a machine's commands have started.
#[derive(Debug)]
pub struct Process {
    pub pid: i32,
    pub name: String,
    pub is_jailed: bool,
}

impl Machine {
    /// Gives the checkout a stash and a staged, an unstaged and an untracked change.
    pub(super) fn begin_users_work(&self) {
        self.sh(USERS_WORK);
    }

    /// The processes whose environment or arguments name this machine's scratch folder.
    pub(super) fn processes(&self) -> Vec<Process> {
        let root = format!("{}/", self.lab.root().display());
        let describe = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let read = |name| fs::read(entry.path().join(name)).unwrap_or_default();
            let [env, args, name] = ["environ", "cmdline", "comm"]
                .map(|it| String::from_utf8_lossy(&read(it)).into_owned());
            let name = name.trim().to_owned();
            let is_jailed = name == "bwrap" || env.contains(&format!("HOME={root}state/sessions/"));
            (env.contains(&root) || args.contains(&root)).then_some(Process {
                pid,
                name,
                is_jailed,
            })
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(describe).collect()
    }

    #[track_caller]
    pub(super) fn assert_no_process_is_left(&self) {
        let are_gone = poll(|| self.processes().is_empty().then_some(()));
        assert!(are_gone.is_some(), "{:#?}", self.processes());
    }

    /// Collects garbage, and checks everything. The user's work must have been begun.
    pub(super) fn assert_whole(&self) {
        self.assert_no_process_is_left();
        self.ok(&["gc"]);
        let checkout = "git status --short; cat mine notes; git show :mine stash:mine";
        assert_eq!(self.sh(checkout), "MM mine\n?? notes\nunstaged\nuntracked\nstaged\nstashed");
        let fsck = "for dir in .git ../state/repos/*/work.git; do
            [ ! -d $dir ] || git --git-dir=$dir fsck --no-dangling --no-progress; done";
        assert_eq!(self.sh(fsck), "");
        assert_eq!(self.sh("find .git -name '*.lock'; tmux list-sessions 2>/dev/null || :"), "");
        self.assert_sessions_are_at_rest();
        self.assert_no_secret_is_stored();
    }

    fn assert_sessions_are_at_rest(&self) {
        let sessions = self.list(&["ls"]);
        for session in &sessions {
            let is_live =
                ["queued", "running", "awaiting_input"].contains(&&*text(&session["status"]));
            assert!(!is_live && session["owner_pid"].is_null(), "{session:#}");
            let events = self.events(&text(&session["id"]));
            let is_in_order = events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq);
            assert!(is_in_order, "{events:#?}");
        }
        assert!(self.list(&["inbox"]).iter().all(|request| request["kind"] == "escalation"));

        let lines = |script| BTreeSet::from_iter(self.sh(script).lines().map(String::from));
        let field = |key| BTreeSet::from_iter(sessions.iter().map(|it| text(&it[key])));
        assert_eq!(
            lines("git branch --list 'sybra*' --format='%(refname:short)'"),
            field("branch")
        );
        let entries = lines("ls .git/worktrees 2>/dev/null | sed s/sybra-//");
        assert!(entries.is_subset(&field("id")), "{entries:?} belong to no session");
    }

    pub(super) fn assert_no_secret_is_stored(&self) {
        let search = format!("grep -rlaF -D skip {} ../state .git || true", ScriptedModel::KEY);
        assert_eq!(self.sh(&search), "");
    }
}
