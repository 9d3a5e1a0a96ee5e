//! Keeping a submodule from landing at a commit that exists only in the session.

use std::path::Path;

use super::{Site, Snapshot, Workspace};
use crate::backend::Command;
use crate::git::Objects;
use crate::model::{Error, ErrorKind, FileMode, ObjectId, Result, path_text};

/// Writes the commit `$2` if the submodule `$1` has it, and got it from no remote.
const OWN_COMMIT: &str = r#"[ ! -e "./$1/.git" ] ||
    git -C "./$1" rev-list --max-count=1 "$2" --not --remotes 2>/dev/null || true"#;

impl Workspace {
    /// Refuses a revision that moves a submodule to a commit which the user would then lack.
    pub async fn check_submodules(&self, revision: &Snapshot) -> Result<()> {
        let (site, Snapshot { base, commit, .. }) = (self.site().await?, revision.clone());
        let changes = Objects::with(site.stores.work(), move |it| it.changes(&base, &commit));
        for file in changes.await? {
            if let Some(new) = file.new.filter(|new| new.mode == FileMode::Submodule) {
                site.check_submodule(&file.path, &new.id).await?;
            }
        }
        Ok(())
    }
}

impl Site<'_> {
    async fn check_submodule(&self, path: &Path, commit: &ObjectId) -> Result<()> {
        let (source, inside) = (self.source().await?, self.layout.tree().join(path));
        let theirs = source.submodule(path).await.and_then(|it| it.checkout);
        let is_sound = match &theirs {
            Some(_) => self.take_submodule(&source, path, commit).await?.is_some(),
            None if !self.record.checked_out => !self.record.kept,
            None => {
                let script = self.script(OWN_COMMIT).arg(path).arg(commit.as_str());
                self.run(self.reading_cell().await?, script, &[]).await?.stdout.is_empty()
            }
        };
        if is_sound {
            return Ok(());
        }
        let message = format!(
            "session {} moves the submodule {} to commit {}, which you do not have",
            self.id(),
            path_text(path),
            commit.short()
        );
        let git = Command::new("git").arg("-C").arg(theirs.unwrap_or_else(|| path.into()));
        let fetch = git.arg("fetch").arg(inside);
        let fetch = fetch.arg(format!("{commit}:refs/heads/sybra/{}", commit.short()));
        Err(Error::new(ErrorKind::UnlandedWork, message).with_hint(format!(
            "with the submodule checked out, run `{fetch}`; review and push that, then try again"
        )))
    }
}
