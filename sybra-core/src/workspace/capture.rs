//! Taking snapshots.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::confined::{flag, patiently, script_failure};
use super::stores::Quarantine;
use super::{Site, Snapshot, Workspace};
use crate::backend::Access;
use crate::git::{Objects, Range};
use crate::model::{Error, ErrorKind, ObjectId, Result, Timestamp};
use crate::process::Cell;
use crate::store::{CheckpointRecord, SideRef};

/// The most that the script may write ahead of its pack.
const MAX_REPORT: u64 = 16 << 20;

impl Workspace {
    /// Records `HEAD` and every file that is not ignored, and brings the user's branch into step.
    /// It is safe beside a live agent. For a session that has no worktree now, it is the last one.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.gather().await?;
        let mut site = self.lock().await?;
        site.refresh(Look::Files).await?;
        Ok(site.record.last)
    }

    /// Takes a snapshot, and gives it the next number.
    pub async fn checkpoint(&self) -> Result<Snapshot> {
        self.gather().await?;
        let mut site = self.lock().await?;
        site.refresh(Look::Files).await?;
        site.number().await?;
        Ok(site.record.last)
    }

    /// Takes a snapshot if the agent's `HEAD` has moved, so that the user's branch follows.
    pub async fn leave(&self) -> Result<()> {
        let site = self.site().await?;
        if site.record.checked_out && site.stamp() != site.record.stamp {
            self.snapshot().await?;
        }
        Ok(())
    }
}

/// How closely to look at a tree.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Look {
    Files,
    /// Also into submodules and at ignored files, as is needed before the tree goes.
    Everywhere,
}

/// What is in a tree and not in its snapshot.
#[derive(Debug, Default)]
pub(super) struct Leftovers {
    /// Work, in words.
    pub gaps: BTreeSet<String>,
    /// Ignored files, and ignored folders with a `/` at the end.
    pub ignored: Vec<String>,
    /// The folders that are ignored whatever they hold.
    pub closed: BTreeSet<PathBuf>,
}

impl Site<'_> {
    /// Brings the last snapshot, the base and the user's branch up to date.
    pub(super) async fn refresh(&mut self, look: Look) -> Result<Leftovers> {
        if !self.record.checked_out {
            return self.follow_repo().await.map(|()| Leftovers::default());
        }
        self.verify().await?;
        self.adopt_branch().await?;
        self.write_excludes()?;
        if self.is_as_captured().await? {
            self.conclude(self.record.last.clone()).await?;
            return if look == Look::Files {
                Ok(Leftovers::default())
            } else {
                self.resurvey().await
            };
        }
        let mut receipt = self.open_receipt()?;
        let (snapshot, mut leftovers) = self.capture(look).await?;
        let base = self.base_for(snapshot.reach()).await?;
        self.conclude(Snapshot { base, ..snapshot }).await?;
        if look == Look::Files && leftovers.gaps.is_empty() {
            receipt.ignored = std::mem::take(&mut leftovers.closed);
            self.close_receipt(receipt)?;
        }
        Ok(leftovers)
    }

    /// Looks [everywhere](Look::Everywhere) in a tree that is as its last snapshot found it.
    async fn resurvey(&self) -> Result<Leftovers> {
        let script = self.script(concat!(include_str!("scripts/survey.sh"), r#"survey "$TREE""#));
        let script = script.env("TREE", self.record.last.tree.as_str());
        let found = self.run(self.reading_cell().await?, script, &[]).await?.stdout;
        Ok(Report::read(&mut &found[..]).await?.leftovers)
    }

    /// Makes `snapshot` the last one, and its base the session's.
    pub(super) async fn conclude(&mut self, snapshot: Snapshot) -> Result<()> {
        self.record.base = snapshot.base.clone();
        self.record.last = snapshot;
        self.save().await?;
        // The snapshot is whole without it, and the next one tries again.
        if let Err(error) = self.publish().await {
            tracing::warn!(session = %self.id(), %error, "the session's branch is behind");
        }
        self.save().await
    }

    /// Numbers the last snapshot.
    pub(super) async fn number(&mut self) -> Result<()> {
        let (snapshot, floor) = (self.record.last.clone(), self.record.floor.clone());
        self.record.checkpoints.push(CheckpointRecord { time: Timestamp::now(), snapshot, floor });
        self.save().await
    }

    /// Changes whenever the agent's `HEAD` does.
    pub(super) fn stamp(&self) -> String {
        let private = self.layout.private(Access::Read).host;
        let files = ["HEAD", "logs/HEAD", &format!("refs/heads/{}", self.record.branch)];
        let found = files.map(|name| private.join(name).symlink_metadata().ok());
        let marks = found.iter().flatten();
        marks.map(|it| format!("{}.{}.{} ", it.len(), it.ctime(), it.ctime_nsec())).collect()
    }

    /// Brings the tree's state into the work store.
    pub(super) async fn capture(&mut self, look: Look) -> Result<(Snapshot, Leftovers)> {
        self.write_excludes()?;
        let stamp = self.stamp();
        let cell = self.reading_cell().await?;
        let received = patiently(self.receive(&cell, look)).await;
        let (report, pack) = cell.close().await.and(received)?;
        let (Some(head), Some(commit)) = (report.head, report.commit) else {
            return Err(garbled());
        };

        let lock = match pack {
            Some(pack) => {
                let lock = self.stores.lock().await?;
                pack.install(&lock)?;
                Some(lock)
            }
            None => None,
        };
        let (base, mut side) = (self.record.base.clone(), report.side);
        let (snapshot, side) = Objects::with(self.stores.work(), move |objects| {
            let (tree, parents) = objects.links(&commit)?;
            let merging = match &parents[..] {
                _ if commit == head => None,
                [first] if *first == head => None,
                [first, second] if *first == head => Some(second.clone()),
                _ => return Err(garbled()),
            };
            side.retain(|it| it.commit != head && objects.has_commit(&it.commit));
            Ok((Snapshot { head, merging, tree, commit, base }, side))
        })
        .await?;
        for commit in side.iter().map(|it| &it.commit).chain([&snapshot.commit]) {
            self.stores.pin(self.id(), commit)?;
        }
        drop(lock);
        (self.record.side, self.record.stamp) = (side, stamp);
        Ok((snapshot, report.leftovers))
    }

    /// Runs the script. There is no pack if the work store already has everything.
    async fn receive(&self, cell: &Cell, look: Look) -> Result<(Report, Option<Quarantine>)> {
        let record = &self.record;
        let body = concat!(
            "known=$(cat)\n",
            include_str!("scripts/survey.sh"),
            include_str!("scripts/stage.sh"),
            include_str!("scripts/capture.sh")
        );
        let script = self
            .script(body)
            .envs([("LAST", record.last.head.as_str()), ("START", record.start.as_str())])
            .env("SURVEY", flag(look == Look::Everywhere));
        let known = [&record.start, &record.base, &record.last.commit, &record.last.tree];
        let side = record.side.iter().map(|it| &it.commit);
        let known = Range::of(known.into_iter().chain(&record.offered).chain(side));

        let mut process = cell.start(script).await?;
        let said = tokio::spawn(process.stderr_tail());
        if let Some(mut stdin) = process.stdin.take() {
            stdin.write_all(&Vec::from(known)).await.ok();
        }
        let mut output = BufReader::new(process.stdout.take().ok_or_else(garbled)?);
        let report = Report::read(&mut output).await?;
        let mut header = [0; 12];
        if output.read_exact(&mut header).await.is_err() {
            return Err(script_failure(&said.await.unwrap_or_default()));
        }
        let mut pack = None;
        if header[8..] != [0; 4] {
            process.stdout = Some(Box::new(Cursor::new(header).chain(output)));
            pack = Some(self.stores.quarantine(self.env(), process).await?);
        }
        self.import_lfs(cell, &report.lfs).await?;
        Ok((report, pack))
    }
}

/// What the script writes ahead of its pack. None of it is trusted.
#[derive(Default)]
struct Report {
    head: Option<ObjectId>,
    commit: Option<ObjectId>,
    side: Vec<SideRef>,
    lfs: Vec<PathBuf>,
    leftovers: Leftovers,
}

impl Report {
    async fn read(output: &mut (impl AsyncBufRead + Unpin)) -> Result<Self> {
        let (mut report, mut output, mut line) = (Self::default(), output.take(MAX_REPORT), vec![]);
        while output.read_until(b'\n', &mut line).await.is_ok_and(|read| read > 1) {
            report.add(String::from_utf8_lossy(&line).trim_end_matches('\n'))?;
            line.clear();
        }
        if output.limit() == 0 {
            let message = "the list of the session's branches and large files is over 16 MiB";
            return Err(Error::new(ErrorKind::TooLarge, message).with_hint("delete some of them"));
        }
        Ok(report)
    }

    fn add(&mut self, line: &str) -> Result<()> {
        let id = |text: &str| text.parse().map_err(|_| garbled());
        match line.split_once(' ').ok_or_else(garbled)? {
            ("head", value) => self.head = Some(id(value)?),
            ("commit", value) => self.commit = Some(id(value)?),
            ("ref", value) => {
                let (commit, name) = value.split_once(' ').ok_or_else(garbled)?;
                self.side.push(SideRef { name: name.to_owned(), commit: id(commit)? });
            }
            ("lfs", path) => self.lfs.push(path.into()),
            ("gap", words) => drop(self.leftovers.gaps.insert(words.to_owned())),
            ("ignored", path) => self.leftovers.ignored.push(path.to_owned()),
            ("closed", path) => drop(self.leftovers.closed.insert(path.into())),
            _ => return Err(garbled()),
        }
        Ok(())
    }
}

fn garbled() -> Error {
    Error::new(ErrorKind::Git, "git in the sandbox gave a snapshot that makes no sense")
        .with_hint("check that git there is version 2.36 or later")
}
