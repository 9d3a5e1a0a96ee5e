//! From a folder on `PATH` to the files that its programs need, and no further.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use sybra_core::HostEnv;

use super::{View, real_path};

/// What is shown of an installation. Its `etc`, its `var` and whatever else it holds are not.
const PARTS: &[&str] =
    &["bin", "sbin", "boot", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"];

/// What Homebrew adds to [`PARTS`].
const HOMEBREW: &[&str] = &[
    "Cellar",
    "Frameworks",
    "opt",
    "etc/ca-certificates",
    "etc/fonts",
    "etc/openssl@3/cert.pem",
    "etc/openssl@3/openssl.cnf",
];

/// Marks of conda, Go and a JDK, which spread over more folders and are shown whole.
const WHOLE: &[&str] = &["conda-meta", "src/runtime/extern.go", "lib/jrt-fs.jar", "jre/lib/rt.jar"];

/// Marks of an installation that count even beside the marks of a project.
const ENVIRONMENTS: &[&str] = &["pyvenv.cfg", "conda-meta", "Cellar"];

/// Marks of an installation that count within a repository, as a version manager's folder is.
const RUNTIMES: &[&str] = &["include/node", "bin/python3", "lib/ruby", "lib/rustlib"];

const PROJECTS: &[&str] = &[
    ".git",
    ".hg",
    ".jj",
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "composer.json",
    "go.mod",
    "mix.exs",
    "package.json",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "setup.py",
];

/// Where an installation can keep a registry's token.
const SETTINGS: &[&str] = &[
    ".condarc",
    "condarc",
    "condarc.d",
    "pkgs",
    "pip.conf",
    "etc/npmrc",
    "etc/gemrc",
    "etc/gitconfig",
];

/// Folders of the home that hold far more than programs.
const PERSONAL: &[&str] =
    &[".aws", ".cache", ".cargo", ".config", ".gnupg", ".local/share", ".local/state", ".ssh"];

/// The same on the whole machine.
const COMMON: &[&str] = &["/dev", "/etc", "/proc", "/run", "/sys", "/tmp", "/var/lib", "/var/tmp"];

/// The variables that move such folders.
const MOVED: &[&str] = &[
    "CARGO_HOME",
    "TMPDIR",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "XDG_STATE_HOME",
];

/// The most programs that are shown one by one from a folder that holds other things too.
const MAX_LOOSE_PROGRAMS: usize = 256;

/// A [`View`] that grows by the user's toolchains. Every method blocks.
pub(super) struct Installs {
    pub(super) view: View,
    home: Option<PathBuf>,
    /// Real paths that are never shown, and nor is any folder above them.
    private: Vec<PathBuf>,
    /// The folders of programs that have been looked through.
    searched: BTreeSet<PathBuf>,
    /// The folders that have been considered as an installation.
    considered: BTreeSet<PathBuf>,
}

impl Installs {
    pub(super) fn new(env: &HostEnv, view: View) -> Self {
        let home = env.home().and_then(|home| home.canonicalize().ok());
        let personal = home.iter().flat_map(|home| PERSONAL.iter().map(|name| home.join(name)));
        let moved = MOVED.iter().filter_map(|name| env.get_os(name)).map(PathBuf::from);
        let private = personal.chain(moved).chain(COMMON.iter().map(PathBuf::from));
        let private = private.flat_map(|path| [path.canonicalize().ok(), Some(path)]).flatten();
        let (searched, considered) = Default::default();
        Self { view, private: private.collect(), home, searched, considered }
    }

    /// Shows the programs in a folder on `PATH`, and says whether it stays on `PATH`.
    pub(super) fn add_programs(&mut self, dir: &Path) -> bool {
        let Some(real) = self.admissible(dir).filter(|real| real.is_dir()) else { return false };
        self.view.add_links(dir, &real);
        // The system's own folders are large, and link only to what is shown already.
        let is_system = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].map(Path::new).contains(&&*real);
        if is_system || real.starts_with("/nix/store") || !self.searched.insert(real.clone()) {
            return true;
        }
        self.add_install(prefix_of(&real));

        let (mut links, mut files) = (Vec::new(), Vec::new());
        for entry in real.read_dir().into_iter().flatten().flatten() {
            let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
            if is_link { &mut links } else { &mut files }.push(entry.path());
        }
        if !self.view.covers(&real) {
            // A folder that holds more than programs can hold secrets.
            let programs: Vec<_> = files.iter().filter(|file| is_program(file)).collect();
            if programs.len() == files.len() {
                self.view.show_real(&real);
            } else {
                programs
                    .into_iter()
                    .take(MAX_LOOSE_PROGRAMS)
                    .for_each(|file| self.view.show_real(file));
            }
        }
        links.iter().filter(|link| is_program(link)).for_each(|link| self.add_linked(link));
        true
    }

    /// Shows the helpers of `git`, which it keeps beside itself wherever it is installed.
    pub(super) fn add_git(&mut self, git: &Path) {
        let Ok(real) = git.canonicalize() else { return };
        if let Some(prefix) = real.ancestors().nth(2) {
            self.add_linked(git);
            self.show_parts(prefix, &["libexec/git-core", "lib/git-core", "share/git-core"]);
        }
    }

    /// Shows what is named within `root`, wherever it leads, unless that is private.
    pub(super) fn show_parts(&mut self, root: &Path, parts: &[&str]) {
        parts.iter().for_each(|part| self.show(&root.join(part)));
    }

    /// Shows `path`, unless it is private.
    pub(super) fn show(&mut self, path: &Path) {
        if let Some(real) = self.admissible(path) {
            self.view.add_links(path, &real);
            self.view.show_real(&real);
        }
    }

    /// Hides the settings of an installation that is shown whole.
    pub(super) fn hide_settings(&mut self, prefix: &Path) {
        SETTINGS.iter().for_each(|settings| self.view.hide(&prefix.join(settings)));
        if prefix.join("conf/settings.xml").exists() {
            self.view.hide(&prefix.join("conf"));
        }
    }

    /// Shows the program that a link leads to, with the package or installation that it is part of.
    fn add_linked(&mut self, link: &Path) {
        let Some(program) = self.admissible(link) else { return };
        self.view.add_links(link, &program);
        let named = |name| program.ancestors().filter(move |dir| dir.ends_with(name));
        if let Some(packages) = named("node_modules").last() {
            self.view.show_real(packages);
        }
        let bin = program.parent().filter(|dir| dir.ends_with("bin"));
        if let Some(prefix) = named("Cellar").next().or(bin).and_then(Path::parent) {
            self.add_install(prefix);
        }
        self.view.show_real(&program);
    }

    /// Shows an installation, if that is what `prefix` is.
    pub(super) fn add_install(&mut self, prefix: &Path) {
        if !self.considered.insert(prefix.to_owned()) || !self.is_install(prefix) {
            return;
        }
        if has_any(prefix, WHOLE) && !has_any(prefix, PROJECTS) {
            self.view.show(prefix);
        }
        if prefix.join("Cellar").is_dir() {
            self.show_parts(prefix, HOMEBREW);
        }
        // A `bin` that stands alone is only a folder of programs.
        if has_any(prefix, &["lib", "lib64", "libexec"]) {
            self.show_parts(prefix, PARTS);
        }
        self.hide_settings(prefix);
        if let Some(base) = base_of_virtual_environment(prefix) {
            self.add_linked(&prefix.join("bin/python"));
            self.add_install(prefix_of(&base));
        }
    }

    fn is_install(&self, prefix: &Path) -> bool {
        if self.admissible(prefix).is_none() {
            return false;
        }
        let outside_home =
            |dir: &&Path| !self.home.as_ref().is_some_and(|home| home.starts_with(dir));
        let in_repository =
            prefix.ancestors().filter(outside_home).any(|up| up.join(".git").exists());
        let is_runtime = || has_any(prefix, RUNTIMES) || has_any(prefix, WHOLE);
        has_any(prefix, ENVIRONMENTS)
            || !has_any(prefix, PROJECTS) && (!in_repository || is_runtime())
    }

    /// The real path of `path`, if it exists and is not private.
    pub(super) fn admissible(&self, path: &Path) -> Option<PathBuf> {
        // Under WSL, these are the drives of Windows. They are slow even to look at.
        let drive = path.strip_prefix("/mnt").ok().and_then(|rest| rest.iter().next());
        if drive.is_some_and(|name| name.len() == 1) {
            return None;
        }
        let real = real_path(path)?;
        let is_private = self.private.iter().any(|private| private.starts_with(&real));
        (!is_private && !real.ends_with(".local") && !real.ends_with(".cargo")).then_some(real)
    }
}

/// The installation that a folder of programs would belong to.
fn prefix_of(dir: &Path) -> &Path {
    let is_bin = ["bin", "sbin", "condabin"].iter().any(|name| dir.ends_with(name));
    dir.parent().filter(|_| is_bin).unwrap_or(dir)
}

/// The folder of the interpreter that a Python environment was made from.
fn base_of_virtual_environment(prefix: &Path) -> Option<PathBuf> {
    let config = std::fs::read_to_string(prefix.join("pyvenv.cfg")).ok()?;
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, home) = settings.find(|(name, _)| name.trim() == "home")?;
    Path::new(home.trim()).canonicalize().ok()
}

fn has_any(dir: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| dir.join(name).exists())
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
