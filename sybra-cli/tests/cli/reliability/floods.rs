//! An agent that takes too much of anything harms only its own session.

use serde_json::Value;
use sybra::testing::Lab;
use sybra::{Ask, ErrorKind, Status};

use super::{report, with_shell_agent};
use crate::machine::{Machine, assert_has, text, until};

/// Prints one request, for the tool `$1`, with a command of `$2` bytes.
const REQUEST: &str = r#"large() {
    printf '{"type":"control_request","request_id":"%s","request":{"subtype":"can_use_tool",' $3
    printf '"tool_name":"%s","input":{"command":"' $1; head -c $2 /dev/zero | tr '\0' x; echo '"}}}'
}"#;

impl Machine {
    /// Has the agent run a script whose output is its own, and gives the session as it settles.
    fn flood(&self, script: &str, flags: &[&str]) -> Value {
        self.commit("flood", &format!("{REQUEST}\n{script}"));
        self.run(&[&["run", "--json", "do: . ./flood >&3"], flags].concat()).json()
    }

    fn denials(&self, session: &Value) -> Vec<String> {
        let events = self.events(&text(&session["id"])).into_iter();
        events.filter(|it| it["type"] == "denied").map(|it| text(&it["reason"])).collect()
    }
}

#[tokio::test]
async fn a_flood_of_output_fails_only_its_own_run() {
    let lab = Lab::new().await;
    let sybra = lab.open_with(|settings| settings.max_output = 1 << 20).await;
    let start = |script| sybra.conversation(script).provider("scripted").ask(Ask::Never).start();
    let flood = start("@events 1000000000").await.unwrap();
    let quiet = start("@events 1000").await.unwrap();
    assert_eq!(quiet.settled().await.unwrap().status, Status::Idle);
    let error = flood.settled().await.unwrap().into_result().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooLarge, "{error:#}");
    let journal = lab.state_dir().join(format!("state/journals/{}.ndjson", flood.id()));
    assert!(journal.metadata().unwrap().len() < 4 << 20);
}

#[test]
fn requests_past_a_hundred_are_denied() {
    let machine = with_shell_agent();
    let flood = "do: for n in $(seq 110); do request $n touch$n; done; sleep 600";
    let id = &machine.id(&["run", flood, "--detach"]);
    let denied = || machine.events(id).iter().filter(|event| event["type"] == "denied").count();
    until("ten denials", || (denied() == 10).then_some(()));
    assert_eq!(machine.list(&["inbox"]).len(), 100);
}

#[test]
fn a_huge_line_takes_little_memory() {
    let machine = with_shell_agent();
    let session =
        machine.flood("head -c 100000000 /dev/zero; echo; ask true 1", &["--detach", "--ask=all"]);
    machine.request();
    let status = std::fs::read_to_string(format!("/proc/{}/status", session["owner_pid"])).unwrap();
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap();
    assert!(peak.parse::<usize>().unwrap() < 90_000, "{peak} KiB");
}

#[test]
fn requests_count_as_output() {
    let machine = with_shell_agent();
    machine.configure("agent: {max_output: 1M}");
    let session = machine.flood("large Other 300000 a; large Other 300000 b; sleep 600", &[]);
    assert_has(&text(&session["error"]["message"]), &["more than 1 MiB"]);
    assert_eq!(machine.json(&["run", "do: say Hello"])["status"], "idle");
}

#[test]
fn an_agent_that_reads_no_answers_fails() {
    let machine = with_shell_agent();
    let flood =
        |count| machine.flood(&format!("yes $(large mcp__sybra__a 1 a) | head -n {count}"), &[]);
    assert_eq!(flood(5000)["status"], "idle");
    assert_has(&text(&flood(1_000_000_000)["error"]["message"]), &["stopped reading"]);
}

#[test]
fn the_audit_log_takes_only_so_much_from_one_jail() {
    let machine = with_shell_agent();
    let script =
        "for n in $(seq 11); do large Other 7000000 $n; read -r a; echo $a >>answers; done";
    let session = machine.flood(script, &["--ask=never"]);
    assert_eq!(machine.denials(&session), ["this sandbox has made over 64 MiB of requests"]);
    let count = "grep -c allow answers; grep -c deny answers";
    assert_eq!(machine.inside(&text(&session["id"]), count), "9\n2");
}

/// No name is looked up, since none is granted.
#[test]
fn hosts_past_1024_are_denied_without_a_record() {
    let machine = with_shell_agent();
    let session = machine.json(&["new", "Work"]);
    let said = machine.inside(&text(&session["id"]), "curl -s 'http://host[1-1030].test/'");
    assert_eq!(said.matches("over 1024 different hosts").count(), 6);
    assert_eq!(machine.denials(&session).len(), 1024);
}

#[test]
fn a_jail_is_held_to_its_memory_and_processes() {
    let machine = with_shell_agent();
    let quiet = &machine.id(&["run", "--detach", "do: ask touch made"]);
    machine.configure("sandbox: {memory: 64M, processes: 30}");
    let modest =
        machine.run(&["run", "--json", "do: head -c 10000000 /dev/zero | tail; sleep 0 & wait"]);
    if modest.code != 0
        && [&modest.stdout, &modest.stderr].iter().any(|it| it.contains("cgroup v2"))
    {
        return report("skipped: this machine delegates no cgroup v2, so limits are refused");
    }
    modest.exits(0);
    for greedy in ["head -c 300000000 /dev/zero | tail", "for n in $(seq 60); do sleep 600 & done"]
    {
        let session = machine.run(&["run", "--json", &format!("do: {greedy}")]).exits(1).json();
        assert_eq!(session["status"], "failed");
        machine.assert_resumes(&text(&session["id"]));
    }
    machine.ok(&["approve", &text(&machine.request()["id"])]);
    assert_eq!(machine.json(&["wait", quiet])["status"], "idle");
    machine.assert_no_process_is_left();
}
