//! Git LFS keeps large files beside a repository's objects, so they travel apart from packs.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Site;
use super::folders::exists;
use super::source::Source;
use super::stores::{Stores, hex};
use crate::backend::Command;
use crate::model::{Context, Error, ErrorKind, ObjectId, Result};
use crate::process::Cell;
use crate::store::{blocking, create_private_dir};

/// The largest file that is taken from a session.
const MAX_FILE: u64 = 16 << 30;

impl Source {
    /// Where Git LFS keeps its files, from the git directory.
    pub fn lfs_storage(&self) -> &Path {
        Path::new(self.settings.get("lfs.storage").unwrap_or("lfs"))
    }
}

impl Stores {
    /// Puts the large files of `commit` that the user has where Git LFS finds them inside.
    pub(super) async fn share_lfs(&self, source: &Source, commit: &ObjectId) -> Result<()> {
        let (theirs, ours) = (source.git_dir.join(source.lfs_storage()), self.base().join("lfs"));
        if !theirs.join("objects").exists() || source.env.which("git-lfs").is_none() {
            return Ok(());
        }
        let git = source.git.clone().borrowing([self.work()]);
        let list = git.call("lfs").args(["ls-files", "--long", commit.as_str()]).text().await?;
        blocking(move || {
            for id in list.lines().filter_map(|line| line.split(' ').next()?.parse().ok()) {
                let (from, to) = (place(&theirs, &id), place(&ours, &id));
                if from.is_file() && !exists(&to) {
                    // A hard link would let a jail that cannot refuse links write the user's copy.
                    let draft = draft_beside(&to)?;
                    fs::copy(&from, &draft).on_path("copy", &from)?;
                    draft.persist(&to).on_path("write", &to)?;
                }
            }
            Ok(())
        })
        .await
    }
}

impl Site<'_> {
    /// Gives the user's repository the large files at `paths`, as seen in `cell`, that it lacks.
    /// Without them, neither the session's branch nor a merge could be checked out.
    pub(super) async fn import_lfs(&self, cell: &Cell, paths: &[PathBuf]) -> Result<()> {
        let storage = self.record.git_dir.join(&self.record.borrowed.lfs);
        for path in paths {
            let name = path.file_name().and_then(|name| name.to_str()?.parse().ok());
            let Some(id) = name.filter(|id| self.has_repo() && !exists(&place(&storage, id)))
            else {
                continue;
            };
            let to = place(&storage, &id);
            let draft = draft_beside(&to)?;
            let cat = Command::shell(r#"[ $(wc -c <"$1") -le $2 ] && exec cat "$1""#);
            let cat = cat.arg(path).arg(MAX_FILE.to_string()).dir("/");
            if save(cell, cat, &draft).await? != id.as_str() {
                let message = format!("the session's Git LFS file {id} is damaged or over 16 GiB");
                return Err(Error::new(ErrorKind::Git, message)
                    .with_hint(format!("run `sybra exec {} -- git lfs fsck`", self.id())));
            }
            draft.persist(&to).on_path("write", &to)?;
        }
        Ok(())
    }
}

/// Writes the output of `command` to `file`, and returns its SHA-256.
async fn save(cell: &Cell, command: Command, file: &Path) -> Result<String> {
    let output = cell.start(command).await?.stdout.take();
    let copy = async {
        let (mut digest, mut file) = (Sha256::new(), tokio::fs::File::create(file).await?);
        if let Some(output) = output {
            let (mut output, mut chunk) = (output.take(MAX_FILE), Vec::with_capacity(1 << 20));
            while output.read_buf(&mut chunk).await? > 0 {
                digest.update(&chunk);
                file.write_all(&chunk).await?;
                chunk.clear();
            }
        }
        file.flush().await.map(|()| hex(&digest.finalize()))
    };
    copy.await.on_path("write", file)
}

fn place(storage: &Path, id: &ObjectId) -> PathBuf {
    let id = id.as_str();
    storage.join("objects").join(&id[..2]).join(&id[2..4]).join(id)
}

fn draft_beside(file: &Path) -> Result<tempfile::TempPath> {
    let dir = file.parent().unwrap_or(file);
    create_private_dir(dir)?;
    Ok(tempfile::NamedTempFile::new_in(dir).on_path("write in", dir)?.into_temp_path())
}
