//! How commands and library calls grow, from a usual size to ten times that.

use std::fmt::Write;
use std::process::Stdio;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use sybra::automation::{Automation, AutomationSettings, NewTask};

use crate::rig::{Rig, cli};
use crate::table::Growth;

impl Rig {
    /// Times each command, in which `ID` stands for `id`.
    async fn time_commands(&self, growth: &mut Growth, id: &str, commands: &[&str]) {
        for command in commands {
            let args: Vec<_> =
                command.split(' ').map(|arg| if arg == "ID" { id } else { arg }).collect();
            growth.time(command, async || self.cli(&args).await).await;
        }
    }
}

pub async fn past_sessions() {
    let (rig, mut growth) = (Rig::new().await, Growth::default());
    let (session, sybra) = (rig.session(&rig.repo()).await, &rig.sybra);
    for more in [1000, 9000] {
        let live = async |_| sybra.conversation("Past").create().await?.remove().await.map(drop);
        stream::iter(0..more)
            .map(live)
            .buffer_unordered(4)
            .try_collect::<()>()
            .await
            .expect("sessions");
        rig.settle().await;
        let commands = ["ls", "ls --all", "show ID", "exec ID -- true", "inbox", "audit", "gc"];
        rig.time_commands(&mut growth, session.id().as_str(), &commands).await;
        growth.time("Sybra::list_all", async || sybra.list_all().await.expect("a list")).await;
        growth.time("Sybra::events", async || sybra.events().await.expect("a stream")).await;
    }
    growth.print("1,000 and 10,000 past sessions");
}

pub async fn live_sessions() {
    let (rig, mut growth) = (Rig::with_fake_agent().await, Growth::default());
    let start = async || rig.sybra.session(rig.repo(), "wait").start().await.expect("a session");
    for more in [2, 42] {
        stream::iter(0..more).for_each(async |_| drop(start().await)).await;
        growth.time("SessionBuilder::start", start).await;
        let id = rig.sybra.list().await.expect("a list").remove(0).id;
        rig.time_commands(&mut growth, id.as_str(), &["ls", "show ID", "inbox", "review ID"]).await;
    }
    rig.sybra.shutdown(Duration::from_secs(1)).await;
    growth.print("5 and 50 live sessions");
}

pub async fn siblings() {
    let (rig, mut growth, mut id) = (Rig::new().await, Growth::default(), String::new());
    for more in [50, 450] {
        for _ in 0..more {
            let info = rig.session(&rig.repo()).await.info().await.expect("a record");
            id = info.id.to_string();
            std::fs::write(info.worktree.expect("a tree").join(&id), "new").expect("a file");
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
        growth.once("show ID, after edits", rig.cli(&["show", &id])).await;
        rig.time_commands(&mut growth, &id, &["show ID", "ls"]).await;
    }
    growth.print("50 and 500 unmerged sessions");
}

pub async fn transcript() {
    let (rig, mut growth) = (Rig::with_fake_agent().await, Growth::default());
    for prompt in ["mix 24000", "mix 240000"] {
        let session = rig.sybra.conversation(prompt).start().await.expect("a session");
        session.settled().await.expect("it ends");
        let last = session.last_seq().await.expect("a number");
        let (id, count) = (session.id().as_str(), async |seq| session.history(seq).count().await);
        rig.time_commands(&mut growth, id, &["logs ID", "logs ID --json", "show ID"]).await;
        growth.time("Session::history, all", async || count(1).await).await;
        growth.time("Session::history, the last 100", async || count(last - 99).await).await;
    }
    growth.print("100 MB and 1 GB of transcript");
}

pub async fn tasks() {
    let (rig, mut growth) = (Rig::new().await, Growth::default());
    let automation = Automation::open(rig.builder(), AutomationSettings::default()).await;
    let (tasks, mut id) = (automation.expect("it opens").tasks(), String::new());
    for more in [500, 4500] {
        for n in 0..more {
            id = tasks.create(NewTask::new(format!("Task {n}"))).await.expect("a task").id;
        }
        rig.time_commands(&mut growth, &id, &["task list", "task get ID", "task board"]).await;
        growth.time("Tasks::list", async || tasks.list().await.expect("a list")).await;
    }
    growth.print("500 and 5,000 tasks");
}

pub async fn change() {
    let mut growth = Growth::default();
    for count in [500, 5000] {
        let rig = Rig::new().await;
        let write = |from| {
            format!(
                "for n in $(seq {count}); do mkdir -p $((n % 50)); seq {from} 200 | sed s/^/$n./ >$((n % 50))/$n; done"
            )
        };
        rig.sh(&format!("{}; git add .; git -c gc.auto=0 commit -qm Files", write(1))).await;
        land(&rig, &mut growth, &write(20)).await;
    }
    growth.print("500 and 5,000 changed files");
}

pub async fn history() {
    let mut growth = Growth::default();
    for count in [10_000, 100_000] {
        let (rig, mut commits) = (Rig::new().await, String::new());
        for n in 0..count {
            let (who, file) =
                (format!("committer A <a@example.test> {} +0000", 1_000_000_000 + n), n % 100);
            write!(
                commits,
                "commit refs/heads/deep\n{who}\ndata 1\nc\nM 644 inline {file}\ndata 7\n{n:06}\n\n"
            )
            .ok();
        }
        std::fs::write(rig.root().join("commits"), commits).expect("a file");
        rig.sh("git fast-import --quiet <../commits; git reset -q --hard deep").await;
        land(&rig, &mut growth, "echo new >new && git add new && git commit -qm New").await;
    }
    growth.print("10,000 and 100,000 commits");
}

/// Times a session from its start to its removal, in which `script` does the work.
async fn land(rig: &Rig, growth: &mut Growth, script: &str) {
    let id = growth.once("new", rig.cli_session(&["new", "Bench"])).await;
    rig.cli(&["exec", &id, "--", "sh", "-c", script]).await;
    rig.settle().await;
    for command in ["review", "diff", "merge", "rm"] {
        growth.once(command, rig.cli(&[command, &id])).await;
    }
    rig.settle().await;
}

pub async fn idle() {
    let rig = Rig::with_fake_agent().await;
    let mut serve = rig.command(cli());
    let serve = serve.arg("serve").stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let serve = serve.expect("it starts");
    let serve_pid = serve.id().expect("it runs").to_string();
    watch("An idle `serve`", &serve_pid).await;
    let id = rig.cli_session(&["run", "--detach", "wait"]).await;
    let owner = rig.owners().await.remove(0);
    tokio::join!(watch("The same beside a live agent", &serve_pid), watch("An idle owner", &owner));
    rig.cli(&["stop", &id]).await;
    rig.settle().await;
}

/// Prints the share of a core that a process takes once it has come to rest.
async fn watch(name: &str, pid: &str) {
    const SPAN: Duration = Duration::from_secs(8);
    // A runtime's spare threads end after ten seconds, and take their counts with them.
    tokio::time::sleep(Duration::from_secs(12)).await;
    let before = processor_time(pid);
    tokio::time::sleep(SPAN).await;
    let share = processor_time(pid).saturating_sub(before).div_duration_f64(SPAN);
    println!("| {name} | {:.3}% of a core |", share * 100.0);
}

fn processor_time(pid: &str) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).expect("it runs").flatten();
    let stats = threads.filter_map(|it| std::fs::read_to_string(it.path().join("schedstat")).ok());
    Duration::from_nanos(stats.filter_map(|it| it.split(' ').next()?.parse::<u64>().ok()).sum())
}
