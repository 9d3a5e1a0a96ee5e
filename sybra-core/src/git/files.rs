//! Reading a commit's files without checking it out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use gix::objs::tree::EntryKind;

use super::Objects;
use super::objects::{from_gix, to_gix};
use crate::backend::RepoFile;
use crate::model::{Context, Error, ErrorKind, ObjectId, Result};

/// The largest file that is read.
const MAX_FILE: u64 = 1 << 20;
/// The most bytes that [`Objects::files`] returns.
const MAX_TOTAL: usize = 64 << 20;
/// The most files and folders in a commit.
const MAX_ENTRIES: usize = 5_000_000;
/// The most symbolic links that are followed for one path.
const MAX_LINKS: usize = 8;

type Node = (EntryKind, gix::ObjectId);

impl Objects {
    /// The content of a file of up to 1 MiB. Links are followed while they stay in the commit.
    pub fn read_file(&self, commit: &ObjectId, path: &Path) -> Result<Option<Vec<u8>>> {
        let Some((EntryKind::Blob | EntryKind::BlobExecutable, id)) =
            self.resolve(self.root(commit)?, path)?
        else {
            return Ok(None);
        };
        let too_large = || {
            Error::new(ErrorKind::TooLarge, format!("{} is over 1 MiB", path.display()))
                .with_hint("make it smaller, and commit it")
        };
        self.small_blob(id)?.ok_or_else(too_large).map(Some)
    }

    /// The files of up to 1 MiB whose paths are `wanted`. A link to a file or folder of the commit
    /// reads as a copy of it.
    pub fn files(&self, commit: &ObjectId, wanted: fn(&Path) -> bool) -> Result<Vec<RepoFile>> {
        let root = self.root(commit)?;
        let (mut found, mut links) = (Vec::new(), Vec::new());
        let mut consider = |path: &Path, node: Node| {
            if matches!(node.0, EntryKind::Blob | EntryKind::BlobExecutable) && wanted(path) {
                found.push((path.to_owned(), node));
            }
        };
        let mut budget = MAX_ENTRIES;
        self.walk(root, Path::new(""), &mut budget, |path, node| match node.0 {
            EntryKind::Link => links.push(path.to_owned()),
            _ => consider(path, node),
        })?;
        for link in links {
            match self.resolve(root, &link)? {
                Some((EntryKind::Tree, id)) => self.walk(id, &link, &mut budget, &mut consider)?,
                Some(node) => consider(&link, node),
                None => {}
            }
        }

        let (mut files, mut total) = (Vec::new(), 0);
        found.sort();
        for (path, (kind, id)) in found {
            let Some(bytes) = self.small_blob(id)? else { continue };
            total += bytes.len();
            if total > MAX_TOTAL {
                let message = "the repository's files for the agent are over 64 MiB";
                return Err(Error::new(ErrorKind::TooLarge, message));
            }
            files.push(RepoFile { path, bytes, executable: kind == EntryKind::BlobExecutable });
        }
        Ok(files)
    }

    /// The path and commit of each submodule.
    pub fn submodules(&self, commit: &ObjectId) -> Result<Vec<(PathBuf, ObjectId)>> {
        let mut found = Vec::new();
        self.walk(self.root(commit)?, Path::new(""), &mut { MAX_ENTRIES }, |path, (kind, id)| {
            if kind == EntryKind::Commit {
                found.push((path.to_owned(), from_gix(id)));
            }
        })?;
        Ok(found)
    }

    fn root(&self, commit: &ObjectId) -> Result<gix::ObjectId> {
        Ok(to_gix(&self.links(commit)?.0))
    }

    /// Visits everything but folders. Names that would lead out of their folder are skipped.
    fn walk(
        &self,
        tree: gix::ObjectId,
        prefix: &Path,
        budget: &mut usize,
        mut visit: impl FnMut(&Path, Node),
    ) -> Result<()> {
        let mut folders = vec![(tree, prefix.to_owned())];
        while let Some((id, mut path)) = folders.pop() {
            let tree = self.repo.find_tree(id).or_fail(ErrorKind::Git, "read a folder")?;
            for entry in tree.decode().or_fail(ErrorKind::Git, "read a folder")?.entries {
                *budget = budget.checked_sub(1).ok_or_else(|| {
                    Error::new(
                        ErrorKind::TooLarge,
                        format!("a commit has over {MAX_ENTRIES} files"),
                    )
                })?;
                let name: &[u8] = entry.filename;
                if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
                    continue;
                }
                path.push(OsStr::from_bytes(name));
                match entry.mode.kind() {
                    EntryKind::Tree => folders.push((entry.oid.to_owned(), path.clone())),
                    kind => visit(&path, (kind, entry.oid.to_owned())),
                }
                path.pop();
            }
        }
        Ok(())
    }

    /// What `path` leads to, as it would in a checkout, unless that is outside.
    fn resolve(&self, root: gix::ObjectId, path: &Path) -> Result<Option<Node>> {
        let (mut trail, mut rest, mut links) = (vec![(EntryKind::Tree, root)], path.to_owned(), 0);
        while let Some(&(kind, id)) = trail.last() {
            let mut steps = rest.components();
            let Some(step) = steps.next() else { return Ok(Some((kind, id))) };
            let mut after = steps.as_path().to_owned();
            match step {
                Component::CurDir => {}
                Component::ParentDir => drop(trail.pop()),
                Component::Normal(name) if kind == EntryKind::Tree => match self.child(id, name)? {
                    Some((EntryKind::Link, link)) if links < MAX_LINKS => {
                        let target = self.small_blob(link)?.unwrap_or_default();
                        after = Path::new(OsStr::from_bytes(&target)).join(after);
                        links += 1;
                    }
                    Some(node) => trail.push(node),
                    None => break,
                },
                _ => break,
            }
            rest = after;
        }
        Ok(None)
    }

    fn child(&self, tree: gix::ObjectId, name: &OsStr) -> Result<Option<Node>> {
        let tree = self.repo.find_tree(tree).or_fail(ErrorKind::Git, "read a folder")?;
        Ok(tree.find_entry(name.as_bytes()).map(|found| (found.mode().kind(), found.object_id())))
    }

    fn small_blob(&self, id: gix::ObjectId) -> Result<Option<Vec<u8>>> {
        let read = || -> gix::Result<_> {
            let is_small = self.repo.find_header(id)?.size() <= MAX_FILE;
            is_small.then(|| Ok(self.repo.find_blob(id)?.take_data())).transpose()
        };
        read().or_fail(ErrorKind::Git, format_args!("read the file {id}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_only_within_the_commit() {
        let dir = tempfile::tempdir().unwrap();
        for folder in ["objects", "refs"] {
            std::fs::create_dir(dir.path().join(folder)).unwrap();
        }
        std::fs::write(dir.path().join("HEAD"), "ref: refs/heads/main\n").unwrap();
        let objects = Objects::open(dir.path()).unwrap();
        let repo = &objects.repo;
        let mut tree = repo.edit_tree(repo.empty_tree().id).unwrap();
        for (path, kind, content) in [
            ("common/a.md", EntryKind::Blob, "text"),
            ("common/large.md", EntryKind::Blob, &"x".repeat(MAX_FILE as usize + 1)),
            ("file.md", EntryKind::Link, "./common/a.md"),
            ("agent/skills", EntryKind::Link, "../common"),
            ("above.md", EntryKind::Link, "../common/a.md"),
            ("absolute.md", EntryKind::Link, "/common/a.md"),
            ("loop.md", EntryKind::Link, "loop.md"),
        ] {
            tree.upsert(path, kind, repo.write_blob(content).unwrap()).unwrap();
        }
        let tree = tree.write().unwrap();
        let who =
            gix::actor::SignatureRef { name: "a".into(), email: "a@b".into(), time: "0 +0000" };
        let parents: [gix::ObjectId; 0] = [];
        let commit = from_gix(repo.new_commit_as(who, who, "x", tree, parents).unwrap().id);

        let files = objects.files(&commit, |path| path.extension() == Some("md".as_ref())).unwrap();
        let found: Vec<_> =
            files.iter().map(|it| (it.path.to_str().unwrap(), &*it.bytes)).collect();
        let text = &b"text"[..];
        assert_eq!(found, [("agent/skills/a.md", text), ("common/a.md", text), ("file.md", text)]);
        let read = |path: &str| objects.read_file(&commit, path.as_ref()).map_err(|it| it.kind());
        assert_eq!(read("agent/skills/a.md"), Ok(Some(text.to_vec())));
        assert_eq!((read("common"), read("loop.md")), (Ok(None), Ok(None)));
        assert_eq!(read("common/large.md"), Err(ErrorKind::TooLarge));
    }
}
