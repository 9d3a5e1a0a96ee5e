//! The two object stores that Sybra keeps for each repository.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::folders::{self, children, exists};
use super::layout::line;
use super::settings::{GitDir, HashFormat};
use crate::backend::Process;
use crate::git::{Git, failure, relay};
use crate::model::{Context, Error, ErrorKind, HostEnv, ObjectId, Result, SessionId};
use crate::store::{FileLock, Paths, WorkspaceRecord, create_private_dir};

/// The largest pack that is taken from a session at once.
pub(super) const MAX_PACK: u64 = 4 << 30;

/// The most memory that git takes at once to verify a pack. It streams large files, but unpacks a
/// delta whole, and has 64 bytes in one table for each object.
const MAX_ALLOCATION: &str = "1g";

/// Every check of `git fsck`, but for faults of form that old commits have and that harm no one.
const STRICT: &str = "--strict=badDate=ignore,badEmail=ignore,badTimezone=ignore,\
    missingEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,\
    zeroPaddedDate=ignore,zeroPaddedFilemode=ignore";

/// One repository's folder in the state folder.
///
/// Both stores are closed: whatever an object refers to is there too, down to the commits that the
/// file `shallow` lists. The base store never loses an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stores(pub(super) PathBuf);

impl Stores {
    pub fn of(workspace: &WorkspaceRecord) -> Self {
        Self(workspace.stores.clone())
    }

    /// Where the stores of the repository at `git_dir` are, or will be.
    pub(super) fn locate(paths: &Paths, git_dir: &Path, format: HashFormat) -> Self {
        let digest = Sha256::new().chain_update(git_dir.as_os_str().as_bytes());
        Self(paths.repos().join(hex(&digest.chain_update(format.name()).finalize()[..8])))
    }

    pub(super) fn dir(&self) -> &Path {
        &self.0
    }

    /// Holds only what is reachable from the bases of sessions. It is the one store that jails see.
    pub fn base(&self) -> PathBuf {
        self.0.join("base.git")
    }

    /// Holds every snapshot, and borrows from [`base`](Self::base). Only the host sees it.
    pub fn work(&self) -> PathBuf {
        self.0.join("work.git")
    }

    /// Git for [`work`](Self::work).
    pub fn work_git(&self, env: &HostEnv) -> Result<Git> {
        Ok(Git::new(env, &self.work())?.without_user_settings())
    }

    /// The full name of one of a session's refs in a store. They all go when the session expires.
    pub fn session_ref(id: &SessionId, name: &str) -> String {
        format!("refs/sessions/{id}/{name}")
    }

    /// Held while history is copied, while a pack is installed and while the stores are pruned.
    /// The file is beside the folder, so that it also guards the folder's deletion.
    pub(super) async fn lock(&self) -> Result<FileLock> {
        FileLock::take(self.0.with_extension("lock")).await
    }

    /// Makes the stores, unless they exist.
    pub(super) async fn create(&self, git_dir: &Path, format: HashFormat) -> Result<()> {
        let _lock = self.lock().await?;
        if !exists(&self.origin_file()) {
            GitDir::bare(format).create(&self.base())?;
            GitDir::bare(format).borrowing(&self.base()).create(&self.work())?;
            folders::replace(&self.origin_file(), line(git_dir))?;
        }
        Ok(())
    }

    /// Names the repository's git directory.
    pub(super) fn origin_file(&self) -> PathBuf {
        self.0.join("origin")
    }

    /// Whether the copied history stops short of its roots.
    pub(super) fn is_shallow(&self) -> bool {
        exists(&self.base().join("shallow"))
    }

    /// Keeps a commit in the work store for as long as the session is kept.
    pub fn pin(&self, id: &SessionId, commit: &ObjectId) -> Result<()> {
        write_ref(&self.work(), &Self::session_ref(id, commit.as_str()), commit)
    }

    /// Lets go of all that was pinned for a session.
    pub fn unpin(&self, id: &SessionId) -> Result<()> {
        folders::delete(&self.work().join(Self::session_ref(id, "")))
    }

    /// Verifies the pack that `packer` writes, without letting the stores see it yet.
    pub(super) async fn quarantine(&self, env: &HostEnv, packer: Process) -> Result<Quarantine> {
        self.quarantine_up_to(MAX_PACK, env, packer).await
    }

    async fn quarantine_up_to(
        &self,
        limit: u64,
        env: &HostEnv,
        packer: Process,
    ) -> Result<Quarantine> {
        let incoming = self.0.join("incoming");
        create_private_dir(&incoming)?;
        let dir = tempfile::tempdir_in(&incoming).on_path("create a folder in", &incoming)?;
        let index = self.work_git(env)?.call("index-pack").args(["--stdin", STRICT]);
        let index = index.arg(format!("--max-input-size={limit}"));
        let index = index.env("GIT_ALLOC_LIMIT", MAX_ALLOCATION);
        let index = index.arg(dir.path().join("pack.pack")).start().await?;
        let output = relay(packer, index).await?;
        if output.stderr.contains("exceeds maximum allowed size") {
            return Err(Error::new(ErrorKind::TooLarge, "the session's new files are over 4 GiB")
                .with_hint("delete the large ones, or add them to .gitignore"));
        }
        if output.stderr.contains("attempting to allocate") {
            let message = "the session has over 16 million new objects, or a delta of over 1 GiB";
            return Err(Error::new(ErrorKind::TooLarge, message)
                .with_hint("delete the large or generated files, or add them to .gitignore"));
        }
        if !output.success() {
            return Err(failure("index-pack", &output.stderr));
        }
        let name: ObjectId = output.text().trim_start_matches("pack\t").parse()?;
        Ok(Quarantine { dir, packs: self.work().join("objects/pack"), name })
    }
}

/// A verified pack. Dropping it deletes it.
pub(super) struct Quarantine {
    dir: tempfile::TempDir,
    packs: PathBuf,
    name: ObjectId,
}

impl Quarantine {
    /// Moves it into the work store. Hold the stores' lock until what it holds is pinned.
    pub fn install(self, _lock: &FileLock) -> Result<()> {
        // A pack is found through its index, so that comes last.
        for extension in ["pack", "idx"] {
            let installed = self.packs.join(format!("pack-{}.{extension}", self.name));
            folders::rename(&self.dir.path().join("pack").with_extension(extension), &installed)?;
        }
        Ok(())
    }
}

/// Writes a ref that never changes, in a store of Sybra's own.
pub(super) fn write_ref(git_dir: &Path, name: &str, commit: &ObjectId) -> Result<()> {
    let file = git_dir.join(name);
    if exists(&file) { Ok(()) } else { folders::replace(&file, format!("{commit}\n")) }
}

/// The commits that the refs in `dir` are named after.
pub(super) fn named_commits(dir: &Path) -> Vec<ObjectId> {
    children(dir).iter().filter_map(|file| file.file_name()?.to_str()?.parse().ok()).collect()
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Command, Launch, Runner, Stdio};
    use crate::git::Range;
    use crate::process::Piped;

    #[tokio::test]
    async fn a_pack_over_the_limit_is_refused_and_leaves_nothing() {
        let (dir, env) = (tempfile::tempdir().unwrap(), HostEnv::capture());
        let [from, stores] = ["from", "to"].map(|name| Stores(dir.path().join(name)));
        for stores in [&from, &stores] {
            stores.create(dir.path(), HashFormat::Sha1).await.unwrap();
        }
        let git = from.work_git(&env).unwrap();
        let noise: Vec<_> = (0..1u32 << 15).flat_map(|n| Sha256::digest(n.to_le_bytes())).collect();
        let write = git.call("hash-object").args(["-w", "--stdin"]).input(noise);
        let mebibyte = write.id().await.unwrap();
        let pack = async || git.pack(Range::of([&mebibyte]), &[]).await.unwrap();

        let refusal = stores.quarantine_up_to(1 << 16, &env, pack().await).await.err().unwrap();
        assert_eq!(refusal.kind(), ErrorKind::TooLarge, "{refusal}");
        assert!(children(&stores.dir().join("incoming")).is_empty());
        assert!(stores.quarantine_up_to(2 << 20, &env, pack().await).await.is_ok());
    }

    /// A pack that claims `count` objects: the file `a`, and a delta on it whose result has the size
    /// that `size` encodes.
    fn pack(count: u32, size: &[u8]) -> Vec<u8> {
        let deflated = |data: &[u8]| {
            let sums = |(a, b), byte: &u8| (a + u16::from(*byte), b + a + u16::from(*byte));
            let ((a, b), length) = (data.iter().fold((1, 0), sums), data.len() as u8);
            let head = [0x78, 1, 1, length, 0, !length, 0xff];
            [&head, data, &b.to_be_bytes(), &a.to_be_bytes()].concat()
        };
        let (file, delta) = (deflated(b"a"), [&[1], size, &[1, b'b']].concat());
        let mut pack = [&b"PACK\0\0\0\x02"[..], &count.to_be_bytes(), &[0x31], &file].concat();
        pack.extend([0x60 | delta.len() as u8, 1 + file.len() as u8]);
        pack.extend(deflated(&delta));
        pack.extend(Sha256::digest(&pack));
        pack
    }

    #[tokio::test]
    async fn a_small_pack_cannot_take_much_memory() {
        let dir = tempfile::tempdir().unwrap();
        let (stores, file) = (Stores(dir.path().join("stores")), dir.path().join("pack"));
        stores.create(dir.path(), HashFormat::Sha256).await.unwrap();
        let env = HostEnv::capture();
        let refusal = async |pack: Vec<u8>| {
            std::fs::write(&file, pack).unwrap();
            let cat = Launch::new(Command::new("/bin/cat").arg(&file), Stdio::Pipes);
            let packer = Piped.start(cat).await.unwrap();
            stores.quarantine(&env, packer).await.err().map(|error| error.kind())
        };
        let two_gib = [0x80, 0x80, 0x80, 0x80, 8];
        assert_eq!(refusal(pack(2, &[1])).await, None);
        assert_eq!(refusal(pack(2, &two_gib)).await, Some(ErrorKind::TooLarge));
        assert_eq!(refusal(pack(17_000_000, &[1])).await, Some(ErrorKind::TooLarge));
    }
}
