//! The SQLite connection, on a thread of its own, and its schema.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc;
use std::time::Duration;

use rusqlite::{Connection, Row, Transaction, TransactionBehavior};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;

use super::{FileLock, Paths};
use crate::model::{Context, Error, ErrorKind, Result, SessionId};

/// Step `n` takes the schema from version `n` to `n + 1`.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];

type Job = Box<dyn FnOnce(&mut Connection) + Send>;

/// Runs jobs on the connection, one at a time, in the order they were given.
#[derive(Clone)]
pub(super) struct Db(mpsc::Sender<Job>);

/// Why a job failed. It lets a job use `?` on every error it meets while no type of SQLite's
/// appears in the public [`Error`].
pub(super) struct Fault(Error);

impl Db {
    pub fn open(paths: &Paths) -> Result<Self> {
        let mut connection = connect(paths, &MIGRATIONS).map_err(|Fault(error)| error)?;
        let (jobs, queue) = mpsc::channel::<Job>();
        std::thread::Builder::new()
            .name("sybra-store".into())
            .spawn(move || queue.into_iter().for_each(|job| job(&mut connection)))
            .or_fail(ErrorKind::Io, "start a thread")?;
        Ok(Self(jobs))
    }

    /// Queues `job` at once. It runs whether or not the future is awaited.
    pub fn call<T, J>(&self, job: J) -> impl Future<Output = Result<T>> + Send + use<T, J>
    where
        T: Send + 'static,
        J: FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    {
        let (done, result) = oneshot::channel();
        let job = move |connection: &mut Connection| {
            if let Err(Err(error)) = done.send(job(connection).map_err(|Fault(error)| error)) {
                tracing::warn!(%error, "a write to the state database failed");
            }
        };
        self.0.send(Box::new(job)).ok();
        async { result.await.or_fail(ErrorKind::Storage, "reach the state database")? }
    }
}

/// Begins a transaction that will write, so that it waits for other writers and never fails late.
pub(super) fn begin(connection: &mut Connection) -> rusqlite::Result<Transaction<'_>> {
    connection.transaction_with_behavior(TransactionBehavior::Immediate)
}

/// Reads the JSON in a row's first column.
pub(super) fn from_json<T: DeserializeOwned>(row: &Row<'_>) -> Result<T, Fault> {
    Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
}

fn connect(paths: &Paths, migrations: &[&str]) -> Result<Connection, Fault> {
    let path = &paths.database();
    // SQLite gives its side files the mode of the database. Closing a descriptor would drop this
    // process's locks on an existing one, so only a new file is opened here.
    OpenOptions::new().write(true).create_new(true).mode(0o600).open(path).ok();
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    if version(&connection)? != migrations.len() {
        migrate(&mut connection, paths, migrations)?;
    }
    Ok(connection)
}

fn migrate(connection: &mut Connection, paths: &Paths, migrations: &[&str]) -> Result<(), Fault> {
    let path = &paths.database();
    // Switching to the write-ahead log does not wait for a process that is doing the same.
    let turn = std::fs::File::open(path.parent().unwrap_or(path)).on_path("open", path)?;
    turn.lock().on_path("lock", path)?;
    let Some(steps) = migrations.get(version(connection)?..) else {
        let message = format!("{} was written by a newer Sybra", path.display());
        return Err(Error::new(ErrorKind::Storage, message).with_hint("upgrade Sybra").into());
    };
    if (1..migrations.len()).contains(&steps.len()) {
        refuse_live_owners(paths)?;
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = begin(connection)?;
    steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
    transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
    transaction.commit()?;
    Ok(turn.unlock().on_path("unlock", path)?)
}

/// An older Sybra that is still at work would go on writing the schema that it knows.
fn refuse_live_owners(paths: &Paths) -> Result<()> {
    let folders = paths.sessions().read_dir().into_iter().flatten().flatten();
    let mut ids = folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok());
    let is_live = |id: &SessionId| {
        let session = paths.session(id);
        FileLock::is_held(&session.owner_lock()) || FileLock::is_held(&session.creator_lock())
    };
    let Some(id) = ids.find(is_live) else { return Ok(()) };
    let message = format!("cannot upgrade the state folder while an older Sybra runs session {id}");
    Err(Error::new(ErrorKind::Busy, message)
        .with_hint("wait for its runs to settle, or stop them with that version"))
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0)).map(|v| v as _)
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<rusqlite::Error> for Fault {
    fn from(cause: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let hint = match cause.sqlite_error_code() {
            Some(DatabaseCorrupt | NotADatabase) => {
                "restore state/sybra.db in the state folder from a backup, or move it away to start \
                 afresh; branches and worktrees are not affected"
            }
            _ => "check that the state folder is yours to write and that its disk has free space",
        };
        let message = format!("cannot use the state database: {cause}");
        Self(Error::new(ErrorKind::Storage, message).with_hint(hint))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(cause: serde_json::Error) -> Self {
        Self(Error::new(ErrorKind::Storage, format!("cannot read or write a record: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_migrates_under_a_live_owner() {
        let dir = tempfile::tempdir().unwrap();
        let paths = Paths::create(dir.path()).unwrap();
        let steps = ["CREATE TABLE a (x)", "CREATE TABLE b (x)"];
        let open = |steps| connect(&paths, steps).map_err(|Fault(error)| error.kind());
        let older = open(&steps[..1]).unwrap();

        let session = paths.session(&SessionId::random());
        std::fs::create_dir(session.dir()).unwrap();
        let owner = FileLock::try_take(&session.owner_lock()).unwrap();
        assert_eq!((open(&steps).err(), version(&older)), (Some(ErrorKind::Busy), Ok(1)));
        drop(owner);
        assert_eq!((open(&steps).err(), version(&older)), (None, Ok(2)));
    }
}
