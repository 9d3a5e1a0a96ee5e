//! The git directories that Sybra makes, and the few settings of the user's that go into them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Site;
use super::folders::{self, exists};
use super::layout::{line, pointer_to};
use super::source::Source;
use super::stores::hex;
use crate::backend::Access;
use crate::git::{FILTER_STEPS, GitSettings};
use crate::model::{Context, ObjectId, Result};
use crate::store::{Borrowed, create_private_dir};

/// The folders that can hold a repository's configuration, the preferred one first. A sparse
/// checkout always has them, since the setup script is run from the tree.
pub(crate) const CONFIG_FOLDERS: [&str; 2] = [".sybra", ".tyba"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum HashFormat {
    Sha1,
    Sha256,
}

impl HashFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha1 => "sha1",
            Self::Sha256 => "sha256",
        }
    }
}

/// A git directory that is yet to be written. Doing so by hand takes no process and no template.
#[derive(Clone)]
#[must_use]
pub(super) struct GitDir {
    settings: GitSettings,
    files: Vec<(String, Vec<u8>)>,
    links: Vec<PathBuf>,
}

impl GitDir {
    pub fn bare(format: HashFormat) -> Self {
        let mut settings = GitSettings::from_iter([("core.bare", "true"), ("gc.auto", "0")]);
        settings.set("core.repositoryformatversion", "0");
        if format == HashFormat::Sha256 {
            settings.set("core.repositoryformatversion", "1");
            settings.set("extensions.objectformat", format.name());
        }
        Self { settings, files: Vec::new(), links: Vec::new() }
            .file("HEAD", "ref: refs/heads/main\n")
    }

    /// Reads the objects of the git directory `lender` too.
    pub fn borrowing(self, lender: &Path) -> Self {
        self.file("objects/info/alternates", line(&lender.join("objects")))
    }

    pub fn setting(mut self, key: &str, value: &str) -> Self {
        self.settings.set(key, value);
        self
    }

    /// Adds a file, in place of any earlier one of that name.
    pub fn file(mut self, name: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.retain(|(earlier, _)| earlier != name);
        self.files.push((name.to_owned(), content.into()));
        self
    }

    /// Adds a copy of the file that `git_dir` has under this name, if any.
    pub fn file_from(self, git_dir: &Path, name: &str) -> Self {
        match fs::read(git_dir.join(name)) {
            Ok(content) => self.file(name, content),
            Err(_) => self,
        }
    }

    /// Adds a link to each of `targets`, under its own name, unless that name is taken.
    fn links(self, targets: impl Iterator<Item = PathBuf>) -> Self {
        Self { links: targets.collect(), ..self }
    }

    pub fn reference(self, name: &str, commit: &ObjectId) -> Self {
        self.file(name, format!("{commit}\n"))
    }

    pub fn create(self, dir: &Path) -> Result<()> {
        for folder in ["objects/pack", "objects/info", "refs/heads", "info", "hooks"] {
            create_private_dir(&dir.join(folder))?;
        }
        folders::write(&dir.join("config"), self.settings.to_string())?;
        self.files
            .iter()
            .try_for_each(|(name, content)| folders::write(&dir.join(name), content))?;
        for target in &self.links {
            let link = dir.join(target.file_name().unwrap_or_default());
            if !exists(&link) {
                symlink(target, &link).on_path("create", &link)?;
            }
        }
        Ok(())
    }
}

impl Site<'_> {
    /// A git directory for a checkout of `source` that is used inside a jail.
    pub(super) fn inner_git_dir(&self, source: &Source) -> GitDir {
        let (store, settings) = (self.stores.base(), self.layout.settings().join("config"));
        // A filter such as git-crypt looks for its keys in a folder of its name in the git directory.
        let keys = source.filters().into_iter().map(|filter| source.git_dir.join(filter));
        GitDir::bare(source.format)
            .links(keys.filter(|keys| self.config.readable().any(|(_, real)| real == keys)))
            .setting("core.bare", "false")
            .setting("include.path", &settings.to_string_lossy())
            .borrowing(&store)
            .file_from(&store, "shallow")
            .file_from(&source.git_dir, "info/attributes")
    }

    /// The agent's git directory, on a session's branch that has no commit yet.
    pub(super) fn agent_git_dir(&self, source: &Source) -> GitDir {
        let record = &self.record;
        let head = format!("ref: refs/heads/{}\n", record.branch);
        let mut dir = self.inner_git_dir(source).file("HEAD", head);
        if let (Some(target), Some(tip)) = (&record.target, &record.offered) {
            dir = dir.reference(&format!("refs/heads/{target}"), tip);
        }
        let Some(mut patterns) = source.sparse_patterns() else { return dir };
        patterns.extend(CONFIG_FOLDERS.map(|name| format!("\n/{name}/\n")).concat().bytes());
        dir.file("info/sparse-checkout", patterns).setting("core.sparsecheckout", "true").setting(
            "core.sparsecheckoutcone",
            &source.settings.is_on("core.sparsecheckoutcone").to_string(),
        )
    }

    /// Makes a new shadow git directory.
    pub(super) fn create_shadow(&self, source: &Source) -> Result<()> {
        self.shadow_git_dir(source).create(&self.layout.shadow(Access::Read).host)
    }

    /// A git directory that can read the agent's objects.
    pub(super) fn shadow_git_dir(&self, source: &Source) -> GitDir {
        let lenders = [self.layout.private(Access::Read).inner, self.stores.base()];
        let lenders = lenders.map(|lender| line(&lender.join("objects"))).concat();
        self.inner_git_dir(source).file("objects/info/alternates", lenders)
    }

    /// Writes what every git inside reads. Remotes, credentials, hooks and signing are left out.
    pub(super) fn write_settings(&self, source: &Source) -> Result<()> {
        let dir = self.layout.settings();
        let inner = self.layout.private(Access::Read).inner;
        folders::write(&self.layout.inner_pointer(), pointer_to(&inner))?;
        let attributes = source.global_attributes();
        folders::write(&dir.join("attributes"), attributes.map(read).unwrap_or_default())?;

        let mut settings = source.portable_settings();
        settings.set("core.attributesfile", dir.join("attributes").to_string_lossy());
        settings.set("core.excludesfile", dir.join("excludes").to_string_lossy());
        settings.set("core.ignorecase", exists(&dir.join("ATTRIBUTES")).to_string());
        folders::replace(&dir.join("config"), settings.to_string())?;
        self.write_excludes()
    }

    /// Brings the user's ignore patterns up to date inside.
    pub(super) fn write_excludes(&self) -> Result<()> {
        let Borrowed { excludes, copied, .. } = &self.record.borrowed;
        let file = self.layout.settings().join("excludes");
        let theirs = excludes.iter().cloned().chain([self.record.git_dir.join("info/exclude")]);
        let mut parts: Vec<_> = theirs.map(read).collect();
        parts.push(copied.join("\n").into_bytes());
        let patterns = parts.join(&b'\n');
        let is_current = fs::read(&file).is_ok_and(|old| old == patterns || !self.has_repo());
        if is_current { Ok(()) } else { folders::replace(&file, patterns) }
    }
}

impl Source {
    pub fn borrowed(&self) -> Borrowed {
        let commands = self
            .filters()
            .into_iter()
            .flat_map(|filter| FILTER_STEPS.map(|step| self.filter_command(filter, step)));
        let words = commands.flatten().filter_map(shlex::split).flatten();
        let mut programs: Vec<_> = words.map(PathBuf::from).filter(|it| is_program(it)).collect();
        programs.sort();
        programs.dedup();
        Borrowed {
            excludes: self.global_file("core.excludesfile", "ignore"),
            copied: Vec::new(),
            programs,
            lfs: self.lfs_storage().to_owned(),
        }
    }

    /// The names of the filters that the user has set up.
    pub fn filters(&self) -> Vec<&str> {
        self.settings.subsections("filter")
    }

    /// The patterns of a sparse checkout.
    pub fn sparse_patterns(&self) -> Option<Vec<u8>> {
        let patterns = || fs::read(self.own_dir.join("info/sparse-checkout")).ok();
        self.settings.is_on("core.sparsecheckout").then(patterns).flatten()
    }

    /// A digest of all that decides what a checkout writes, besides the commit and what filters
    /// do. A sparse checkout has none, nor has one that takes its attributes from another commit.
    pub fn recipe(&self) -> Option<String> {
        if self.settings.is_on("core.sparsecheckout") || self.settings.get("attr.tree").is_some() {
            return None;
        }
        let settings = self.settings.sections(&["core", "feature", "filter", "index"]);
        let attributes = [self.git_dir.join("info/attributes"), "/etc/gitattributes".into()];
        let attributes = attributes.into_iter().chain(self.global_attributes()).map(read);
        let digest = Sha256::new_with_prefix(settings.to_string());
        Some(hex(&attributes.map(Sha256::digest).fold(digest, Sha256::chain_update).finalize()))
    }

    fn global_attributes(&self) -> Option<PathBuf> {
        self.global_file("core.attributesfile", "attributes")
    }

    fn filter_command(&self, filter: &str, step: &str) -> Option<&str> {
        self.settings.get(&format!("filter.{filter}.{step}"))
    }

    /// Who commits, and what decides how a file's bytes are stored.
    fn portable_settings(&self) -> GitSettings {
        let copied = ["core.autocrlf", "core.eol", "core.precomposeunicode"].into_iter();
        let mut settings: GitSettings =
            copied.filter_map(|key| Some((key, self.settings.get(key)?))).collect();
        let identity = |variable, name: &str| {
            let setting = |section| self.settings.get(&format!("{section}.{name}"));
            self.env.get(variable).or_else(|| setting("author")).or_else(|| setting("user"))
        };
        let email = identity("GIT_AUTHOR_EMAIL", "email").or_else(|| self.env.get("EMAIL"));
        settings.set("user.name", identity("GIT_AUTHOR_NAME", "name").unwrap_or("Sybra"));
        settings.set("user.email", email.unwrap_or("sybra@localhost"));
        settings.set("submodule.active", ".");
        settings.set("lfs.skipdownloaderrors", "true");

        for filter in self.filters() {
            let key = |step| format!("filter.{filter}.{step}");
            for step in ["clean", "smudge"] {
                settings.set(key(step), self.filter_command(filter, step).unwrap_or("cat"));
            }
            if let Some(command) = self.filter_command(filter, "process") {
                settings.set(key("process"), command);
            }
            // Git would otherwise store the plain text of a file whose encryption fails.
            settings.set(key("required"), "true");
        }
        settings
    }

    /// The file that the setting `key` names, or git's default for it.
    fn global_file(&self, key: &str, default: &str) -> Option<PathBuf> {
        let home = self.env.home();
        let Some(named) = self.settings.get(key) else {
            let dir = self.env.get_os("XDG_CONFIG_HOME").map(PathBuf::from);
            return Some(dir.or_else(|| Some(home?.join(".config")))?.join("git").join(default));
        };
        match named.strip_prefix("~/") {
            Some(rest) => Some(home?.join(rest)),
            None => Some(self.main_checkout().join(named)),
        }
    }
}

/// Whether a word of a filter's command is a program or a script, and so not a key file.
fn is_program(word: &Path) -> bool {
    let is_script =
        ["sh", "py", "pl", "rb", "js"].iter().any(|it| word.extension() == Some(it.as_ref()));
    let can_run = |found: fs::Metadata| {
        found.is_file() && (is_script || found.permissions().mode() & 0o100 != 0)
    };
    word.is_absolute() && word.metadata().is_ok_and(can_run)
}

/// One of the user's files of patterns, without a byte order mark. A missing one is empty.
fn read(file: PathBuf) -> Vec<u8> {
    let content = fs::read(file).unwrap_or_default();
    content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&content).to_vec()
}
