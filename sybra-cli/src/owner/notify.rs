//! Tells the user that a session needs them, on the desktop and through a command of their own.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use sybra::backend::Command;
use sybra::{EventKind, HostEnv, Piped, Request, Result, Session, Sybra};
use tokio_util::sync::CancellationToken;

use crate::app::App;
use crate::config::Notification;
use crate::output::escape;
use crate::views::request::headline;

/// How long a notifying program may run, and how much it may print.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// How often a settled session is looked at while its agent is still alive.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

const APPLESCRIPT: &str =
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";

pub(super) struct Notifier {
    /// Takes a title and a body as its last arguments.
    desktop: Option<Command>,
    /// Takes the request as JSON on standard input.
    forward: Option<Command>,
}

impl Notifier {
    /// The notifier, unless there is no way to notify.
    pub fn new(config: &Notification, env: &HostEnv) -> Option<Self> {
        let with_env = |command: Command| command.envs(env.iter());
        let desktop = config.desktop.unwrap_or(true).then(|| desktop(env)).flatten().map(with_env);
        let forward = config.command.as_ref().map(Command::shell).map(with_env);
        (desktop.is_some() || forward.is_some()).then_some(Self { desktop, forward })
    }

    /// Announces the requests from event number `seq` on, until `drained`.
    pub async fn watch(
        self,
        session: Session,
        mut seq: u64,
        drained: CancellationToken,
    ) -> Result<()> {
        loop {
            // An owner can leave right after it escalates, so what it left is read once more.
            let is_last = drained.is_cancelled();
            let mut events = match is_last {
                true => session.history(seq).boxed(),
                false => session.events_from(seq).take_until(drained.cancelled()).boxed(),
            };
            while let Some(event) = events.try_next().await? {
                seq = event.seq + 1;
                if let EventKind::Request { request } = event.kind {
                    self.announce(&session, &request).await?;
                }
            }
            if is_last {
                return Ok(());
            }
            drained.run_until_cancelled(tokio::time::sleep(LOOK_AGAIN)).await;
        }
    }

    async fn announce(&self, session: &Session, request: &Request) -> Result<()> {
        let (info, open) = (session.info().await?, session.requests().await?);
        let is_anothers = info.owner_pid.is_some_and(|pid| pid != std::process::id());
        if is_anothers || open.iter().all(|open| open.id != request.id) {
            return Ok(());
        }
        let title = format!("Sybra: {}", escape(&info.title));
        let body = format!("{}: {:.300}", headline(request), escape(&request.summary));
        let desktop = self.desktop.clone().map(|command| command.arg(title).arg(literal(body)));
        let json = serde_json::to_string(request).unwrap_or_default() + "\n";
        tokio::join!(run(desktop, ""), run(self.forward.clone(), &json));
        Ok(())
    }
}

/// Does `work`, and meanwhile announces the requests of every session that this process owns.
pub(crate) async fn while_notifying<T>(
    app: &App,
    sybra: &Sybra,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let Some(notifier) = Notifier::new(&app.config()?.notification, &app.env) else {
        return work.await;
    };
    let announce = async |request: &Request| {
        notifier.announce(&sybra.get(&request.session).await?, request).await
    };
    let mut events = sybra.events().await?;
    let announcing = async {
        loop {
            match events.recv().await.map(|event| event.map(|it| it.kind)) {
                Ok(Some(EventKind::Request { request })) => drop(announce(&request).await),
                Ok(Some(_)) => {}
                ended => {
                    tracing::warn!(error = ?ended.err(), "cannot follow the sessions' events");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    events = sybra.events().await?;
                }
            }
        }
    };
    tokio::select! {
        result = work => result,
        failed = announcing => failed,
    }
}

fn desktop(env: &HostEnv) -> Option<Command> {
    if cfg!(target_os = "macos") {
        return Some(Command::new(env.which("osascript")?).args(["-e", APPLESCRIPT]));
    }
    ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"].iter().find_map(|it| env.get(it))?;
    Some(Command::new(env.which("notify-send")?).args(["--app-name=Sybra", "--"]))
}

/// `notify-send` reads backslash escapes and markup in a body.
fn literal(body: String) -> String {
    if cfg!(target_os = "macos") {
        return body;
    }
    body.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A notification that fails is logged, and holds nothing up.
async fn run(command: Option<Command>, input: &str) {
    let Some(command) = command else { return };
    match Piped::output_within(command, input.as_bytes(), TIME_LIMIT).await {
        Ok(output) if output.success() => {}
        Ok(output) => tracing::warn!(output.code, output.stderr, "a notification failed"),
        Err(error) => tracing::warn!(%error, "a notification failed"),
    }
}
