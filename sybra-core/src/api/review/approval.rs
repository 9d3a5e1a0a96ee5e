//! From a review to an approval, which is the only thing that can land.

use serde::Serialize;
use serde_json::json;

use super::Review;
use crate::api::Session;
use crate::api::reviewers::consult;
use crate::model::{
    AuditEntry, Error, ErrorKind, ObjectId, Result, Ruling, SessionId, Status, Verdict,
};
use crate::review::{check_verdicts, findings_message};
use crate::store::{SessionRecord, Snapshot};

/// Proof that one revision of one session was approved.
///
/// Only [`Review::judge`] and [`Review::approve_as`] make one. Whatever is landed with it is exactly
/// that revision, even if the session has moved on.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[must_use = "an approval lands nothing by itself"]
pub struct Approved {
    session: SessionId,
    #[serde(serialize_with = "serialize_id")]
    #[cfg_attr(feature = "schema", schemars(with = "ObjectId"))]
    revision: Snapshot,
    by: String,
    verdicts: Vec<Verdict>,
}

impl Approved {
    /// The session.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// The id of the revision, as in [`Review::revision`].
    pub fn revision(&self) -> &ObjectId {
        &self.revision.commit
    }

    /// Who approved it: the name given to [`Review::approve_as`], or those of the reviewers.
    pub fn by(&self) -> &str {
        &self.by
    }

    /// What the reviewers said.
    pub fn verdicts(&self) -> &[Verdict] {
        &self.verdicts
    }

    /// The revision, unless this is an approval of another session than `session`.
    pub(in crate::api) fn open(&self, session: &SessionId) -> Result<Snapshot> {
        if self.session == *session {
            return Ok(self.revision.clone());
        }
        let message = format!("the approval is for session {}, not {session}", self.session);
        Err(Error::new(ErrorKind::Unreviewed, message)
            .with_hint("review this session, and approve that"))
    }
}

fn serialize_id<S: serde::Serializer>(revision: &Snapshot, to: S) -> Result<S::Ok, S::Error> {
    revision.commit.serialize(to)
}

/// Which kept verdicts stand, so that their reviewers do not run again.
#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    Passes,
    PassesAndFailures,
}

impl Review {
    /// Asks the named reviewers, one after another, and keeps what they say with the revision. One
    /// that has passed it before is not asked again.
    ///
    /// Dropping the future stops the reviewer that is at work.
    pub async fn verdicts(&self, reviewers: &[impl AsRef<str>]) -> Result<Vec<Verdict>> {
        let names: Vec<_> = reviewers.iter().map(|name| name.as_ref().to_owned()).collect();
        self.gather(&names, Reuse::Passes).await
    }

    /// Approves the revision if [`Settings::reviewers`](crate::Settings) and the required ones pass
    /// it. Otherwise, and if none of them has anything to judge by, the error is
    /// [`ErrorKind::Rejected`].
    ///
    /// A reviewer that has passed or failed this revision is not asked again. To give it a second
    /// try, call [`verdicts`](Self::verdicts).
    pub async fn judge(&self) -> Result<Approved> {
        self.approve_on(self.ask_the_bench().await?).await
    }

    /// Approves the revision on the word of `who`. The
    /// [required reviewers](crate::Settings::required_reviewers) must still pass it, as in
    /// [`judge`](Self::judge).
    pub async fn approve_as(&self, who: impl Into<String>) -> Result<Approved> {
        let required = self.required()?;
        let verdicts = self.gather(&required, Reuse::PassesAndFailures).await?;
        check_verdicts(&verdicts, &required)?;
        self.approve(who.into(), verdicts).await
    }

    async fn ask_the_bench(&self) -> Result<Vec<Verdict>> {
        let names = [self.session.engine.settings.reviewers.clone(), self.required()?].concat();
        self.gather(&names, Reuse::PassesAndFailures).await
    }

    async fn approve_on(&self, verdicts: Vec<Verdict>) -> Result<Approved> {
        check_verdicts(&verdicts, &self.required()?)?;
        let passed: Vec<_> = verdicts.iter().filter(|v| v.passed()).map(|v| &*v.reviewer).collect();
        if passed.is_empty() {
            let why = verdicts.first().map_or("no reviewer is configured", |v| &v.summary);
            return Err(Error::new(
                ErrorKind::Rejected,
                format!("nothing can judge the change: {why}"),
            )
            .with_hint("add `checks` or another reviewer, or have a person approve it"));
        }
        self.approve(passed.join(", "), verdicts).await
    }

    async fn approve(&self, by: String, verdicts: Vec<Verdict>) -> Result<Approved> {
        let (session, revision) = (self.session.id.clone(), self.revision.clone());
        let entry = AuditEntry::new(
            "review.approved",
            &by,
            format!("revision {}", revision.commit.short()),
        );
        let data = json!({ "base": revision.base, "revision": revision.commit });
        self.session.engine.store.audit(entry.about(&session).with_data(data)).await?;
        Ok(Approved { session, revision, by, verdicts })
    }

    /// The required reviewers, under the names that their verdicts carry.
    fn required(&self) -> Result<Vec<String>> {
        let engine = &self.session.engine;
        let name = |name: &String| Ok(engine.plugins.reviewers.get(name)?.name().to_owned());
        engine.settings.required_reviewers.iter().map(name).collect()
    }

    async fn gather(&self, names: &[String], reuse: Reuse) -> Result<Vec<Verdict>> {
        if self.is_partial {
            return Err(Error::new(
                ErrorKind::Unreviewed,
                "a review of only what is new cannot be judged or approved",
            )
            .with_hint("use the whole review that it came from"));
        }
        let Session { engine, id } = &self.session;
        let reviewers: Vec<_> =
            names.iter().map(|n| engine.plugins.reviewers.get(n)).collect::<Result<_>>()?;
        let record = engine.store.session(id).await?;
        let kept = record.review.judged.as_ref().filter(|(of, _)| *of == self.revision);
        let stands = |verdict: &&Verdict| {
            verdict.passed()
                || (verdict.ruling == Ruling::Failed && reuse == Reuse::PassesAndFailures)
        };

        let mut verdicts = Vec::<Verdict>::new();
        for reviewer in reviewers {
            let is_its = |verdict: &&Verdict| verdict.reviewer == reviewer.name();
            if verdicts.iter().any(|verdict| is_its(&verdict)) {
                continue;
            }
            let earlier =
                kept.and_then(|(_, kept)| kept.iter().filter(stands).find(is_its)).cloned();
            verdicts.push(match earlier {
                Some(verdict) => verdict,
                None => self.keep(consult(&*reviewer, self, &record).await?).await?,
            });
        }
        Ok(verdicts)
    }

    async fn keep(&self, verdict: Verdict) -> Result<Verdict> {
        let Session { engine, id } = &self.session;
        let (revision, kept) = (self.revision.clone(), verdict.clone());
        let first_line = verdict.summary.lines().next().unwrap_or_default();
        let entry =
            AuditEntry::new(format!("review.{}", verdict.ruling), &verdict.reviewer, first_line);
        engine
            .store
            .audit(entry.about(id).with_data(json!({ "revision": revision.commit })))
            .await?;
        let change = |record: &mut SessionRecord| {
            let earlier = record.review.judged.take().filter(|(of, _)| *of == revision);
            let mut verdicts = earlier.map(|(_, verdicts)| verdicts).unwrap_or_default();
            verdicts.retain(|other| other.reviewer != kept.reviewer);
            verdicts.push(kept);
            record.review.judged = Some((revision, verdicts));
            Ok(())
        };
        engine.store.update(id, change).await.map(|()| verdict)
    }
}

impl Session {
    /// Waits for the agent and [judges](Review::judge) its work. While that fails, it sends the
    /// agent the findings, at most `rounds` times, and judges again. A run that fails, escalates
    /// or is interrupted is an error.
    ///
    /// Dropping the future ends the cycle, though not a turn that the agent has begun.
    pub async fn refine(&self, rounds: u32) -> Result<Approved> {
        let info = self.settled().await?;
        if matches!(info.status, Status::Failed | Status::Escalated | Status::Interrupted) {
            info.into_result()?;
        }
        let mut rounds = 0..rounds;
        loop {
            let review = self.review().await?;
            let verdicts = review.ask_the_bench().await?;
            let Some((findings, _)) = findings_message(&verdicts).zip(rounds.next()) else {
                return review.approve_on(verdicts).await;
            };
            self.send(findings).await?;
            self.settled().await?.into_result()?;
        }
    }
}
