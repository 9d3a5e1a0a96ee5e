//! Loops, among them the two that everyone writes first, with the real agents.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};
use sybra::automation::{LoopRun, NewLoop};
use sybra::backend::{HostTool, HostToolCall};
use sybra::{Risk, Usd};

use super::forge::{Forge, HEAD};
use super::*;

const BABYSIT: &str = "\
# babysit PRs every 30 min
name: Babysit PRs
prompt: |
  Check open PRs. For Renovate PRs with green CI, approve and merge.
  For others, summarize blockers.
interval_sec: 1800
";

const STANDUP: &str = "\
name: Morning standup
prompt: |
  Summarize yesterday's work from the audit log. Post to #daily.
interval_sec: 86400
cron: 0 9 * * *
timezone: Europe/Warsaw
last_run_at: 2020-01-01T08:00:00Z
allowed_tools: [chat_post]
provider: codex
";

impl Office {
    async fn finished_runs(&self, id: &str, count: usize) -> Vec<LoopRun> {
        let is_logged = async || {
            let (runs, all) =
                (self.loops().history(id).await.unwrap(), self.loops().list().await.unwrap());
            let found = all.items.into_iter().find(|it| it.id == id).unwrap();
            (runs.len() >= count && found.last_run_at == Some(runs[count - 1].started_at))
                .then_some(runs)
        };
        poll(is_logged).await.unwrap()
    }
}

#[tokio::test]
async fn a_run_by_hand_moves_no_schedule_and_never_waits() {
    let office = Office::new().await;
    let (loops, hour) = (office.loops(), Duration::from_secs(3600));
    assert!(loops.create(NewLoop::new("Hasty", "true").every(hour / 61)).await.is_err());
    assert!(
        loops
            .create(NewLoop::new("Lost", "true").cron("0 9 * * *").time_zone("Mars"))
            .await
            .is_err()
    );
    let new =
        NewLoop::new("Tidy", "touch a\n@next\necho fine").every(hour).require_permissions(true);
    let made = loops.create(new.allowed_tools(["Bash(echo *)"])).await.unwrap();
    assert_eq!(made.next_run_at, Some(made.created_at.unwrap() + hour));

    let run = loops.run_now("tidy").await.unwrap();
    assert_eq!(
        (run.status, run.result.as_deref(), run.denied.len()),
        (Status::Idle, Some("fine"), 1)
    );
    assert_eq!(loops.list().await.unwrap().items[0].next_run_at, made.next_run_at);
    assert_eq!(loops.history(&made.id).await.unwrap(), [run]);
    assert_eq!(loops.disable(&made.id).await.unwrap().next_run_at, None);

    let limited = loops.create(NewLoop::new("Limited", "@unavailable").every(hour)).await.unwrap();
    assert!(
        loops.run_now(&limited.id).await.unwrap().error.unwrap().contains("provider_unavailable")
    );
    assert_eq!(office.sybra().inbox().await.unwrap(), []);
    loops.delete(&limited.id).await.unwrap();
    assert_eq!(loops.list().await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn loops_take_turns_beside_tasks_and_a_restart_repeats_no_tick() {
    let one_slot = |builder, settings: &mut Settings, _: &mut _| {
        settings.max_concurrent = Some(1);
        builder
    };
    let office = Office::with(Lab::new().await, one_slot).await;
    let task = office.add("@stall").await;
    office.tasks().start(&task).await.unwrap();
    for (id, prompt, last, enabled) in
        [("a", WAIT, 2020, true), ("b", "true", 2021, true), ("c", "true", 2019, false)]
    {
        let text = format!(
            "name: {id}\nprompt: '{prompt}'\ninterval_sec: 86400\nenabled: {enabled}\nlast_run_at: {last}-01-01\n"
        );
        office.write(&format!("loop-agents/{id}.yaml"), text);
    }
    let serving = office.serve();
    let first = poll(async || office.loops().history("a").await.unwrap().pop()).await.unwrap();
    let tree =
        office.lab.state_dir().join(format!("sessions/{}/tree", first.session.as_ref().unwrap()));
    poll(async || tree.join("begun").exists().then_some(())).await.unwrap();
    assert_eq!(office.loops().history("b").await.unwrap(), []);
    serving.stop().await;

    let office = office.restart().await;
    std::fs::write(tree.join("go"), "").unwrap();
    let serving = office.serve();
    assert_eq!(office.finished_runs("b", 1).await.len(), 1);
    let runs = office.finished_runs("a", 1).await;
    assert_eq!(
        runs.iter().map(|run| (&run.session, run.status)).collect::<Vec<_>>(),
        [(&first.session, Status::Idle)]
    );
    assert_eq!(office.loops().history("c").await.unwrap(), []);
    serving.stop().await;
    office.sybra().shutdown(Duration::ZERO).await;
}

#[tokio::test]
async fn pull_requests_are_babysat_and_written_to_only_by_name() {
    let merge = |head| Turn::host_tool("pr_merge", json!({ "number": 1, "head": head }));
    let turns = [
        Turn::host_tool("pr_list", json!({})),
        Turn::host_tool("pr_approve", json!({ "number": 1, "head": HEAD })),
        merge("2".repeat(40)),
        merge(HEAD.into()),
        Turn::host_tool("pr_comment", json!({ "number": 2, "body": "--web `x`" })),
        Turn::text("Merged 1; 2 fails."),
    ];
    let mut lab = Lab::with_script(Script::new(turns)).await;
    let forge = Forge::behind(&mut lab).await;
    forge.set(1, "renovate", "renovate/dep", "OPEN", "SUCCESS");
    forge.set(2, "ada", "topic", "OPEN", "FAILURE");
    let office = Office::with(lab, |builder, settings, _| {
        *settings = Settings::default();
        builder
    });
    let office = office.await;

    let file = office.write("loop-agents/babysit.yaml", BABYSIT);
    let run = office.loops().run_now("babysit").await.unwrap();
    let results = tool_results(&office.sybra().get(run.session.unwrap()).await.unwrap()).await;
    assert!(
        results[0].1.contains("renovate") && results[0].1.contains(r#""result":"failed""#),
        "{results:?}"
    );
    assert!(
        forge.changes().is_empty() && std::fs::read_to_string(file).unwrap().starts_with(BABYSIT)
    );

    let new = NewLoop::new("Babysit", "/babysit-prs").every(Duration::from_secs(1800));
    let named = office
        .loops()
        .create(new.allowed_tools(["pr_approve", "pr_merge", "pr_comment"]))
        .await
        .unwrap();
    let run = office.loops().run_now(named.id).await.unwrap();
    assert!(
        run.cost_usd > Usd::ZERO && run.result.as_deref() == Some("Merged 1; 2 fails."),
        "{run:?}"
    );
    assert!(office.lab.model().requests().last().unwrap().mentions("opened by Renovate"));
    let changes = forge.changes();
    let names = Vec::from_iter(changes.iter().map(|(name, _)| &**name));
    assert_eq!(names, ["addPullRequestReview", "mergePullRequest", "addComment"]);
    assert_eq!(
        (&changes[1].1["expectedHeadOid"], &changes[2].1["body"]),
        (&json!(HEAD), &json!("--web `x`"))
    );
}

#[derive(Clone, Default)]
struct Chat(Arc<Mutex<Vec<Value>>>);

#[async_trait]
impl HostTool for Chat {
    fn name(&self) -> &str {
        "chat_post"
    }

    fn description(&self) -> &str {
        "Posts a message."
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object", "properties": { "text": { "type": "string" } } })
    }

    fn risk(&self) -> Risk {
        Risk::Red
    }

    async fn call(&self, call: HostToolCall) -> sybra::Result<String> {
        self.0.lock().unwrap().push(call.input);
        Ok("posted".into())
    }
}

#[tokio::test]
async fn the_stand_up_reads_the_audit_log_and_posts_once() {
    let post = json!({ "text": "One task was added." });
    let turns =
        [Turn::host_tool("audit_log", json!({})), Turn::host_tool("chat_post", post.clone())];
    let (lab, chat) = (Lab::with_script(Script::new(turns)).await, Chat::default());
    let office = Office::with(lab, |builder, _, _| builder.host_tool(chat.clone())).await;
    office.tasks().create(NewTask::new("Paint the shed").status(TaskStatus::New)).await.unwrap();
    office.write("loop-agents/standup.yaml", STANDUP);

    let serving = office.serve();
    let runs = office.finished_runs("standup", 1).await;
    serving.stop().await;
    assert_eq!(*chat.0.lock().unwrap(), [post], "{runs:?}");
    assert!(
        office.lab.model().requests().last().unwrap().body.to_string().contains("Paint the shed")
    );
    let next = office.loops().list().await.unwrap().items[0].next_run_at.unwrap();
    assert!(
        next > runs[0].started_at
            && ["T07:00", "T08:00"].iter().any(|nine| next.to_string().contains(nine))
    );
}
