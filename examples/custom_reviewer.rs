//! A `Reviewer` of your own, made a condition of landing. This one objects to debug output.

use sybra::backend::{ReviewContext, Reviewer, async_trait};
use sybra::testing::Lab;
use sybra::{Ask, Comment, ErrorKind, LineKind, Merge, Result, Settings, Verdict};

struct NoDebugOutput;

#[async_trait]
impl Reviewer for NoDebugOutput {
    fn name(&self) -> &str {
        "no-debug-output"
    }

    async fn review(&self, cx: &dyn ReviewContext) -> Result<Verdict> {
        let mut comments = Vec::new();
        for file in cx.files() {
            for line in cx.hunks(&file.path).await?.into_iter().flat_map(|hunk| hunk.lines) {
                if let (LineKind::Added, Some(number)) = (line.kind, line.new)
                    && line.text.contains("console.log")
                {
                    comments.push(Comment::new(&file.path, number, "Remove this."));
                }
            }
        }
        Ok(match comments.is_empty() {
            true => Verdict::pass("no debug output"),
            false => Verdict::fail("debug output was left in").with_comments(comments),
        })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::new().await;
    let mut settings = Settings::default();
    settings.required_reviewers.push("no-debug-output".into());
    let sybra = lab.builder().reviewer(NoDebugOutput).settings(settings).open().await?;

    let session = sybra.session(lab.repo(), "echo 'console.log(1)' >app.js").provider("scripted");
    let session = session.ask(Ask::Never).start().await?;
    session.settled().await?.into_result()?;
    let refusal = session.review().await?.approve_as("ada").await.expect_err("it logs");
    println!("{refusal}");
    assert_eq!(refusal.kind(), ErrorKind::Rejected);

    session.send("echo 'start()' >app.js").await?;
    session.settled().await?.into_result()?;
    session.merge(&session.review().await?.approve_as("ada").await?, Merge::squash()).await?;
    assert_eq!(lab.sh("cat app.js").await, "start()");
    Ok(())
}
