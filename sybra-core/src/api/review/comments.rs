//! Line comments, which wait for the next message to the agent.

use std::path::{Component, PathBuf};

use crate::api::Session;
use crate::api::start::message;
use crate::model::{Comment, Error, ErrorKind, Result, path_text};
use crate::review::drain_comments;
use crate::session::Order;
use crate::store::SessionRecord;

/// The most comments that can wait at once, and the most bytes in one.
const MAX_COMMENTS: usize = 1_000;
const MAX_COMMENT: usize = 64 << 10;

impl Session {
    /// Queues a comment on a file of the session. The next [`send`](Self::send) takes all the
    /// queued ones along, as one batch.
    pub async fn comment(&self, comment: Comment) -> Result<()> {
        let Comment { path, line, text } = comment;
        if line == 0 || text.trim().is_empty() {
            return Err(Error::invalid("a comment needs a line, from 1, and some text"));
        }
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        let comment = Comment::new(&path, line, self.engine.store.redactor().text(&text));
        let is_known = self
            .review()
            .await?
            .read(move |objects, summary| match summary.file(&path) {
                Ok(_) => Ok(true),
                Err(_) => Ok(objects.entry(&summary.revision, &path)?.is_some()),
            })
            .await?;
        if !is_known {
            let message = format!("the session has no file `{}`", path_text(&comment.path));
            return Err(Error::new(ErrorKind::NotFound, message)
                .with_hint("give its path from the root of the repository"));
        }
        let queue = |record: &mut SessionRecord| {
            if record.review.comments.len() >= MAX_COMMENTS || comment.text.len() > MAX_COMMENT {
                let message = format!("at most {MAX_COMMENTS} comments of 64 KiB each can wait");
                return Err(Error::new(ErrorKind::TooLarge, message).with_hint("send them first"));
            }
            record.review.comments.push(comment);
            Ok(())
        };
        self.engine.store.update(&self.id, queue).await
    }

    /// The comments that wait for the next [`send`](Self::send), oldest first.
    pub async fn comments(&self) -> Result<Vec<Comment>> {
        Ok(self.engine.store.session(&self.id).await?.review.comments)
    }

    /// Sends `text` with the queued comments. They stay queued unless that succeeds.
    pub(in crate::api) async fn send_with_comments(self, text: String) -> Result<()> {
        let mut record = self.engine.store.session(&self.id).await?.review;
        let sent = record.comments.clone();
        let text = match drain_comments(&mut record) {
            Some(batch) if text.trim().is_empty() => batch,
            Some(batch) => format!("{text}\n\n{batch}"),
            None => text,
        };
        self.engine.order(&self.id, Order::Send(message(text)?)).await?;
        if sent.is_empty() {
            return Ok(());
        }
        let forget = move |record: &mut SessionRecord| {
            record.review.comments.retain(|comment| !sent.contains(comment));
            Ok(())
        };
        self.engine.store.update(&self.id, forget).await
    }
}
