//! Finds an agent wherever the user installed it, without running anything.

#[cfg(test)]
mod tests;
mod wrapper;

use std::fs;
use std::path::{Path, PathBuf};

use sybra_core::backend::Install;
use sybra_core::{Error, ErrorKind, HostEnv, Result};

/// How many shims and wrappers in a row are followed.
const HOP_LIMIT: usize = 8;

/// Folders in the user's home that installers use, and that are often missing from a service's
/// `PATH`.
const HOME_FOLDERS: [&str; 2] = [".local/bin", ".claude/local"];

/// Where version managers keep programs, from the folder above their shims.
const MANAGED_FOLDERS: [&str; 4] =
    ["installs/*/*/bin", "installs/*/*", "versions/*/bin", "tools/image/packages/*/*/bin"];

/// How an agent is distributed.
pub(crate) struct Package<'a> {
    /// The name of its command.
    pub command: &'a str,
    /// Its name on npm, if that is known.
    pub npm: Option<&'a str>,
    /// The native program and what that needs, given the file that the command comes down to.
    pub native: fn(&Path) -> Option<Install>,
}

impl Package<'_> {
    pub fn locate(&self, env: &HostEnv) -> Result<Install> {
        let missing = || {
            let hint = match self.npm {
                Some(name) => format!("install it with `npm install -g {name}`"),
                None => "install it, or give its whole path and put its arguments apart".into(),
            };
            Error::new(ErrorKind::Agent, format!("cannot find `{}` on PATH", self.command))
                .with_hint(hint)
        };
        let in_home = || {
            let home = env.home()?;
            let files = HOME_FOLDERS.map(|folder| home.join(folder).join(self.command));
            files.into_iter().find(|file| file.is_file())
        };
        let mut file = env.which(self.command).or_else(in_home).ok_or_else(missing)?;
        for _ in 0..HOP_LIMIT {
            let next =
                self.behind_shim(&file).or_else(|| wrapper::target(&file, self.command, env));
            let Some(next) = next else { break };
            file = next;
        }
        let file = file.canonicalize().map_err(|_| missing())?;
        Ok((self.native)(&file).unwrap_or_else(|| with_modules(file)))
    }

    /// The most recently installed program that a version manager's shim can stand for.
    fn behind_shim(&self, file: &Path) -> Option<PathBuf> {
        let folder = file.parent()?;
        let is_volta = fs::read_link(file).is_ok_and(|target| target.ends_with("volta-shim"));
        if !folder.ends_with("shims") && !is_volta {
            return None;
        }
        let root = folder.parent()?;
        let programs = MANAGED_FOLDERS
            .iter()
            .flat_map(|folder| expand(root, &format!("{folder}/{}", self.command)));
        programs.max_by_key(|file| file.symlink_metadata().and_then(|data| data.modified()).ok())
    }
}

/// A program by itself, or with every module that it could load if it is a script for Node.
fn with_modules(file: PathBuf) -> Install {
    let modules = file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let needed = modules.filter(|_| wrapper::script(&file).is_some()).unwrap_or(&file).to_owned();
    Install::new(file, vec![needed])
}

/// The files under `root` that match `pattern`, each of whose parts can end in `*`.
pub(crate) fn expand(root: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = vec![root.to_owned()];
    for part in pattern.split('/') {
        let Some(start) = part.strip_suffix('*') else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let entries = found.iter().flat_map(fs::read_dir).flatten().flatten();
        let matches =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
        found = matches.map(|entry| entry.path()).collect();
    }
    found.retain(|path| path.is_file());
    found.sort();
    found
}
