//! Many sessions at once.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use futures::TryStreamExt;
use serde_json::Value;
use sybra::testing::{Lab, Turn};
use sybra::{Answer, Ask, EventKind, Merge, Status, Sybra};

use super::{alone, report, scale, seeded, with_shell_agent};
use crate::machine::{Machine, poll, text};

/// How many people answer, review and merge at once.
const PEOPLE: usize = 3;

/// The call that an agent asks for in a round. It writes a file that is the session's own.
fn call(round: impl std::fmt::Display) -> String {
    format!("echo {round} >>$(basename $(dirname $PWD)).log")
}

/// Starts sessions that want more turns than they may have, and has people race to answer them.
/// Whoever ends a session at its cap reviews and merges it.
fn race(machine: &Machine, providers: &[&str], prompt: &str, rounds: usize) -> Vec<String> {
    let start = Instant::now();
    machine.begin_users_work();
    let cap = rounds.to_string();
    let run = ["run", prompt, "--detach", "--ask", "all", "--max-turns", &cap, "--provider"];
    let ids = Vec::from_iter(providers.iter().map(|it| machine.id(&[&run[..], &[it]].concat())));

    let (answers, merged) = (Mutex::new(BTreeMap::new()), AtomicUsize::new(0));
    let answer = |request: Value| {
        let (id, session) = (text(&request["id"]), &text(&request["session"]));
        let is_capped = request["kind"] == "escalation";
        let ran = machine.run(&[if is_capped { "reject" } else { "approve" }, &id, "--json"]);
        if ran.code != 0 {
            return assert_eq!(ran.error()["kind"], "not_found", "{ran:#?}");
        }
        *answers.lock().unwrap().entry(id).or_insert(0) += 1;
        if is_capped {
            machine.ok(&["review", session]);
            machine.ok(&["merge", session]);
            merged.fetch_add(1, Ordering::Relaxed);
        }
    };
    let person = |mut random: fastrand::Rng| {
        while merged.load(Ordering::Relaxed) < ids.len() {
            let is_over = || merged.load(Ordering::Relaxed) == ids.len();
            let inbox =
                poll(|| Some(machine.list(&["inbox"])).filter(|it| !it.is_empty() || is_over()));
            let mut inbox = inbox.unwrap_or_else(|| panic!("{}", machine.ok(&["ls"])));
            random.shuffle(&mut inbox);
            inbox.into_iter().take(10).for_each(answer);
        }
    };
    std::thread::scope(|scope| {
        let mut random = seeded();
        for random in std::iter::repeat_with(|| random.fork()).take(PEOPLE) {
            scope.spawn(move || person(random));
        }
    });

    let answers = answers.into_inner().unwrap();
    assert!(answers.values().all(|count| *count == 1), "{answers:?}");
    assert_eq!(answers.len(), ids.len() * (rounds + 1));
    assert_eq!(machine.lab.model().requests().len(), ids.len() * rounds);
    for id in &ids {
        let log = std::fs::read_to_string(machine.lab.repo().join(format!("{id}.log"))).unwrap();
        assert!(log.lines().eq((1..=rounds).map(|round| round.to_string())), "{log}");
        let events = machine.events(id);
        assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
        assert_eq!(events.iter().filter(|event| event["type"] == "answered").count(), rounds + 1);
    }
    machine.assert_whole();
    report(format!("{} sessions, {} requests, {:?}", ids.len(), answers.len(), start.elapsed()));
    ids
}

#[test]
fn scripted_agents_lose_no_event_pass_no_cap_and_get_one_answer() {
    let (machine, rounds) = (with_shell_agent(), scale("ROUNDS", 2));
    let prompt = format!(
        "do: for n in $(seq 9999); do model; for m in $(seq 50); do say $n.$m; done; ask 'echo' $n '{}'; done",
        call("").trim_start_matches("echo ")
    );
    for id in race(&machine, &vec!["claude"; scale("SESSIONS", 4)], &prompt, rounds) {
        let events = machine.events(&id).into_iter().filter(|event| event["type"] == "assistant");
        let expected = (1..=rounds).flat_map(|n| (1..=50).map(move |m| format!("{n}.{m}")));
        assert!(events.map(|event| text(&event["text"])).eq(expected));
    }
}

#[test]
fn real_agents_pass_no_cap_and_get_one_answer() {
    let rounds = scale("ROUNDS", 2);
    let machine = Machine::new((1..=rounds + 1).map(|round| Turn::shell(call(round))));
    let providers = ["claude", "codex"].into_iter().cycle().take(scale("AGENTS", 2));
    race(&machine, &Vec::from_iter(providers), "Count", rounds);
}

/// Takes a session from its start to its removal, with another handle doing the person's part.
async fn live(lab: &Lab, owner: &Sybra, person: &Sybra) {
    let prompt = format!("{}\n@events 500", call(1));
    let builder = owner.session(lab.repo(), prompt).provider("scripted").ask(Ask::All);
    let session = person.get(builder.start().await.unwrap().id().as_str()).await.unwrap();
    session.paused().await.unwrap();
    let request = session.requests().await.unwrap().remove(0);
    person.answer(request.id, Answer::approve()).await.unwrap();
    assert_eq!(session.settled().await.unwrap().status, Status::Idle);
    let events: Vec<_> = session.history(1).try_collect().await.unwrap();
    let said = events.into_iter().filter_map(|event| match event.kind {
        EventKind::Assistant { text } => Some(text),
        _ => None,
    });
    assert!(said.eq((1..=500).map(|n| format!("event {n}"))));
    let approved = session.review().await.unwrap().approve_as("tester").await.unwrap();
    session.merge(&approved, Merge::squash()).await.unwrap();
    session.remove().await.unwrap();
}

#[test]
fn a_process_that_owns_session_after_session_stays_flat() {
    alone(&[], || {
        let Machine { lab, runtime } = &Machine::new([]);
        let (owner, person) = runtime.block_on(async { (lab.open().await, lab.open().await) });
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let wave = || {
            let lives = (0..scale("SESSIONS", 3)).map(|_| live(lab, &owner, &person));
            runtime.block_on(futures::future::join_all(lives));
            runtime.block_on(async { tokio::join!(owner.drained(), person.drained()) });
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            let memory = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
            let megabytes = memory.unwrap().parse::<usize>().unwrap() / 1024;
            report(format!("{} descriptors, {megabytes} MiB", descriptors()));
            (descriptors(), megabytes)
        };
        let (start, first) = (Instant::now(), wave());
        let mut last = wave();
        while start.elapsed() < Duration::from_secs(scale("SECONDS", 0) as u64) {
            last = wave();
        }
        assert!(poll(|| (descriptors() <= first.0).then_some(())).is_some(), "{first:?} {last:?}");
        assert!(last.1 <= first.1 * 2 + 16, "{first:?} {last:?}");
    });
}
