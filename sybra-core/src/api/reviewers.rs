//! Running one reviewer, with a throw-away copy of the revision to work in.

use std::panic::AssertUnwindSafe;
use std::path::Path;

use async_trait::async_trait;
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::scratch::Scratch;
use super::{Review, Session};
use crate::backend::{Command, Consultation, Output, ReviewContext, Reviewer};
use crate::model::{
    Ask, Commit, Error, ErrorKind, FileChange, Hunk, Mode, ObjectId, Result, Ruling, Verdict,
    path_text,
};
use crate::store::SessionRecord;

/// The most comments in a verdict, and the most characters in its summary or in one of them.
const MAX_COMMENTS: usize = 200;
const MAX_TEXT: usize = 60_000;

/// The most characters of the session's messages that a reviewer is given as the task.
const MAX_TASK: usize = 60_000;

/// A reviewer's verdict on `review`. If the reviewer breaks, that is its verdict.
pub(super) async fn consult(
    reviewer: &dyn Reviewer,
    review: &Review,
    record: &SessionRecord,
) -> Result<Verdict> {
    let cx = Context { review, record, task: task(review, record).await?, copy: OnceCell::new() };
    let outcome = AssertUnwindSafe(async { reviewer.review(&cx).await }).catch_unwind().await;
    if let Some(copy) = cx.copy.into_inner()
        && let Err(error) = copy.remove().await
    {
        tracing::warn!(%error, "cannot remove a reviewer's copy; gc will try again");
    }
    let mut verdict = match outcome {
        Ok(Ok(verdict)) => verdict,
        Ok(Err(error)) => Verdict::new(Ruling::Broke, format!("{error:#}")),
        Err(_) => Verdict::new(Ruling::Broke, "it panicked"),
    };
    verdict.reviewer = reviewer.name().to_owned();
    verdict.comments.truncate(MAX_COMMENTS);
    for text in verdict.comments.iter_mut().map(|c| &mut c.text).chain([&mut verdict.summary]) {
        *text = format!("{:.MAX_TEXT$}", review.session.engine.store.redactor().text(text));
    }
    Ok(verdict)
}

/// What the session's runs were told, in order, or its title if it has had none.
async fn task(review: &Review, record: &SessionRecord) -> Result<String> {
    let mut told = Vec::new();
    for run in &record.runs {
        let messages = review.session.engine.store.messages(&record.id, run.number).await?;
        told.extend(messages.into_iter().map(|(message, _)| message.text));
    }
    Ok(if told.is_empty() {
        record.title.clone()
    } else {
        format!("{:.MAX_TASK$}", told.join("\n\n"))
    })
}

struct Context<'a> {
    review: &'a Review,
    record: &'a SessionRecord,
    task: String,
    copy: OnceCell<Scratch>,
}

impl Context<'_> {
    async fn copy(&self) -> Result<&Session> {
        let Review { session, revision, .. } = self.review;
        let make = || session.scratch(revision);
        Ok(&self.copy.get_or_try_init(make).await?.session)
    }

    /// A provider that is usable and did not write the change, or failing that the one that did.
    async fn second_opinion(&self) -> Result<String> {
        let engine = &self.review.session.engine;
        let author = match self.record.runs.last() {
            Some(run) => run.options.provider.clone(),
            None => return engine.default_provider(),
        };
        Ok(self.review.session.other_provider(&author).await?.unwrap_or(author))
    }
}

impl crate::backend::Sealed for Context<'_> {}

#[async_trait]
impl ReviewContext for Context<'_> {
    fn task(&self) -> &str {
        &self.task
    }

    fn checks(&self) -> &[String] {
        &self.record.config.checks
    }

    fn base(&self) -> &ObjectId {
        self.review.base()
    }

    fn commits(&self) -> &[Commit] {
        self.review.commits()
    }

    fn files(&self) -> &[FileChange] {
        self.review.files()
    }

    async fn hunks(&self, path: &Path) -> Result<Vec<Hunk>> {
        self.review.hunks(path).await
    }

    async fn patch(&self) -> Result<Vec<u8>> {
        self.review.patch().await
    }

    async fn file_patch(&self, path: &Path) -> Result<Vec<u8>> {
        self.review.file_patch(path).await
    }

    async fn content(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        let path = path.to_owned();
        let read = self.review.read(move |objects, summary| {
            let Some(file) = objects.entry(&summary.revision, &path)? else { return Ok(None) };
            let too_large = format!("`{}` is too large to read", path_text(&path));
            objects.content(&file)?.map(Some).ok_or(Error::new(ErrorKind::TooLarge, too_large))
        });
        read.await
    }

    async fn exec(&self, command: Command) -> Result<Output> {
        self.copy().await?.exec(command).output().await
    }

    async fn agent(&self, question: Consultation) -> Result<Value> {
        let Consultation { prompt, schema, provider, model, max_cost } = question;
        let provider = match provider {
            Some(provider) => provider,
            None => self.second_opinion().await?,
        };
        let mut run = self.copy().await?.run(prompt).provider(provider).output_schema(schema);
        run = run
            .mode(Mode::Headless)
            .ask(Ask::Never)
            .unattended()
            .unqueued()
            .host_tools(None::<String>);
        if let Some(model) = model {
            run = run.model(model);
        }
        if let Some(cap) = max_cost {
            run = run.max_cost(cap);
        }
        let info = run.start().await?.settled().await?;
        // The copy is gone by the time anyone reads this, so no hint may point at it.
        let why = info.escalation_reason.map_or(info.status.as_str(), |reason| reason.as_str());
        let silent =
            Error::new(ErrorKind::Agent, format!("the reviewing agent gave no answer: {why}"));
        info.output.ok_or(info.error.unwrap_or(silent))
    }
}
