//! Looking at what a session has changed.

mod approval;
mod comments;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use approval::Approved;
use serde::{Serialize, Serializer};

use super::Session;
use crate::git::Objects;
use crate::model::{Commit, Error, ErrorKind, FileChange, Hunk, ObjectId, Result};
use crate::review::{self, Extent, Repo, Summarizer, Summary};
use crate::store::{SessionRecord, Snapshot};

/// One revision of a session, compared with its pinned base.
///
/// A revision is the session's commits and its uncommitted work at one moment. It never changes,
/// whatever the agent does next. A review is cheap to clone, and serialises as `base`, `revision`,
/// `commits` and `files`. Its futures can be dropped at any time.
#[derive(Clone)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "Summary"))]
pub struct Review {
    pub(super) session: Session,
    pub(super) repo: Repo,
    pub(super) revision: Snapshot,
    summary: Arc<Summary>,
    /// Whether it leaves out what was seen before.
    is_partial: bool,
}

impl Session {
    /// Takes a snapshot, and reviews it. This can be done while the agent works, and marks nothing
    /// as seen.
    pub async fn review(&self) -> Result<Review> {
        let record = self.engine.record(&self.id).await?;
        self.review_of(&record, self.revision(&record).await?).await
    }

    /// The review that was last [marked as seen](Review::mark_seen). If there is none, or the
    /// session has changed since, the error is [`ErrorKind::Unreviewed`].
    pub async fn seen(&self) -> Result<Review> {
        let record = self.engine.record(&self.id).await?;
        let now = self.revision(&record).await?;
        let why = match &record.review.seen {
            Some(seen) if seen.commit == now.commit => {
                return self.review_of(&record, seen.clone()).await;
            }
            Some(_) => "has changed since it was reviewed",
            None => "has not been reviewed",
        };
        Err(Error::new(ErrorKind::Unreviewed, format!("session {} {why}", self.id))
            .with_hint(format!("run `sybra review {}` to see it", self.id)))
    }

    /// The session's work as it is now.
    pub(super) async fn revision(&self, record: &SessionRecord) -> Result<Snapshot> {
        let workspace = self.engine.workspace(record)?;
        self.engine.complete(async move { workspace.snapshot().await }).await
    }

    pub(super) fn repo(&self, record: &SessionRecord) -> Result<Repo> {
        let workspace = record.workspace.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::WrongState, format!("session {} has no repository", self.id))
                .with_hint("only a session that was started in a repository has work to land")
        })?;
        Repo::new(&self.engine.env, workspace)
    }

    async fn review_of(&self, record: &SessionRecord, revision: Snapshot) -> Result<Review> {
        let (repo, of) = (self.repo(record)?, revision.clone());
        let cache = self.engine.paths(&self.id).dir().join("review.json");
        let summary =
            self.summarize(&repo, move |summarizer| summarizer.whole(&of, &cache)).await?;
        Ok(Review { session: self.clone(), repo, revision, summary, is_partial: false })
    }

    async fn summarize(
        &self,
        repo: &Repo,
        work: impl FnOnce(Summarizer<'_>) -> Result<Summary> + Send + 'static,
    ) -> Result<Arc<Summary>> {
        let names = self.engine.plugins.settings_names();
        repo.objects(move |objects| {
            work(Summarizer { objects, agent_settings: &names }).map(Arc::new)
        })
        .await
    }
}

impl Review {
    /// The commit that the change starts from.
    pub fn base(&self) -> &ObjectId {
        &self.summary.base
    }

    /// The id of the revision: the session's `HEAD`, or a commit of its uncommitted work on top.
    pub fn revision(&self) -> &ObjectId {
        &self.summary.revision
    }

    /// The session's commits, oldest first.
    pub fn commits(&self) -> &[Commit] {
        &self.summary.commits
    }

    /// The files that differ, in the order of their paths.
    pub fn files(&self) -> &[FileChange] {
        &self.summary.files
    }

    /// The changed lines of one file, collapsed or not. A binary file has none. One of over 64 MiB
    /// is [`ErrorKind::TooLarge`].
    pub async fn hunks(&self, path: impl AsRef<Path>) -> Result<Vec<Hunk>> {
        let file = self.summary.file(path.as_ref())?.clone();
        self.repo.objects(move |objects| review::hunks(objects, &file)).await
    }

    /// The patch of all files, in git's format, for reading.
    ///
    /// A file that is collapsed or binary is a line of notice. What is
    /// [only in history](Commit::history_only) comes last. Such lines start with `#`, and `git
    /// apply` skips them. The bytes are the agent's: escape them for display.
    pub async fn patch(&self) -> Result<Vec<u8>> {
        self.read(|objects, summary| review::patch(objects, summary, Extent::Readable)).await
    }

    /// The patch of one file, collapsed or not.
    pub async fn file_patch(&self, path: impl AsRef<Path>) -> Result<Vec<u8>> {
        let path = path.as_ref().to_owned();
        self.read(move |objects, summary| review::patch(objects, summary, Extent::File(&path)))
            .await
    }

    /// The patch of all files with nothing collapsed, which turns the base into the revision. Past
    /// 512 MiB it is [`ErrorKind::TooLarge`].
    pub async fn full_patch(&self) -> Result<Vec<u8>> {
        self.read(|objects, summary| review::patch(objects, summary, Extent::Full)).await
    }

    /// Records that a person has looked at this revision, for [`Session::seen`] and
    /// [`since_seen`](Self::since_seen).
    pub async fn mark_seen(&self) -> Result<()> {
        let (Session { engine, id }, revision) = (&self.session, self.revision.clone());
        let change = |record: &mut SessionRecord| {
            record.review.seen = Some(revision);
            Ok(())
        };
        engine.store.update(id, change).await
    }

    /// Only what has changed since the revision that was last seen, or all of it if none was.
    /// Commits taken in from the target meanwhile are left out. The result cannot be approved.
    pub async fn since_seen(&self) -> Result<Self> {
        let Self { session, repo, revision, .. } = self;
        let (seen, now) =
            (session.engine.store.session(&session.id).await?.review.seen, revision.clone());
        let summary = match seen {
            Some(seen) => {
                session.summarize(repo, move |summarizer| summarizer.since(&seen, &now)).await?
            }
            None => self.summary.clone(),
        };
        Ok(Self { summary, is_partial: true, ..self.clone() })
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects, &Summary) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let summary = self.summary.clone();
        self.repo.objects(move |objects| work(objects, &summary)).await
    }
}

impl Serialize for Review {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.summary.serialize(to)
    }
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Review").field(&self.session.id).field(&self.summary).finish()
    }
}
