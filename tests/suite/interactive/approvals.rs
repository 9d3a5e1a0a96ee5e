//! Tool calls, questions and plans, answered in the pane or from the inbox.

use serde_json::json;
use sybra::backend::{Advice, Approver, async_trait};
use sybra::{Request, Result};

use super::*;

for_each_agent!(
    either_side_answers_a_call,
    a_call_is_not_shown_before_the_policy_has_seen_it,
    either_side_answers_a_question,
    either_side_answers_a_plan,
);

async fn either_side_answers_a_call(agent: Agent) {
    let script = Script::new(["touch a", "touch b", "touch c"].map(Turn::shell))
        .on("Then more", [Turn::shell("touch d")]);
    let bench = Bench::scripted(agent, script).await;
    let pane = Pane::open(bench.chat("work").ask(Ask::Yellow)).await;
    pane.choose(dialog(agent), "1").await;

    for (command, answer) in
        [("touch b", Answer::reject("use staging")), ("touch c", Answer::approve())]
    {
        pane.frame_where(command, |frame| {
            frame.contains(dialog(agent))
                && frame.rsplit("touch").next().unwrap().starts_with(&command[5..])
        })
        .await;
        assert_eq!(pane.session.info().await.unwrap().status, Status::AwaitingInput);
        assert_eq!(bench.answer(&pane.session, answer).await.summary, format!("Bash: {command}"));
    }
    pane.hides(dialog(agent)).await;
    settles_as(&pane.session, Status::Idle).await;
    assert!(bench.last_request().mentions("use staging"));

    pane.session.send("Then more").await.unwrap();
    pane.choose(dialog(agent), "\x1b").await;
    settles_as(&pane.session, Status::Idle).await;
    assert_eq!(inside(&pane.session, "ls").await, "a\nc");
    let expected = [
        "approved by terminal",
        "rejected by tester",
        "approved by tester",
        "rejected by terminal",
    ];
    assert_eq!(verdicts(&bench).await, expected);
    pane.finish().await;
}

/// Thinks until it is told to stop, and then refuses `touch no`.
struct Slow(tokio::sync::watch::Receiver<bool>);

#[async_trait]
impl Approver for Slow {
    async fn advise(&self, request: &Request) -> Result<Advice> {
        self.0.clone().wait_for(|is_done| *is_done).await.unwrap();
        let is_refused = request.summary.ends_with("touch no");
        Ok(if is_refused { Advice::Deny("not that".into()) } else { Advice::Abstain })
    }
}

async fn a_call_is_not_shown_before_the_policy_has_seen_it(agent: Agent) {
    let lab = Lab::with_script(Script::new(["touch no", "touch yes"].map(Turn::shell))).await;
    let (done, thinking) = tokio::sync::watch::channel(false);
    let sybra = lab.builder().approver(Slow(thinking)).open().await.unwrap();
    let bench = Bench { agent, sybra, lab };
    let pane = Pane::open(bench.chat("work")).await;
    until("the approver", async || done.receiver_count() > 1).await;
    pane.shows("touch no").await;
    pane.press("1").await;
    assert!(!pane.shows(agent.pick("❯\u{a0}1", "› 1")).await.contains(dialog(agent)));

    done.send(true).unwrap();
    settles_as(&pane.session, Status::Idle).await;
    assert_eq!(inside(&pane.session, "ls").await, "yes");
    assert_eq!(verdicts(&bench).await, ["rejected by approver", "approved by policy"]);
    assert!(bench.last_request().mentions("not that"));
    pane.finish().await;
}

async fn either_side_answers_a_question(agent: Agent) {
    let ask = |text: &str| Turn::question(text, ["Red", "Blue"]);
    let bench = Bench::scripted(agent, Script::new([ask("Which wall?"), ask("Which door?")])).await;
    // Of Codex's models, only this older one waits for the answer.
    let run = bench.chat("paint").model(agent.pick("sonnet", "gpt-5.5"));
    let pane = Pane::open(run.ask(Ask::Yellow)).await;
    pane.shows("2. Blue").await;
    pane.session.send("1\r").await.unwrap();
    let request = bench.answer(&pane.session, Answer::reply(["ultramarine"])).await;
    assert_eq!(request.summary, "Which wall?");

    pane.choose("Which door?", "2").await;
    settles_as(&pane.session, Status::Idle).await;
    assert_eq!(verdicts(&bench).await, ["answered by tester", "answered by terminal"]);
    let audit = bench.sybra.audit(Default::default()).await.unwrap();
    assert!(audit.iter().any(|entry| entry.data["answers"] == json!(["Blue"])), "{audit:#?}");
    let request = bench.last_request();
    assert!(request.mentions("ultramarine") && request.user_texts().contains(&"1\r"));
    pane.finish().await;
}

#[tokio::test]
async fn a_typed_message_answers_a_question_that_codex_does_not_wait_on() {
    let turns = [Turn::question("Which wall?", ["Red", "Blue"]), Turn::text("Asked.")];
    let script = Script::new(turns).on("ultramarine", [Turn::text("Painted.")]);
    let bench = Bench::scripted(Agent::Codex, script).await;
    let pane = Pane::open(bench.chat("paint").ask(Ask::Yellow)).await;
    next_request(&pane.session).await;
    pane.shows("Worked for").await;
    pane.enter("ultramarine").await;
    pane.replies("Painted.").await;
    assert_eq!(verdicts(&bench).await, ["answered by terminal"]);
    pane.finish().await;
}

async fn either_side_answers_a_plan(agent: Agent) {
    let offer = agent.pick("Would you like to proceed?", "Implement this plan?");
    for by in ["tester", "terminal"] {
        let hold = Hold::new();
        let early = || Turn::write("early", "x\n");
        let bench = Bench::scripted(agent, Script::new([early().held(&hold)])).await;
        let pane = Pane::open(bench.chat("improve").ask(Ask::Red).plan()).await;
        soon("the first request", hold.reached()).await;
        let late = vec![Turn::write("late", "x\n"), Turn::text("Built.")];
        bench
            .lab
            .model()
            .set(Script::new([vec![early()], bench.proposal("Plan A\n"), late].concat()));
        hold.release();

        assert_eq!(next_request(&pane.session).await.summary, "Plan A\n");
        if by == "terminal" {
            pane.choose(offer, "1").await;
        } else {
            pane.shows(offer).await;
            bench.answer(&pane.session, Answer::approve()).await;
        }
        pane.hides("1. Yes").await;
        assert_eq!(result(&pane.session).await, "Built.");
        assert_eq!(inside(&pane.session, "ls").await, "late");
        assert!(verdicts(&bench).await.contains(&format!("approved by {by}")));
        pane.finish().await;
    }
}
