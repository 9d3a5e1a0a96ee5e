//! `SIGKILL` at random moments of every step of a session's life.

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sybra::{HostEnv, Mode};

use super::{report, scale, seeded, with_shell_agent};
use crate::machine::{Machine, Ran, SYBRA, poll, text};

/// Who is killed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    /// The command that the user typed.
    Command,
    /// That and the session's owner.
    Owner,
    /// All that runs in a jail: the agent, or a script of Sybra's.
    Jail,
    /// The tmux server.
    Tmux,
    /// All of those, and each `git` that they have started.
    Everyone,
}

struct Assassin {
    random: fastrand::Rng,
    /// About how long each step takes.
    spans: BTreeMap<String, Duration>,
    kills: BTreeMap<(String, Victim), usize>,
}

/// Names the session for which this test's own process is to [`embed`] the library.
const EMBEDS: &str = "SYBRA_TEST_EMBEDS";

const WORKFLOW: &str = "
trigger: {on: task.created}
steps:
  - id: work
    type: run_agent
    config: {needs_worktree: true, prompt: 'do: touch {{ task.title }}'}
    next: [{goto: check}]
  - {id: check, type: review, next: [{goto: land}]}
  - {id: land, type: merge, config: {squash: true}}
";

#[test]
fn a_kill_at_any_moment_loses_and_leaves_nothing() {
    if let Ok(id) = std::env::var(EMBEDS) {
        return embed(&id).unwrap_or_else(|error| {
            report(format!("{error}\nhint: {}", error.hint().unwrap()));
            std::process::exit(1)
        });
    }
    let mut assassin = Assassin { random: seeded(), spans: [].into(), kills: [].into() };
    while assassin.kills.values().sum::<usize>() < scale("KILLS", 5) {
        let machine = with_shell_agent();
        machine.commit(".sybra/config.toml", "checks = ['true']");
        machine.ok(&["trust", "--yes"]);
        machine.begin_users_work();
        assassin.follow_a_session(&machine);
        assassin.follow_an_interactive_session(&machine);
        assassin.follow_a_workflow(&machine);
        report(format!("{} kills", assassin.kills.values().sum::<usize>()));
    }
    report(format!("{:?}", assassin.kills));
}

/// Runs an agent on a terminal of this process's own, as a program that embeds the library does.
fn embed(id: &str) -> sybra::Result<()> {
    let env = HostEnv::capture();
    let builder = sybra::builder(env.get("SYBRA_HOME").unwrap(), env.clone());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let sybra = builder.open().await?;
        let session = sybra.get(id).await?;
        session.run("Hello").mode(Mode::Interactive).runner("pty").start().await?;
        sybra.drained().await;
        session.settled().await?.into_result().map(drop)
    })
}

impl Assassin {
    /// Takes one session through its life. Each command is struck, and then given again.
    fn follow_a_session(&mut self, machine: &Machine) {
        self.strike_until(machine, &["new", "Work"], || !machine.list(&["ls"]).is_empty());
        let made = machine.list(&["ls"]).first().map(|session| text(&session["id"]));
        let id = &made.unwrap_or_else(|| machine.id(&["new", "Work"]));
        let holds = |files: &str| assert_eq!(machine.inside(id, "cat *.txt | xargs"), files);
        machine.inside(id, "echo s >s; git stash -qu; git branch side stash; echo 0 >0.txt");

        let work = "do: for n in 1 2 3; do model; echo $n >$n.txt; git add $n.txt; \
            git commit --allow-empty -m $n; say $n; done";
        self.strike(machine, &["run", "--session", id, work]);
        for said in machine.events(id).iter().filter(|event| event["type"] == "assistant") {
            machine.inside(id, &format!("git cat-file -e HEAD:{}.txt", text(&said["text"])));
        }
        machine.ok(&["run", "--session", id, work]);
        holds("0 1 2 3");

        machine.inside(id, "echo 4 >4.txt; git add 4.txt; git commit -qm 4; echo 5 >5.txt");
        self.strike(machine, &["review", id]);
        assert_eq!(machine.json(&["review", id])["files"].as_array().unwrap().len(), 6);

        let before = machine.list(&["checkpoints", id]).len();
        machine.inside(id, "echo 6 >6.txt");
        self.strike(machine, &["rewind", id, &before.to_string()]);
        machine.ok(&["rewind", id, &before.to_string()]);
        holds("0 1 2 3");
        machine.ok(&["rewind", id, &(before + 1).to_string()]);
        holds("0 1 2 3 4 5 6");

        self.strike(machine, &["rm", "--force", id]);
        machine.ok(&["rm", "--force", id]);
        self.strike(machine, &["restore", id]);
        machine.ok(&["restore", id]);
        holds("0 1 2 3 4 5 6");
        assert_eq!(machine.inside(id, "git show stash^3:s side^3:s | xargs"), "s s");
        machine.assert_resumes(id);
        machine.inside(id, "git stash clear; git branch -qD side");

        let has_landed = || !machine.sh("git ls-tree --name-only HEAD 6.txt").is_empty();
        self.strike_until(machine, &["merge", id, "--yes"], has_landed);
        if !has_landed() {
            machine.ok(&["merge", id, "--yes"]);
        }
        self.strike(machine, &["gc"]);
        machine.assert_whole();
        assert_eq!(machine.sh("cat *.txt | xargs"), "0 1 2 3 4 5 6");
        assert_eq!(machine.list(&["ls"]), [""; 0]);
    }

    fn follow_an_interactive_session(&mut self, machine: &Machine) {
        let id = &machine.session_with("echo kept >kept");
        for runner in ["tmux", "pty"] {
            self.strike(machine, &[runner, id]);
            crate::machine::finish(spawn(machine, &[runner, id])).exits(0);
            machine.assert_no_process_is_left();
            assert_eq!(machine.inside(id, "cat kept; git show HEAD:typed"), "kept\ntyped");
            machine.inside(id, "git rm -q typed; git commit -qm Untyped");
        }
        machine.assert_whole();
        machine.ok(&["rm", "--force", id]);
    }

    fn follow_a_workflow(&mut self, machine: &Machine) {
        machine.save("workflows/land.yaml", WORKFLOW);
        let task = machine.id(&["task", "create", "--title", "landed"]);
        let file = || std::fs::read_to_string(machine.state(&format!("tasks/{task}.md"))).unwrap();
        let has_ended = || {
            ["done", "human-required"].iter().any(|it| file().contains(&format!("\nstatus: {it}")))
        };
        self.strike_until(machine, &["serve"], has_ended);

        let mut serve = machine.command(SYBRA, &["serve"]).stderr(Stdio::null()).spawn().unwrap();
        poll(|| has_ended().then_some(()));
        kill(serve.id().cast_signed(), Signal::TERM);
        serve.wait().unwrap();
        assert!(file().contains("\nstatus: done"), "{}", file());
        machine.assert_whole();
        assert_eq!(machine.sh("ls landed; git log --format=%s -- landed"), "landed\nlanded");
    }

    fn strike(&mut self, machine: &Machine, args: &[&str]) {
        self.strike_until(machine, args, || false);
    }

    /// Gives a command again and again, each time with a kill, until it has had its effect.
    fn strike_until(&mut self, machine: &Machine, args: &[&str], is_done: impl Fn() -> bool) {
        use Victim::{Command, Everyone, Jail, Owner, Tmux};
        let victims = match args[0] {
            "serve" => &[Owner, Everyone][..],
            "new" | "gc" => &[Command, Owner, Everyone],
            "tmux" => &[Command, Owner, Jail, Tmux, Everyone],
            "run" => &[Command, Owner, Jail, Everyone],
            _ => &[Command, Jail, Everyone],
        };
        for _ in 0..scale("REPEATS", 1) {
            let victim = *self.random.choice(victims).unwrap();
            if !self.strike_once(machine, args, victim, &is_done) || is_done() {
                break;
            }
        }
        // Half of the time, the next command has to cope without a collection.
        if self.random.bool() {
            machine.assert_whole();
        }
    }

    /// Starts a command and kills a victim at some moment of it. Says whether it was in time.
    fn strike_once(
        &mut self,
        machine: &Machine,
        args: &[&str],
        victim: Victim,
        is_done: impl Fn() -> bool,
    ) -> bool {
        let span = self.spans.entry(args[0].into()).or_insert(Duration::from_millis(300));
        let (moment, start) = (span.mul_f64(self.random.f64()), Instant::now());
        let mut child = spawn(machine, args);
        let was_struck = loop {
            // The owner of a run in tmux outlives the command.
            let has_ended = child.try_wait().unwrap().is_some();
            if has_ended && (args[0] != "tmux" || machine.processes().is_empty()) {
                break false;
            }
            if args == ["serve"] && is_done() {
                child.kill().unwrap();
                break false;
            }
            if start.elapsed() >= moment && victim.kill(machine, child.id().cast_signed()) {
                break true;
            }
            std::thread::sleep(Duration::from_millis(if has_ended { 20 } else { 2 }));
        };
        *span = if was_struck { span.mul_f64(1.2) } else { start.elapsed() };
        *self.kills.entry((args[0].into(), victim)).or_default() += usize::from(was_struck);

        let Ran { code, stderr, .. } = crate::machine::finish(child);
        report(format!("{} after {moment:?}: {victim:?}, exit {code}", args[0]));
        // A command that outlives the victim says what to do next.
        assert!(code <= 0 || (was_struck && code == 1 && stderr.contains("hint: ")), "{stderr}");
        // A jail that was starting just as all its keepers died is left for the next command.
        if victim == Victim::Everyone && machine.processes().iter().any(|it| it.name == "bwrap") {
            poll(|| {
                machine.processes().is_empty().then_some(()).or_else(|| {
                    machine.ok(&["gc"]);
                    None
                })
            });
        }
        machine.assert_no_process_is_left();
        was_struck
    }
}

/// Starts a command, or for the name of a runner and a session, an interactive run.
fn spawn(machine: &Machine, args: &[&str]) -> Child {
    match *args {
        ["tmux", id] => {
            machine.spawn(&["run", "--session", id, "--mode=interactive", "--detach", "Hello"])
        }
        ["pty", id] => {
            let (program, thread) = (std::env::current_exe().unwrap(), std::thread::current());
            let test = ["--exact", thread.name().unwrap(), "--nocapture"];
            machine.command(program.to_str().unwrap(), &test).env(EMBEDS, id).spawn().unwrap()
        }
        _ => machine.spawn(args),
    }
}

impl Victim {
    /// Says whether there was such a process.
    fn kill(self, machine: &Machine, command: i32) -> bool {
        let mut doomed = machine.processes();
        doomed.retain(|process| match self {
            Self::Command => process.pid == command,
            Self::Owner => process.name == "sybra",
            Self::Jail => process.is_jailed,
            Self::Tmux => process.name == "tmux: server",
            Self::Everyone => true,
        });
        doomed.iter().filter(|process| kill(process.pid, Signal::KILL)).count() > 0
    }
}

fn kill(pid: i32, signal: Signal) -> bool {
    kill_process(Pid::from_raw(pid).unwrap(), signal).is_ok()
}
