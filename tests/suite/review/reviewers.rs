//! Reviewers, and the approvals that they give or withhold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;
use sybra::backend::{ReviewContext, Reviewer, async_trait};
use sybra::testing::{Script, Turn};
use sybra::{Ask, Checks, Comment, ErrorKind, Result, Ruling, Settings, Verdict};

use super::*;

/// Does what the file `verdict` of the revision says, and counts its calls.
#[derive(Clone, Default)]
struct Obedient(Arc<AtomicUsize>);

#[async_trait]
impl Reviewer for Obedient {
    fn name(&self) -> &str {
        "obedient"
    }

    async fn review(&self, cx: &dyn ReviewContext) -> Result<Verdict> {
        self.0.fetch_add(1, Ordering::SeqCst);
        match cx.content("verdict".as_ref()).await?.unwrap_or_default().trim_ascii() {
            b"pass" => Ok(Verdict::pass(cx.task())),
            b"fail" => Ok(Verdict::fail("\necho pass >verdict")),
            b"stay" => Ok(Verdict::fail("No")),
            b"abstain" => Ok(Verdict::abstain("no opinion")),
            b"error" => Err(Error::invalid("out of order")),
            _ => panic!("no verdict"),
        }
    }
}

async fn with_reviewer(reviewer: impl Reviewer, change: impl FnOnce(&mut Settings)) -> Bench {
    let Bench { lab, .. } = Bench::new().await;
    let mut settings = Settings::default();
    settings.reviewers = vec![reviewer.name().into()];
    change(&mut settings);
    Bench { sybra: lab.builder().settings(settings).reviewer(reviewer).open().await.unwrap(), lab }
}

async fn judge(session: &Session) -> Result<Approved> {
    session.review().await.unwrap().judge().await
}

#[tokio::test]
async fn only_a_pass_approves() {
    let bench = with_reviewer(Obedient::default(), |_| {}).await;
    let session = bench.session("true").await;
    for verdict in ["fail", "abstain", "error", "panic"] {
        work(&session, &format!("echo {verdict} >verdict")).await;
        assert_eq!(judge(&session).await.unwrap_err().kind(), ErrorKind::Rejected, "{verdict}");
    }
    work(&session, "echo pass >verdict").await;
    let approved = judge(&session).await.unwrap();
    assert_eq!((approved.by(), &*approved.verdicts()[0].summary), ("obedient", "Do the task"));
}

#[tokio::test]
async fn with_nothing_to_judge_by_there_is_no_approval() {
    let bench = Bench::new().await;
    let session = bench.session("touch one").await;
    let error = judge(&session).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Rejected && error.message().contains("checks"), "{error}");
    let unknown = session.review().await.unwrap().verdicts(&["nobody"]).await;
    assert_eq!(unknown.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_required_reviewer_gates_a_person_and_runs_once_for_a_revision() {
    let reviewer = Obedient::default();
    let bench =
        with_reviewer(reviewer.clone(), |s| s.required_reviewers = vec!["Obedient".into()]).await;
    let session = bench.session("true").await;
    for verdict in ["abstain", "fail", "fail"] {
        work(&session, &format!("echo {verdict} >verdict")).await;
        let refused = session.review().await.unwrap().approve_as("ada").await;
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Rejected);
    }
    assert_eq!(reviewer.0.load(Ordering::SeqCst), 2);

    work(&session, "echo pass >verdict").await;
    assert!(session.review().await.unwrap().verdicts(&["obedient"]).await.unwrap()[0].passed());
    assert_eq!(judge(&session).await.unwrap().by(), "obedient");
    assert_eq!(approve(&session).await.by(), "ada");
    assert_eq!(reviewer.0.load(Ordering::SeqCst), 3);
}

#[tokio::test]
async fn the_repositorys_checks_run_on_a_copy_and_are_not_the_agents_to_change() {
    let config = r#"mkdir .sybra; echo 'checks = ["touch litter; cat answer; grep -q right answer"]' >.sybra/config.toml"#;
    let bench = Bench::with(config).await;
    bench.sybra.repository(bench.lab.repo()).await.unwrap().trust().await.unwrap();
    let session =
        bench.session(r#"echo wrong >answer; echo 'checks = ["true"]' >.sybra/config.toml"#).await;
    let verdict = session.review().await.unwrap().verdicts(&["checks"]).await.unwrap().remove(0);
    assert!(
        verdict.ruling == Ruling::Failed && verdict.summary.ends_with("exited with 1\nwrong"),
        "{verdict:?}"
    );

    work(&session, "echo right >answer").await;
    assert_eq!(judge(&session).await.unwrap().by(), "checks");
    assert_eq!(changed(&session).await, [".sybra/config.toml", "answer"]);
    assert_eq!(bench.sh("ls ../state/sessions").await, session.id().as_str());
}

#[tokio::test]
async fn a_check_sees_only_the_revision() {
    let bench = with_reviewer(Checks::new(["test -e ignored"]), |_| {}).await;
    let session = bench.session("echo ignored >.gitignore; touch ignored").await;
    assert_eq!(judge(&session).await.unwrap_err().kind(), ErrorKind::Rejected);
    work(&session, "rm .gitignore").await;
    assert_eq!(judge(&session).await.unwrap().by(), "checks");
}

#[tokio::test]
async fn a_check_that_hangs_fails() {
    let checks = Checks::new(["sleep 600"]).timeout(Duration::from_secs(2));
    let bench = with_reviewer(checks, |_| {}).await;
    let error = judge(&bench.session("touch one").await).await.unwrap_err();
    assert!(error.message().contains("did not finish"), "{error}");
}

#[tokio::test]
async fn refining_sends_the_findings_until_the_change_passes_or_the_limit() {
    let reviewer = Obedient::default();
    let bench = with_reviewer(reviewer.clone(), |_| {}).await;
    let start = |script: &str| {
        bench.sybra.session(bench.lab.repo(), script).provider("scripted").ask(Ask::Never).start()
    };

    let session = start("echo fail >verdict").await.unwrap();
    assert_eq!(session.refine(0).await.unwrap_err().kind(), ErrorKind::Rejected);
    let approved = session.refine(3).await.unwrap();
    assert_eq!(approved.revision(), session.review().await.unwrap().revision());
    assert_eq!(reviewer.0.load(Ordering::SeqCst), 2);

    let stubborn = start("echo stay >verdict").await.unwrap();
    assert_eq!(stubborn.refine(2).await.unwrap_err().kind(), ErrorKind::Rejected);
}

#[tokio::test]
async fn the_other_real_agent_reviews_a_copy_and_comments_on_lines() {
    for (author, api) in [("scripted", "/messages"), ("claude", "/responses")] {
        let comment = json!({ "path": "new.txt", "line": 1, "text": "Spell it right" });
        let answer = json!({ "passed": false, "summary": "A typo", "comments": [comment] });
        let reviewing =
            [Turn::shell("tr a-z A-Z <new.txt; touch litter"), Turn::text(answer.to_string())];
        let script = Script::new([Turn::shell("echo helo >new.txt"), Turn::text("Done")]);
        let lab = Lab::with_script(script.on("You are reviewing", reviewing)).await;
        let start = lab
            .open()
            .await
            .session(lab.repo(), "echo helo >new.txt # Greet the world")
            .provider(author);
        let session = start.ask(Ask::Never).start().await.unwrap();
        session.settled().await.unwrap().into_result().unwrap();

        let verdict = session.review().await.unwrap().verdicts(&["agent"]).await.unwrap().remove(0);
        assert_eq!((verdict.ruling, &*verdict.summary), (Ruling::Failed, "A typo"));
        assert_eq!(verdict.comments, [Comment::new("new.txt", 1, "Spell it right")]);
        let asked = lab.model().requests().pop().unwrap();
        assert!(asked.path.contains(api), "{}", asked.path);
        let body = asked.body.to_string();
        assert!(["Greet the world", "+helo", "HELO"].iter().all(|part| body.contains(part)));
        assert_eq!(changed(&session).await, ["new.txt"]);
    }
}
