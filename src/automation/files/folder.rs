//! A folder of files of one kind, each named after its id.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::{Listing, Lock, Problem, Source, blocking, create_dir, io_error, read, write};
use crate::{Error, ErrorKind, Result};

/// A kind of file.
pub(crate) trait Document: Clone + Send + Sync + 'static {
    /// What it is called, which is also the name of its command.
    const NOUN: &str;
    /// New files get the first.
    const EXTENSIONS: &[&str] = &["yaml", "yml"];

    /// Whether a file of this name, without its extension, is one.
    fn is_named(_stem: &str) -> bool {
        true
    }

    /// Reads one, or gives at least one problem.
    fn parse(source: &Source) -> Result<Self, Vec<Problem>>;
}

/// A kind of file that Sybra also writes.
pub(crate) trait Editable: Document + PartialEq {
    /// The text of `source`, which held `old` or is new, changed to hold `self`.
    fn rewrite(&self, old: Option<&Self>, source: &Source) -> Result<String>;
}

/// The folder. A listing reads only the files that have changed since the last.
pub(crate) struct Folder<T> {
    dir: PathBuf,
    known: Arc<Mutex<HashMap<PathBuf, Known<T>>>>,
}

/// What a file held when it had that stamp.
type Known<T> = (Stamp, Result<Arc<T>, Vec<Problem>>);

/// What changes whenever a file does.
type Stamp = Option<(u64, u64, i64, i64)>;

impl<T: Document> Folder<T> {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, known: Arc::default() }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Every file, in the order of their names.
    pub async fn list(&self) -> Result<Listing<Arc<T>>> {
        let (dir, known) = (self.dir.clone(), self.known.clone());
        blocking(move || {
            let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
            let mut earlier = std::mem::take(&mut *known);
            let mut listing = Listing { items: Vec::new(), problems: Vec::new() };
            for path in files::<T>(&dir)? {
                let stamp = stamp(&path);
                let parsed = match earlier.remove(&path) {
                    Some((then, parsed)) if then == stamp => parsed,
                    _ => match read(&path) {
                        Ok(Some(source)) => T::parse(&source).map(Arc::new),
                        Ok(None) => continue,
                        Err(problem) => Err(vec![problem]),
                    },
                };
                match &parsed {
                    Ok(item) => listing.items.push(item.clone()),
                    Err(problems) => listing.problems.extend_from_slice(problems),
                }
                known.insert(path, (stamp, parsed));
            }
            Ok(listing)
        })
        .await
    }

    /// The id that is `name`, or else the only one that starts with it. Everything else here takes
    /// a whole id, so that work on a file that has gone never moves on to another.
    pub async fn resolve(&self, name: &str) -> Result<String> {
        let (dir, name) = (self.dir.clone(), name.trim().to_owned());
        blocking(move || resolve::<T>(&dir, name)).await
    }

    /// The file of `id`, even if it is broken.
    pub async fn find(&self, id: &str) -> Result<PathBuf> {
        let (dir, id) = (self.dir.clone(), id.to_owned());
        blocking(move || find::<T>(&dir, &id)).await
    }

    pub async fn get(&self, id: &str) -> Result<T> {
        Ok(load(self.find(id).await?).await?.0)
    }

    /// Keeps every other writer out of the folder.
    pub async fn lock(&self) -> Result<Lock> {
        let dir = self.dir.clone();
        Lock::take(blocking(move || create_dir(&dir).map(|()| dir)).await?).await
    }

    /// Deletes files of the folder. One that is not there counts as deleted.
    pub async fn remove(&self, paths: Vec<PathBuf>) -> Result<()> {
        let _lock = self.lock().await?;
        let remove = |path: &PathBuf| match fs::remove_file(path) {
            Err(cause) if cause.kind() != NotFound => Err(io_error("delete", path)(cause)),
            _ => Ok(()),
        };
        blocking(move || paths.iter().try_for_each(remove)).await
    }
}

impl<T: Editable> Folder<T> {
    /// Writes a new file, and returns it as it reads.
    pub async fn create(&self, stem: &str, item: T) -> Result<T> {
        let _lock = self.lock().await?;
        let source = Source::new(self.dir.join(format!("{stem}.{}", T::EXTENSIONS[0])), "");
        blocking(move || {
            if source.path.exists() {
                let message = format!("{} exists already", source.path.display());
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            store(&item, None, source)
        })
        .await
    }

    /// Opens a file to change it.
    pub async fn draft(&self, id: &str) -> Result<Draft<T>> {
        let path = self.find(id).await?;
        let lock = self.lock().await?;
        let (old, source) = load::<T>(path).await?;
        Ok(Draft { new: old.clone(), old, source, lock })
    }

    /// Changes a file. If a person saves it meanwhile, `change` is applied to their version.
    pub async fn edit(
        &self,
        id: &str,
        mut change: impl FnMut(&mut T) -> Result<()> + Send,
    ) -> Result<T> {
        loop {
            let mut draft = self.draft(id).await?;
            change(&mut draft.new)?;
            if let Some(saved) = draft.save().await? {
                return Ok(saved);
            }
        }
    }
}

/// A file that is being changed, with its folder locked.
pub(crate) struct Draft<T> {
    pub old: T,
    pub new: T,
    source: Source,
    lock: Lock,
}

impl<T: Editable> Draft<T> {
    /// Writes what has changed. An editor takes no lock, so if the file is no longer as it was read,
    /// nothing is written and the result is `None`.
    pub async fn save(self) -> Result<Option<T>> {
        let Self { old, new, source, lock } = self;
        if new == old {
            return Ok(Some(new));
        }
        blocking(move || {
            let _lock = lock;
            let is_intact = read(&source.path)?.is_some_and(|now| now.text == source.text);
            is_intact.then(|| store(&new, Some(&old), source)).transpose()
        })
        .await
    }
}

/// Writes a file, but never one that could not be read again.
fn store<T: Editable>(new: &T, old: Option<&T>, source: Source) -> Result<T> {
    let text = new.rewrite(old, &source)?;
    let source = Source { text, modified: crate::Timestamp::now(), ..source };
    let stored = T::parse(&source).map_err(|mut all| Error::invalid(all.remove(0).message))?;
    let mark = if source.has_mark { "\u{feff}" } else { "" };
    write(&source.path, &format!("{mark}{}", source.text)).map(|()| stored)
}

async fn load<T: Document>(path: PathBuf) -> Result<(T, Source)> {
    blocking(move || {
        let source = read(&path)?.ok_or_else(|| missing::<T>(&Source::new(&path, "").stem()))?;
        Ok((T::parse(&source).map_err(|mut problems| problems.remove(0))?, source))
    })
    .await
}

fn find<T: Document>(dir: &Path, id: &str) -> Result<PathBuf> {
    let is_id = !id.is_empty() && !id.starts_with('.') && !id.contains('/') && T::is_named(id);
    let mut paths = T::EXTENSIONS.iter().map(|extension| dir.join(format!("{id}.{extension}")));
    paths.find(|path| is_id && path.exists()).ok_or_else(|| missing::<T>(id))
}

fn resolve<T: Document>(dir: &Path, name: String) -> Result<String> {
    if find::<T>(dir, &name).is_ok() {
        return Ok(name);
    }
    let ids = files::<T>(dir)?.into_iter().map(|path| Source::new(path, "").stem());
    let mut found = ids.filter(|id| !name.is_empty() && id.starts_with(&name));
    match (found.next(), found.next()) {
        (Some(id), None) => Ok(id),
        (Some(_), Some(_)) => {
            Err(Error::invalid(format!("`{name}` could be several {}s", T::NOUN))
                .with_hint("give more of the id"))
        }
        (None, _) => Err(missing::<T>(&name)),
    }
}

fn missing<T: Document>(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no {} `{name}`", T::NOUN))
        .with_hint(format!("run `sybra {} list` to see those that there are", T::NOUN))
}

/// The files of the kind. Editors' backups and swap files are not among them.
fn files<T: Document>(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if cause.kind() == NotFound => return Ok(Vec::new()),
        entries => entries.map_err(io_error("list", dir))?,
    };
    let is_one = |name: &String| {
        name.rsplit_once('.').is_some_and(|(stem, extension)| {
            T::EXTENSIONS.contains(&extension) && !name.starts_with('.') && T::is_named(stem)
        })
    };
    let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(is_one).collect();
    names.sort_unstable();
    Ok(names.into_iter().map(|name| dir.join(name)).collect())
}

fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
}
