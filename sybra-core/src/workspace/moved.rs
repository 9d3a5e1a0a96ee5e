//! Following a state folder that has been moved, or restored from a backup to another place.
//!
//! Git's files name one another by absolute paths, so each of those is written anew.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::folders::{self, exists};
use super::layout::{Layout, line};
use super::link::{Entry, read_path};
use super::{Stores, Workspace};
use crate::backend::Access;
use crate::model::{Context, Result, SessionId};
use crate::store::{FileLock, Paths, Selection, SessionRecord, Store, WorkspaceRecord, blocking};

/// The largest of git's files that is rewritten.
const MAX_FILE: u64 = 1 << 20;

impl Workspace {
    /// Points every workspace at where the state folder is now. If that is where it was last time,
    /// this reads one small file.
    pub async fn follow_state(store: &Store) -> Result<()> {
        let (root, note) = (store.paths().root(), store.paths().location());
        if read_path(&note).as_deref() == Some(root) {
            return Ok(());
        }
        let _lock = FileLock::take(note.with_extension("lock")).await?;
        for selection in [Selection::Unready, Selection::Ready] {
            for SessionRecord { id, workspace, .. } in store.sessions(selection).await? {
                let Some(mut record) = workspace else { continue };
                let from = record.stores.ancestors().nth(2).unwrap_or(root).to_owned();
                if from == root {
                    continue;
                }
                let (moved, theirs, session) =
                    (Move { from, to: root.into() }, store.clone(), id.clone());
                let follow =
                    move || moved.follow(theirs.paths(), &session, &mut record).map(|()| record);
                let workspace = Some(blocking(follow).await?);
                let save = |session: &mut SessionRecord| {
                    session.workspace = workspace;
                    Ok(())
                };
                store.update(&id, save).await?;
            }
        }
        folders::replace(&note, line(root))?;
        std::fs::set_permissions(&note, PermissionsExt::from_mode(0o600)).on_path("protect", &note)
    }
}

struct Move {
    from: PathBuf,
    to: PathBuf,
}

impl Move {
    fn follow(&self, paths: &Paths, id: &SessionId, record: &mut WorkspaceRecord) -> Result<()> {
        let named = [&mut record.stores, &mut record.repo, &mut record.git_dir];
        for path in named.into_iter().chain(&mut record.checkout) {
            if let Ok(within) = path.strip_prefix(&self.from) {
                *path = self.to.join(within);
            }
        }
        let (layout, stores) =
            (Layout::new(paths.session(id), Default::default()), Stores::of(record));
        let mut git_dirs = vec![
            stores.work(),
            layout.private(Access::Read).host,
            layout.shadow(Access::Read).host,
        ];
        for tree in
            [layout.tree(), layout.kept()].iter().filter(|it| exists(&it.join(".gitmodules")))
        {
            folders::visit(tree, |path, _| {
                git_dirs
                    .extend(path.parent().filter(|_| path.ends_with(".git/sybra")).map(Into::into));
            });
        }
        let mut files = vec![stores.origin_file(), layout.pointer(), layout.inner_pointer()];
        files.push(layout.settings().join("config"));
        files.extend(
            git_dirs
                .iter()
                .flat_map(|dir| ["config", "objects/info/alternates"].map(|name| dir.join(name))),
        );
        // The repository's worktree stays with the original, if this is a copy.
        if record.git_dir.starts_with(&self.to)
            || !exists(&self.from.join("sessions").join(id.as_str()))
        {
            files.push(Entry::new(paths, &record.git_dir, id).dir.join("gitdir"));
        }
        files.iter().try_for_each(|file| self.rewrite(file))
    }

    /// An agent can have put anything in the file's place, so it is taken only if it is plain.
    fn rewrite(&self, file: &Path) -> Result<()> {
        let is_plain = file.canonicalize().is_ok_and(|real| real == file)
            && file.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_FILE);
        if !is_plain {
            return Ok(());
        }
        let old = std::fs::read(file).on_path("read", file)?;
        let [from, to] =
            [&self.from, &self.to].map(|root| [root.as_os_str().as_bytes(), b"/"].concat());
        // One path can hold the other, and a file can have been rewritten before.
        if to.len() > from.len() && memmem::find(&old, &to).is_some() {
            return Ok(());
        }
        let (mut new, mut copied) = (Vec::new(), 0);
        for at in memmem::find_iter(&old, &from) {
            new.extend([&old[copied..at], &to].concat());
            copied = at + from.len();
        }
        if copied == 0 { Ok(()) } else { folders::replace(file, [&new, &old[copied..]].concat()) }
    }
}
