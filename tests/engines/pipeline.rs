//! What must work the same on every engine.
#![allow(clippy::unwrap_used, clippy::print_stdout, reason = "these are tests")]

use sybra::backend::{Command, Launch, Runner, Sandbox, Stdio};
use sybra::sandboxes::conformance;
use sybra::testing::{Script, ScriptedAgent, ScriptedModel, Turn};
use sybra::{Answer, Ask, ErrorKind, Escalation, Gc, HostEnv, Merge, Mode, Piped, Status};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::*;
use crate::shell::Shell;

pub async fn the_sandbox_conforms(engine: Engine<impl Sandbox>) {
    let rig = Rig::new(engine).await;
    let env =
        rig.env().clone().with("PATH", format!("/usr/bin:{}", rig.env().get("PATH").unwrap()));
    let report = conformance::run(&env, rig.engine.make()).await;
    println!("{report}");
    assert!(report.passed());
}

pub async fn claude_works_from_the_prompt_to_the_merge(engine: Engine<impl Sandbox>) {
    let commit = "echo $FROM_IMAGE >a.txt && git add . && git commit -qm 'Add a'";
    let first = [Turn::shell(format!("{commit} && env")), Turn::text("first done")];
    let second = [Turn::write("b.txt", "b\n"), Turn::text("second done")];
    let rig = Rig::with_script(engine, Script::new(first).on("Go on", second)).await;
    let sybra = rig.sybra().await;
    let session = sybra.session(rig.repo(), "Add a file").max_turns(3).start().await.unwrap();
    let approve = async || {
        let info = soon("a request", session.paused()).await.unwrap();
        assert_eq!(info.status, Status::AwaitingInput, "{:?}", info.error);
        let request = session.requests().await.unwrap().remove(0);
        sybra.answer(&request.id, Answer::approve()).await.unwrap();
    };
    approve().await;
    let label = rig.label().await;
    assert_eq!(result(&session).await, "first done");
    let seen = rig.model().requests().pop().unwrap();
    assert!(seen.mentions("FROM_IMAGE=yes") && !seen.mentions(ScriptedModel::KEY));
    until("the jail is gone", async || rig.listed(&label).await.is_empty()).await;

    session.send("Go on").await.unwrap();
    approve().await;
    let capped = settles_as(&session, Status::Escalated).await;
    assert_eq!(capped.escalation_reason, Some(Escalation::TurnsExhausted));
    session.resume().await.unwrap();
    assert_eq!(result(&session).await, "second done");
    assert!(rig.model().requests().pop().unwrap().mentions("first done"));
    assert_eq!(changed(&session).await, "a.txt b.txt");

    session.rewind(1).await.unwrap();
    assert_eq!(inside(&session, "ls; git status --short").await, "README.md\na.txt");
    let approved = session.review().await.unwrap().approve_as("tester").await.unwrap();
    session.merge(&approved, Merge::rebase()).await.unwrap();
    assert_eq!(rig.sh("cat a.txt; git log -1 --format=%s").await, "yes\nAdd a");
    assert_eq!(notices(&session).await, "");
    session.remove().await.unwrap();
}

pub async fn an_interactive_run_is_typed_into_and_reviewed_live(engine: Engine<impl Sandbox>) {
    let rig = Rig::new(engine).await;
    let sybra = rig.engine.open(rig.builder().provider(Shell), rig.env()).await;
    for runner in ["pty", "tmux"] {
        let session = sybra.session(rig.repo(), "Hello").provider("sh").mode(Mode::Interactive);
        let session = session.runner(runner).ask(Ask::Never).start().await.unwrap();
        settles_as(&session, Status::Idle).await;
        let terminal = session.terminal().await.unwrap();
        terminal.write(b"echo $FROM_IMAGE-typed | tee typed.txt\r").await.unwrap();
        until("the echo", async || terminal.frame().await.unwrap().contains("yes-typed")).await;
        until_changed(&rig.sybra().await.get(session.id()).await.unwrap(), "typed.txt").await;
        session.stop().await.unwrap();
    }
}

pub async fn a_lost_jail_leaves_a_conversation_to_resume(engine: Engine<impl Sandbox>) {
    let first = [Turn::shell("echo kept >kept.txt"), Turn::shell("touch waiting; sleep 100")];
    let script = Script::new(first).on("Go on", [Turn::shell("rev kept.txt"), Turn::text("done")]);
    let rig = Rig::with_script(engine, script).await;
    let sybra = rig.sybra().await;
    let session =
        sybra.session(rig.repo(), "The word is plum").ask(Ask::Never).start().await.unwrap();
    until_changed(&session, "kept.txt waiting").await;
    let name = rig.listed(&rig.label().await).await;
    rig.sh(&format!("{} {name}", rig.engine.remove)).await;

    settles_as(&session, Status::Interrupted).await;
    let notices = notices(&session).await;
    assert!(notices.contains(&name), "{notices}");
    session.send("Go on").await.unwrap();
    assert_eq!(result(&session).await, "done");
    let last = rig.model().requests().pop().unwrap();
    assert!(
        last.mentions("The word is plum") && last.mentions("echo kept") && last.mentions("tpek")
    );
}

pub async fn a_stop_keeps_the_work(engine: Engine<impl Sandbox>) {
    let rig = Rig::new(engine).await;
    let script = "echo 1 >work; sleep 600";
    let session = rig.scripted(&rig.sybra().await, script).start().await.unwrap();
    until_changed(&session, "work").await;
    let label = rig.label().await;
    session.stop().await.unwrap();
    settles_as(&session, Status::Stopped).await;
    assert_eq!(changed(&session).await, "work");
    until("the jail is gone", async || rig.listed(&label).await.is_empty()).await;
}

pub async fn ports_lead_in_and_out(engine: Engine<impl Sandbox>) {
    const BRIDGE: &str = r#"
import socket, sys
server = socket.create_server(("127.0.0.1", 7000)); print("ready", flush=True)
client, outward = server.accept()[0], socket.create_connection(("localhost", int(sys.argv[1])))
while chunk := client.recv(1 << 16): outward.sendall(chunk)"#;
    let rig = Rig::new(engine).await;
    let (sybra, database) = (rig.sybra().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let port = database.local_addr().unwrap().port();
    rig.configure(&sybra, &[("config.toml", &format!("host_ports = [{port}]"))]).await;
    let session = rig.scripted(&sybra, "ports").create().await.unwrap();
    let bridge = Command::new("python3").args(["-c", BRIDGE, &port.to_string()]);
    let (mut process, execution) = session.exec(bridge).start().await.unwrap();
    BufReader::new(process.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();

    let sent: Vec<u8> = (0..=250).cycle().take(20 << 20).collect();
    let send = async {
        let mut client = TcpStream::connect(session.publish(7000).await.unwrap()).await.unwrap();
        client.write_all(&sent).await.unwrap();
    };
    let mut received = Vec::new();
    let receive = async { database.accept().await.unwrap().0.read_to_end(&mut received).await };
    soon("the round trip", async { tokio::join!(send, receive) }).await.1.unwrap();
    assert!(received == sent);
    assert_eq!(execution.finish().await.unwrap(), 0);
}

pub async fn what_is_missing_is_named(engine: Engine<impl Sandbox>) {
    let rig = Rig::new(engine).await;
    let lacking = (rig.engine.sandbox)(rig.env(), "localhost/absent:1");
    let unset = rig.scripted(&rig.open().await, "true").sandbox(lacking.name()).start().await;
    assert!(unset.unwrap_err().hint().unwrap().contains("sandbox.image"));
    let error =
        rig.scripted(&open(rig.builder(), lacking).await, "true").start().await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Sandbox && error.message().contains(rig.engine.no_image),
        "{error}"
    );
    assert_eq!(rig.sh("ls ../state/sessions").await, "");

    let session = rig.sybra().await.conversation("Hello").provider("codex").start().await.unwrap();
    let error = settles_as(&session, Status::Failed).await.error.unwrap();
    assert!(error.message().contains("image has no `codex`"), "{error}");

    rig.commit(".gitattributes", "README.md filter=hosts\n").await;
    rig.sh("git config filter.hosts.clean 'command -v tmux >/dev/null && cat'").await;
    let error = match rig.scripted(&rig.sybra().await, "true").start().await {
        Ok(session) => settles_as(&session, Status::Failed).await.error.unwrap(),
        Err(error) => error,
    };
    assert!(error.message().contains("filter `hosts` cannot run"), "{error}");
}

pub async fn gc_reaps_what_a_killed_owner_left(engine: Engine<impl Sandbox>) {
    if let Ok(repo) = std::env::var("OWNER_OF") {
        let env = HostEnv::capture();
        let builder = sybra::builder(env.get("SYBRA_HOME").unwrap(), env.clone());
        let sybra = engine.open(builder.provider(ScriptedAgent::new()), &env).await;
        let session = sybra.session(repo, "echo work >work; sleep 600").provider("scripted");
        panic!("{:?}", session.ask(Ask::Never).start().await.unwrap().settled().await);
    }
    let rig = Rig::new(engine).await;
    let this_test = std::thread::current().name().unwrap().to_owned();
    let owner = Command::new(std::env::current_exe().unwrap()).args(["--exact", &this_test]);
    let owner = owner.envs(rig.env().iter()).env("OWNER_OF", rig.repo());
    let (sybra, owner) =
        (rig.sybra().await, Piped.start(Launch::new(owner, Stdio::Pipes)).await.unwrap());
    until("a session starts", async || !sybra.list().await.unwrap().is_empty()).await;
    let session = sybra.get(sybra.list().await.unwrap().remove(0).id).await.unwrap();
    until_changed(&session, "work").await;
    let label = rig.label().await;
    let runs = async || !rig.sh(&format!("{}{label}", rig.engine.running)).await.is_empty();
    assert!(runs().await);

    owner.aborter()();
    owner.wait().await;
    until("the jail ends by itself", async || !runs().await).await;
    let report = sybra.gc(Gc::default()).await.unwrap();
    assert_eq!((report.errors.len(), report.orphans.len()), (0, 1));
    assert_eq!(rig.listed(&label).await, "");
    settles_as(&session, Status::Interrupted).await;
    assert_eq!(inside(&session, "cat work").await, "work");
}
