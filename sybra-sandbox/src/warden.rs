//! What every jail does for its commands: it gives each a task, and ends them all when it closes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sybra_core::Result;
use sybra_core::backend::{Command, Confined, Connection};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::doors::Doors;
use crate::failure::closed;

/// The tasks and listeners of one jail. Dropping it tells them to end their commands.
pub(crate) struct Warden<T> {
    doors: Arc<Doors>,
    running: Arc<Mutex<Vec<Arc<T>>>>,
    tasks: TaskTracker,
    closed: CancellationToken,
}

/// What the task that watches over one command is given.
pub(crate) struct Watch<T> {
    /// Cancelled when the jail closes, or when the command is given up before its release.
    pub(crate) stop: CancellationToken,
    ready: Option<oneshot::Sender<Result<()>>>,
    command: Option<Arc<T>>,
    running: Arc<Mutex<Vec<Arc<T>>>>,
}

/// Listeners whose connections the jail yields, until this is dropped or the jail closes.
pub(crate) struct Listeners {
    doors: Arc<Doors>,
    tasks: TaskTracker,
    ended: CancellationToken,
}

impl<T> Warden<T> {
    pub(crate) fn new() -> Self {
        let closed = CancellationToken::new();
        let doors = Arc::new(Doors::new(closed.clone()));
        Self { doors, running: Arc::default(), tasks: TaskTracker::new(), closed }
    }

    /// Spawns `watch` for a command. `release` lets it run, once that task has called it ready.
    pub(crate) fn confine<F: Future<Output = ()> + Send + 'static>(
        &self,
        command: Command,
        watch: impl FnOnce(Watch<T>) -> F,
        release: impl Future<Output = Result<()>> + Send + 'static,
    ) -> Result<Confined> {
        if self.closed.is_cancelled() {
            return Err(closed());
        }
        let (stop, (ready, is_ready)) = (self.closed.child_token(), oneshot::channel());
        let unless_released = stop.clone().drop_guard();
        self.tasks.spawn(watch(Watch {
            stop,
            ready: Some(ready),
            command: None,
            running: self.running.clone(),
        }));
        Ok(Confined::new(command).released_by(async move {
            is_ready.await.map_err(|_| closed())??;
            release.await?;
            unless_released.disarm();
            Ok(())
        }))
    }

    /// A new, empty set of listeners.
    pub(crate) fn listeners(&self) -> Listeners {
        Listeners {
            doors: self.doors.clone(),
            tasks: self.tasks.clone(),
            ended: CancellationToken::new(),
        }
    }

    pub(crate) async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        self.doors.accept().await
    }

    /// The commands that are ready and still watched over, oldest first.
    pub(crate) fn running(&self) -> Vec<Arc<T>> {
        lock(&self.running).clone()
    }

    /// Stops every task, and waits for each to have ended its command.
    pub(crate) async fn close(&self) {
        self.closed.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl<T> Drop for Warden<T> {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

impl<T> Watch<T> {
    /// Reports how the command's setup went. If it went well, the command counts as running until
    /// this is dropped.
    pub(crate) fn report(&mut self, setup: Result<T>) -> Option<Arc<T>> {
        let setup = setup.map(|command| self.command = Some(Arc::new(command)));
        lock(&self.running).extend(self.command.clone());
        self.ready.take()?.send(setup).ok();
        self.command.clone()
    }
}

impl<T> Drop for Watch<T> {
    fn drop(&mut self) {
        if let Some(command) = &self.command {
            lock(&self.running).retain(|other| !Arc::ptr_eq(other, command));
        }
    }
}

impl Listeners {
    pub(crate) fn serve(&self, port: u16, listener: TcpListener) {
        self.tasks.spawn(self.doors.clone().serve(port, listener, self.ended.clone()));
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
