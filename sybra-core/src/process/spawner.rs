//! The one long-lived thread that every child is forked from.
//!
//! A parent-death signal follows the thread that forked, not the process, and a runtime's threads
//! come and go.

use std::io;
use std::sync::{LazyLock, mpsc};

use tokio::runtime::Handle;
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// If the thread cannot be started, its receiver is dropped and every job fails.
static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (jobs, queue) = mpsc::channel::<Job>();
    let thread = std::thread::Builder::new().name("sybra-spawner".into());
    thread.spawn(move || queue.into_iter().for_each(|job| job())).ok();
    jobs
});

/// Runs `spawn` on the spawner's thread, inside the caller's runtime.
pub(super) async fn on_spawner<T: Send + 'static>(
    spawn: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let (runtime, (done, result)) = (Handle::current(), oneshot::channel());
    let job = move || {
        let _runtime = runtime.enter();
        done.send(spawn()).ok();
    };
    JOBS.send(Box::new(job)).ok();
    result.await.map_err(|_| io::Error::other("the thread that starts processes is not running"))?
}
