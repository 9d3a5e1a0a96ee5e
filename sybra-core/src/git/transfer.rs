//! Moving objects between repositories, as packs.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use tokio::io::AsyncWriteExt;

use super::{Git, failure};
use crate::backend::{Output, Process};
use crate::model::{ObjectId, Result};

/// The objects that some commits need and others do not have, as git reads them from its input.
#[derive(Clone, Debug, Default)]
#[must_use]
pub(crate) struct Range(String);

impl Range {
    pub fn of<'a>(commits: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        Self(commits.into_iter().map(|id| format!("{id}\n")).collect())
    }

    pub fn without<'a>(mut self, known: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        self.0.extend(known.into_iter().map(|id| format!("^{id}\n")));
        self
    }
}

impl From<Range> for Vec<u8> {
    fn from(range: Range) -> Self {
        range.0.into_bytes()
    }
}

impl Git {
    /// Also reads the objects of these git directories.
    pub fn borrowing(self, git_dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        let quoted = git_dirs.into_iter().map(|dir| {
            let mut entry = vec![b'"'];
            for &byte in dir.join("objects").as_os_str().as_bytes() {
                entry.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                entry.push(byte);
            }
            entry.push(b'"');
            entry
        });
        let list = quoted.collect::<Vec<_>>().join(&b':');
        self.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", OsString::from_vec(list))
    }

    /// Starts writing a pack of `range` to standard output. `options` go to `git pack-objects`.
    pub async fn pack(&self, range: Range, options: &[&str]) -> Result<Process> {
        let call = self.call("pack-objects").args(["--revs", "--stdout", "--quiet"]);
        let mut process = call.arg("--delta-base-offset").args(options).start().await?;
        if let Some(mut stdin) = process.stdin.take() {
            // It writes no pack until its input ends, and its exit code says if it stopped reading.
            stdin.write_all(range.0.as_bytes()).await.ok();
        }
        Ok(process)
    }
}

/// Feeds the pack that `packer` writes to `reader`, and returns what that wrote, whatever its exit
/// code. It fails if the packer does so by itself.
pub(crate) async fn relay(mut packer: Process, mut reader: Process) -> Result<Output> {
    let (pack, input) = (packer.stdout.take(), reader.stdin.take());
    let copy = async move {
        let (Some(mut pack), Some(mut input)) = (pack, input) else { return false };
        tokio::io::copy(&mut pack, &mut input).await.is_ok()
    };
    let (copied, said, output) =
        tokio::join!(copy, packer.stderr_tail(), reader.output(&[], 1 << 20));
    if packer.wait().await != 0 && copied {
        return Err(failure("pack-objects", &said));
    }
    output
}
