//! Several attempts at one task, side by side. The smallest change that passes the checks lands.

use futures::future::try_join_all;
use sybra::testing::Lab;
use sybra::{Approved, Ask, Checks, ErrorKind, Merge, Result, Session};

/// The scripted agent runs its prompt. With a real one, these would differ by provider or model.
const ATTEMPTS: [&str; 3] =
    ["echo 41 >answer", "echo 42 >answer; seq 100 >notes", "echo 42 >answer"];

/// The lines that an attempt changed and its approval, if it passes.
async fn score(session: &Session) -> Result<Option<(u32, Approved)>> {
    session.settled().await?;
    let review = session.review().await?;
    let size = review.files().iter().map(|file| file.added + file.removed).sum();
    match review.judge().await {
        Ok(approved) => Ok(Some((size, approved))),
        Err(error) if error.kind() == ErrorKind::Rejected => Ok(None),
        Err(error) => Err(error),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let lab = Lab::new().await;
    let sybra = lab.builder().reviewer(Checks::new(["grep -qx 42 answer"])).open().await?;
    let start =
        |prompt| sybra.session(lab.repo(), prompt).provider("scripted").ask(Ask::Never).start();
    let sessions = try_join_all(ATTEMPTS.map(start)).await?;

    let scores = try_join_all(sessions.iter().map(score)).await?;
    let (size, best) =
        scores.into_iter().flatten().min_by_key(|(size, _)| *size).expect("one passes");
    sybra.get(best.session()).await?.merge(&best, Merge::squash()).await?;
    try_join_all(sessions.iter().map(Session::discard)).await?;

    println!("Session {} landed, with {size} line changed.", best.session());
    assert_eq!(lab.sh("ls; cat answer").await, "README.md\nanswer\n42");
    Ok(())
}
