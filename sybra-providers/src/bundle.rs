//! The settings folder that an agent is started with.
//!
//! It is built afresh on the host for every process, and is read-only in the jail. So nothing that
//! the agent writes can become a setting, now or on resuming. What the agent must save goes through
//! links into its home.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sybra_core::backend::{RepoFile, RunContext, RunSpec};
use sybra_core::{Error, ErrorKind, EventKind, HostEnv, Result};

const FILE_LIMIT: u64 = 4 << 20;
const TOTAL_LIMIT: usize = 64 << 20;
const ENTRY_LIMIT: usize = 10_000;

/// The files in which the agents keep their own logins. They are never read, whatever leads to them.
const LOGIN_FILES: [&str; 3] = [".credentials.json", ".claude.json", "auth.json"];

/// The content of a settings folder.
#[derive(Default)]
pub(crate) struct Bundle {
    entries: BTreeMap<PathBuf, Entry>,
    bytes: usize,
    visited: usize,
    /// The user's files that were past a limit.
    too_large: Vec<PathBuf>,
    /// The repository's settings that do not apply.
    ignored: Vec<String>,
}

enum Entry {
    File { bytes: Vec<u8>, executable: bool },
    Link(PathBuf),
}

impl Bundle {
    /// Writes the folder `root` with what `fill` adds, given the repository's `wanted` files. A new
    /// conversation is told what was left out.
    pub async fn install(
        cx: &dyn RunContext,
        root: &Path,
        wanted: for<'a> fn(&'a Path) -> bool,
        fill: fn(&mut Self, &RunSpec, &[RepoFile]),
    ) -> Result<()> {
        let (repo, spec) = (cx.repo_files(wanted).await?, cx.spec().clone());
        let make = move || {
            let mut bundle = Self::default();
            fill(&mut bundle, &spec, &repo);
            bundle
        };
        let notices = Self::save(root, make).await?;
        for notice in notices.into_iter().filter(|_| cx.spec().resume.is_none()) {
            cx.emit(EventKind::notice(notice)).await;
        }
        Ok(())
    }

    /// Writes the folder `root` with what `make` gives, and says what was left out.
    pub async fn save(
        root: &Path,
        make: impl FnOnce() -> Self + Send + 'static,
    ) -> Result<Vec<String>> {
        let to = root.to_owned();
        let written = tokio::task::spawn_blocking(move || {
            let bundle = make();
            bundle.write(&to).map(|()| bundle.notices())
        });
        written.await.unwrap_or_else(|cause| Err(cause.into())).map_err(|cause| {
            Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", root.display()))
                .with_hint("check that the state folder is yours to write and has free space")
        })
    }

    pub fn add(&mut self, path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) {
        self.entries.insert(path.into(), Entry::File { bytes: bytes.into(), executable: false });
    }

    /// Links each of `names` to its namesake in `state`.
    pub fn link(&mut self, state: &Path, names: &[&str]) {
        self.entries.extend(names.iter().map(|name| (name.into(), Entry::Link(state.join(name)))));
    }

    /// Replaces the content of each file for which `change` gives another.
    pub fn rewrite(&mut self, change: impl Fn(&Path, &[u8]) -> Option<String>) {
        for (path, entry) in &mut self.entries {
            if let Entry::File { bytes, .. } = entry
                && let Some(changed) = change(path, bytes)
            {
                *bytes = changed.into();
            }
        }
    }

    /// Whether something is at or under `path`.
    pub fn has(&self, path: &Path) -> bool {
        self.entries.range(path.to_owned()..).next().is_some_and(|(at, _)| at.starts_with(path))
    }

    /// Copies a file or folder of the user's, following links. Hidden files, which is where keys are
    /// kept, stay behind.
    pub fn copy(&mut self, from: &Path, to: &Path) {
        self.copy_within(from, to, &mut Vec::new());
    }

    fn copy_within(&mut self, from: &Path, to: &Path, above: &mut Vec<PathBuf>) {
        let Ok(real) = from.canonicalize() else { return };
        self.visited += 1;
        if self.visited > ENTRY_LIMIT || self.bytes > TOTAL_LIMIT {
            return self.too_large.push(from.to_owned());
        }
        let Ok(entries) = fs::read_dir(&real) else {
            let executable = real.metadata().is_ok_and(|m| m.permissions().mode() & 0o111 != 0);
            if let Some(bytes) = self.read(&real) {
                self.entries.entry(to.to_owned()).or_insert(Entry::File { bytes, executable });
            }
            return;
        };
        if above.iter().any(|folder| folder.starts_with(&real)) {
            return;
        }
        above.push(real);
        for name in entries.flatten().map(|entry| entry.file_name()) {
            if !is_hidden(name.as_ref()) && name != "node_modules" {
                self.copy_within(&from.join(&name), &to.join(&name), above);
            }
        }
        above.pop();
    }

    /// Copies the repository's files under `from` to `to`, except where the user has a skill or
    /// command of the same name.
    pub fn copy_repo(&mut self, repo: &[RepoFile], from: &Path, to: &Path) {
        let inside =
            repo.iter().filter_map(|file| Some((file.path.strip_prefix(from).ok()?, file)));
        let is_free = |path: &Path| path.iter().next().is_some_and(|top| !self.has(&to.join(top)));
        let files: Vec<_> = inside.filter(|(path, _)| !is_hidden(path) && is_free(path)).collect();
        for (path, file) in files {
            let entry = Entry::File { bytes: file.bytes.clone(), executable: file.executable };
            self.entries.insert(to.join(path), entry);
        }
    }

    /// A text file of the user's, if it is there and within the limits.
    pub fn read_text(&mut self, file: &Path) -> Option<String> {
        self.read(file).map(|bytes| text(&bytes))
    }

    fn read(&mut self, file: &Path) -> Option<Vec<u8>> {
        let real = file.canonicalize().ok().filter(|real| real.is_file())?;
        if LOGIN_FILES.iter().any(|name| real.ends_with(name) || file.ends_with(name)) {
            return None;
        }
        let mut bytes = Vec::new();
        fs::File::open(real).ok()?.take(FILE_LIMIT + 1).read_to_end(&mut bytes).ok()?;
        if bytes.len() as u64 > FILE_LIMIT || self.bytes > TOTAL_LIMIT {
            self.too_large.push(file.to_owned());
            return None;
        }
        self.bytes += bytes.len();
        Some(bytes)
    }

    /// Notes that something in the repository has no effect.
    pub fn ignore(&mut self, what: String) {
        self.ignored.push(what);
    }

    fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if !self.ignored.is_empty() {
            let list = self.ignored.join(", ");
            notices.push(format!("these settings of the repository are left out: {list:.1000}"));
        }
        if let [first, rest @ ..] = &self.too_large[..] {
            let others =
                if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            notices.push(format!(
                "left out for its size: {}{others} (the limits are 4 MiB a file, and 64 MiB or {ENTRY_LIMIT} files in all)",
                first.display()
            ));
        }
        notices
    }

    fn write(&self, root: &Path) -> io::Result<()> {
        for (path, entry) in &self.entries {
            let path = root.join(path);
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            match entry {
                Entry::Link(target) => symlink(target, path)?,
                Entry::File { bytes, executable } => {
                    fs::write(&path, bytes)?;
                    if *executable {
                        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The user's own settings folder: the one that `variable` names, or else `name` in their home.
pub(crate) fn user_folder(env: &HostEnv, variable: &str, name: &str) -> Option<PathBuf> {
    env.get_os(variable).map(PathBuf::from).or_else(|| Some(env.home()?.join(name)))
}

/// A file's text, without a byte order mark.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').to_owned()
}

fn is_hidden(path: &Path) -> bool {
    path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}
