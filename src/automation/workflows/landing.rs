//! The steps that judge a task's work and land it. Only an approved revision lands.

use std::fmt::Write;

use super::StepStatus;
use super::definition::Kind;
use super::driver::Job;
use super::progress::Report;
use super::run::Judgement;
use crate::automation::tasks::Need;
use crate::automation::{SYBRA, TaskChange, TaskStatus, forge};
use crate::{
    Approved, Error, ErrorKind, Merge, PullRequest, Result, Review, Ruling, Session, Status,
    Verdict,
};

impl Job<'_> {
    /// The task's work as it is now, if it has a worktree.
    pub async fn work(&self) -> Result<Option<Review>> {
        match self.automation.tasks().session(self.task).await? {
            Some(session) if session.info().await?.repo.is_some() => {
                session.review().await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Asks reviewers. The variable `step.ID.verdict` gets their gravest ruling.
    pub async fn review(&self) -> Result<Report> {
        let review = self.session(Need::Repository).await?.review().await?;
        let named = &self.step.config.reviewers;
        let reviewers =
            if named.is_empty() { &self.automation.sybra().settings().reviewers } else { named };
        let verdicts =
            if review.files().is_empty() { Vec::new() } else { review.verdicts(reviewers).await? };
        let mut gravest_first = [Ruling::Failed, Ruling::Broke, Ruling::Passed].into_iter();
        let ruling = gravest_first.find(|ruling| verdicts.iter().any(|it| it.ruling == *ruling));

        let findings = findings(&verdicts);
        let mut report = match ruling {
            None if verdicts.is_empty() => Report::new(StepStatus::Skipped, "nothing has changed"),
            None => Report::new(StepStatus::Skipped, &verdicts[0].summary),
            Some(Ruling::Passed) => Report::done(&findings),
            Some(_) => Report::new(StepStatus::Failed, &findings),
        };
        if let Some(ruling) = ruling {
            let (revision, by) = (review.revision().clone(), reviewers.join(", "));
            report.judgement = Some(Judgement { revision, approves: ruling == Ruling::Passed, by });
            let change = TaskChange::default().code_review(findings);
            self.automation.tasks().update_as(SYBRA, &self.task.id, change, |_, _| Ok(())).await?;
        }
        let verdict = ruling.unwrap_or(Ruling::Abstained).to_string();
        report.variables.insert(format!("step.{}.verdict", self.step.id), verdict);
        Ok(report)
    }

    /// Takes in the target's newer commits. It fails at a conflict, with a prompt as its output.
    pub async fn sync(&self) -> Result<Report> {
        let session = self.session(Need::Repository).await?;
        if let Some(project) = self.automation.projects().of(self.task).await? {
            self.automation.projects().refreshed(&project).await?;
        }
        Ok(match session.sync().await?.prompt() {
            Some(prompt) => Report::new(StepStatus::Failed, prompt),
            None => Report::default(),
        })
    }

    /// Merges, or opens a pull request. A refusal fails the step.
    pub async fn land(&self) -> Result<Report> {
        let session = self.session(Need::Repository).await?;
        let landed = match self.step.kind {
            Kind::Merge => Box::pin(self.merge(&session)).await,
            _ => Box::pin(self.propose(&session)).await,
        };
        let refused = |error| Report::needs_person(self.automation.excerpt(&format!("{error:#}")));
        Ok(landed.unwrap_or_else(refused))
    }

    async fn merge(&self, session: &Session) -> Result<Report> {
        let config = &self.step.config;
        // After a crash, the merge may have gone through with the step not recorded.
        if session.info().await?.status == Status::Merged {
            return Ok(Report::done("merged").moving(TaskStatus::Done, None));
        }
        let mut how = if config.squash { Merge::squash() } else { Merge::default() };
        if let Some(branch) = &config.into {
            how = how.onto(branch);
        }
        if let Some(message) = self.render(&config.message).await? {
            how = how.message(message);
        }
        let merged = session.merge(&self.approval(session).await?, how).await?;
        let output = format!("merged into {} as {}", merged.branch, merged.commit.short());
        Ok(Report::done(output).moving(TaskStatus::Done, None))
    }

    async fn propose(&self, session: &Session) -> Result<Report> {
        let config = &self.step.config;
        let mut request =
            if config.draft { PullRequest::default().draft() } else { PullRequest::default() };
        if let Some(title) = self.render(&config.title).await? {
            request = request.title(title);
        }
        if let Some(body) = self.render(&config.body).await? {
            request = request.body(body);
        }
        let pushed = session.pull_request(&self.approval(session).await?, request).await?;
        let url = pushed.url.unwrap_or_default();
        let report = Report::done(&url).moving(TaskStatus::InReview, None);
        Ok(Report { pull: forge::pull_in(&url), branch: Some(pushed.branch), ..report })
    }

    /// The latest word on this very revision decides. With none, the configured reviewers do.
    async fn approval(&self, session: &Session) -> Result<Approved> {
        let review = session.review().await?;
        match self.run.cursor.judgement.as_ref().filter(|it| it.revision == *review.revision()) {
            Some(Judgement { approves: true, by, .. }) => review.approve_as(by).await,
            Some(Judgement { by, .. }) => {
                Err(Error::new(ErrorKind::Rejected, format!("{by} did not pass this revision")))
            }
            None => review.judge().await,
        }
    }
}

fn findings(verdicts: &[Verdict]) -> String {
    let mut text = String::new();
    for Verdict { reviewer, ruling, summary, comments, .. } in verdicts {
        writeln!(text, "## {reviewer}: {ruling}\n\n{summary}\n").ok();
        text.extend(comments.iter().map(|comment| format!("- {comment}\n")));
    }
    text
}
