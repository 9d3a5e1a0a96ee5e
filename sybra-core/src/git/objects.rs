//! A repository's objects and refs, read in this process.

use std::path::{Path, PathBuf};

use crate::model::{Context, ErrorKind, ObjectId, Result};

/// An open repository. Its methods block, so get one through [`Objects::with`].
pub(crate) struct Objects {
    pub(super) repo: gix::Repository,
}

impl Objects {
    /// Opens the repository at `git_dir` and runs `work` on it, off the runtime.
    pub async fn with<T: Send + 'static>(
        git_dir: impl Into<PathBuf>,
        work: impl FnOnce(&mut Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let git_dir = git_dir.into();
        tokio::task::spawn_blocking(move || work(&mut Self::open(&git_dir)?))
            .await
            .or_fail(ErrorKind::Git, "read the repository")?
    }

    /// Opens exactly `git_dir`, with no regard to the environment, the user's settings or replace
    /// refs.
    pub fn open(git_dir: &Path) -> Result<Self> {
        let mut repo = gix::open::Options::isolated()
            .open_path_as_is(true)
            .config_overrides(["core.useReplaceRefs=false"])
            .open(git_dir)
            .or_fail(ErrorKind::Git, format_args!("open {}", git_dir.display()))?;
        repo.objects.ignore_replacements = true;
        repo.object_cache_size_if_unset(8 << 20);
        Ok(Self { repo })
    }
}

pub(super) fn to_gix(id: &ObjectId) -> gix::ObjectId {
    gix::ObjectId::from_hex(id.as_str().as_bytes()).expect("an object id is 40 or 64 hex digits")
}

pub(super) fn from_gix(id: impl Into<gix::ObjectId>) -> ObjectId {
    id.into().to_string().parse().expect("an object id is 40 or 64 hex digits")
}
