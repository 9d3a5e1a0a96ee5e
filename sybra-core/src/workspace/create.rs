//! Making a workspace, and undoing one that was never finished.

use super::checkout::Destination;
use super::folders::{self, exists};
use super::history::Depth;
use super::{Origin, Site, Snapshot, Stores, Workspace};
use crate::backend::Access;
use crate::git::Objects;
use crate::model::{Error, ErrorKind, Progress, Result};
use crate::store::{SessionRecord, WorkspaceRecord, blocking};

/// The most characters of a title that go into the name of a branch.
const MAX_SLUG: usize = 40;

impl Workspace {
    /// Makes the branch, the worktree and the agent's git directory, copying at most `history`
    /// commits. Whatever step it fails or dies at, [`discard`](Self::discard) undoes it.
    pub async fn create(
        &self,
        mut origin: Origin,
        history: Option<u32>,
        progress: &(dyn Fn(Progress) + Send + Sync),
    ) -> Result<()> {
        self.keep_out_of_sessions(&mut origin)?;
        let _lock = self.layout().lock().await?;
        let session = self.store.session(&self.id).await?;
        let record = self.plan(&origin, &session, history).await?;
        let mut site = Site { saved: None, ..Site::new(self, record, session.config) };
        if origin.continues.is_some() || site.unmoved_target().await? {
            site.record.offered = Some(origin.base.clone());
        }
        site.save().await?;

        progress(Progress::CopyingHistory);
        site.copy_history(&origin).await?;
        progress(Progress::CheckingOut);
        site.fill_tree(&origin).await?.into_iter().map(Progress::Output).for_each(progress);
        site.attach(&origin).await?;
        (site.record.checked_out, site.record.stamp) = (true, site.stamp());
        site.save().await
    }

    /// Takes all that [`create`](Self::create) made out of the user's repository and the stores.
    /// The rest of the session's folder is the caller's to delete.
    pub async fn discard(&self) -> Result<()> {
        if self.store.session(&self.id).await?.workspace.is_none() {
            return Ok(());
        }
        let site = self.lock().await?;
        site.unlink().await?;
        if let Some(published) = &site.record.published {
            site.delete_branch(published).await?;
        }
        site.stores.unpin(&self.id)?;
        let made = [site.layout.tree(), site.layout.private(Access::Read).host];
        blocking(move || made.iter().try_for_each(|dir| folders::delete(dir))).await
    }

    /// A session can be started from another's worktree, but git must not look at the files there.
    fn keep_out_of_sessions(&self, origin: &mut Origin) -> Result<()> {
        let (sessions, source) = (self.store.paths().sessions(), &mut origin.source);
        if source.git_dir.starts_with(&sessions) {
            return Err(Error::new(ErrorKind::Repository, "this repository belongs to a session")
                .with_hint(
                    "run this in your own checkout, with `--base` and the session's branch",
                ));
        }
        if source.checkout.as_ref().is_some_and(|checkout| checkout.starts_with(&sessions)) {
            source.checkout = Some(origin.repo.clone()).filter(|repo| *repo != source.git_dir);
        }
        Ok(())
    }

    async fn plan(
        &self,
        origin: &Origin,
        session: &SessionRecord,
        history: Option<u32>,
    ) -> Result<WorkspaceRecord> {
        let Origin { source, base, start, landmarks, .. } = origin;
        let (head, pinned) = (start.clone(), base.clone());
        let last = Objects::with(&source.git_dir, move |objects| {
            let tree = objects.links(&head)?.0;
            Ok(Snapshot { tree, commit: head.clone(), head, merging: None, base: pinned })
        })
        .await?;
        let prefix = if landmarks.has_sybra { "sybra-" } else { "sybra/" };
        let stores = Stores::locate(self.store.paths(), &source.git_dir, source.format);
        Ok(WorkspaceRecord {
            repo: origin.repo.clone(),
            git_dir: source.git_dir.clone(),
            checkout: source.checkout.clone(),
            stores: stores.dir().to_owned(),
            branch: format!("{prefix}{}-{}", slug(&session.title), &self.id.as_str()[..6]),
            target: origin.target.clone(),
            continues: origin.continues.clone(),
            protected: landmarks.defaults.clone(),
            upstreams: origin.upstreams.clone(),
            history,
            borrowed: source.borrowed(),
            start: start.clone(),
            base: base.clone(),
            floor: base.clone(),
            last,
            side: Vec::new(),
            stamp: String::new(),
            checkpoints: Vec::new(),
            landed: Vec::new(),
            merged: false,
            published: Some(start.clone()),
            noticed: None,
            offered: None,
            checked_out: false,
            kept: false,
            needs_setup: false,
        })
    }
}

impl Site<'_> {
    /// Whether the session starts at the tip of its target. One that was started elsewhere is not
    /// shown the target's commits until it is synced.
    async fn unmoved_target(&self) -> Result<bool> {
        let Some(target) = &self.record.target else { return Ok(false) };
        Ok(self.tip(&format!("refs/heads/{target}")).await?.as_ref() == Some(&self.record.base))
    }

    async fn copy_history(&self, origin: &Origin) -> Result<()> {
        let Origin { source, base, start, .. } = origin;
        self.stores.create(&source.git_dir, source.format).await?;
        self.stores.take_history(source, base, Depth::Newest(self.record.history)).await?;
        if start != base {
            self.stores.take_history(source, start, Depth::Since(base)).await?;
        }
        self.stores.pin(self.id(), start)
    }

    /// Makes the tree and the shadow, whose index describes it. The user's repository is unchanged.
    async fn fill_tree(&mut self, origin: &Origin) -> Result<Vec<String>> {
        let (tree, index) =
            (self.layout.tree(), self.layout.shadow(Access::Read).host.join("index"));
        self.create_shadow(&origin.source)?;
        let into = Destination { tree: &tree, index: &index };
        let notes = self.check_out(&origin.source, &origin.start, into).await?;
        self.record.borrowed.copied = self.copy_untracked(&origin.source, &tree).await?;
        Ok(notes)
    }

    /// Gives a filled tree its branch, and the agent's and the user's git directories.
    async fn attach(&self, origin: &Origin) -> Result<()> {
        let Origin { source, start, .. } = origin;
        let (name, private) = (self.branch_ref(), self.layout.private(Access::Read).host);
        let index = self.layout.shadow(Access::Read).host.join("index");
        self.write_settings(source)?;
        self.agent_git_dir(source).reference(&name, start).create(&private)?;
        let for_user = async {
            let reason = ["-m", "sybra: create the session"];
            self.update_ref(&reason, &name, &[start.as_str(), ""]).await?;
            self.link(&source.git).await?;
            self.write_pointer()?;
            folders::copy_index(&index, &self.entry().dir.join("index")).await
        };
        let agents_index = private.join("index");
        let (agents, users) = tokio::join!(folders::copy_index(&index, &agents_index), for_user);
        agents.and(users)?;
        if exists(&self.layout.tree().join(".gitmodules")) {
            self.show(start).await
        } else {
            Ok(())
        }
    }
}

/// The part of a branch's name that comes from the title.
fn slug(title: &str) -> String {
    let mut slug = slug::slugify(title.chars().take(4 * MAX_SLUG).collect::<String>());
    if slug.len() > MAX_SLUG {
        slug.truncate(slug[..=MAX_SLUG].rfind('-').unwrap_or(MAX_SLUG));
    }
    if slug.is_empty() { "session".to_owned() } else { slug }
}
