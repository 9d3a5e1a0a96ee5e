//! The shell script that a pane runs around a command, and the two FIFOs that it speaks through.
//!
//! tmux limits the length of a command and splits it at semicolons, so all it is given is this
//! script's path.

use std::ffi::OsStr;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;
use tokio::time::timeout;

use crate::backend::{Command, TerminalSize};
use crate::model::{Context, Error, ErrorKind, HostEnv, Result};

/// How long the script has to start, and to die.
const TIMEOUT: Duration = Duration::from_secs(30);

/// On `orders`, a first line starts the command and a second kills the pane's processes. End of file
/// means that the owner has died, so the script removes the session too. On `news` the script says
/// where it is, and then the exit code. Opening a FIFO for both directions never blocks.
const SCRIPT: &str = r#"trap : INT QUIT TSTP
exec 7<>"${0%/*}/orders" 6<"${0%/*}/orders" 7>&- 5<>"${0%/*}/news"
echo "$TMUX_PANE ${TMUX%,*,*}" >&5
read rows columns <&6 || { leave; exit; }
command -p stty rows "$rows" columns "$columns"
{ trap '' HUP INT QUIT TSTP; read _ <&6 || leave; kill -9 0; } 5>&- >/dev/null 2>&1 &
exec 8>&2 2>/dev/null
(run) 2>&8 5>&- 6<&- 8>&-
echo $? >&5
until wait; do :; done
"#;

/// The owner's side of the script. Dropping it ends the script and the session.
pub(super) struct Wrapper {
    orders: File,
    news: Lines<BufReader<pipe::Receiver>>,
    /// Keeps `news` from reading as ended before the script has opened it.
    stand_in: Option<File>,
    dir: TempDir,
}

/// Where the script runs.
pub(super) struct Place {
    pub pane: String,
    pub socket: String,
}

impl Wrapper {
    /// Writes a script for `command` under `scratch`. It runs `leave` if this process dies.
    pub(super) fn write(scratch: &Path, command: &Command, leave: &Command) -> Result<Self> {
        let script = script(command, leave)?;
        Self::create(scratch, &script).on_path("write a script in", scratch)
    }

    fn create(scratch: &Path, script: &[u8]) -> io::Result<Self> {
        let mut dir = tempfile::Builder::new();
        dir.prefix("tmux-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let dir = dir.tempdir_in(std::path::absolute(scratch)?)?;
        std::fs::write(dir.path().join("run"), script)?;
        let (orders, stand_in) =
            (fifo(&dir.path().join("orders"))?, fifo(&dir.path().join("news"))?);
        let news = pipe::OpenOptions::new().open_receiver(dir.path().join("news"))?;
        Ok(Self { orders, news: BufReader::new(news).lines(), stand_in: Some(stand_in), dir })
    }

    pub(super) fn script(&self) -> PathBuf {
        self.dir.path().join("run")
    }

    /// Waits for the script to start.
    pub(super) async fn ready(&mut self) -> Result<Place> {
        let line = timeout(TIMEOUT, self.next_line()).await.ok().flatten().unwrap_or_default();
        self.stand_in = None;
        let (pane, socket) = line.split_once(' ').ok_or_else(|| {
            Error::new(ErrorKind::Io, "tmux made a session but ran nothing in it")
                .with_hint("check the hooks in your tmux configuration, or use the runner `pty`")
        })?;
        Ok(Place { pane: pane.into(), socket: socket.into() })
    }

    /// Lets the command start. The script sets the terminal's size itself, since tmux passes a
    /// change on only after a delay.
    pub(super) fn release(&mut self, size: TerminalSize) -> io::Result<()> {
        self.orders.write_all(format!("{} {}\n", size.rows, size.columns).as_bytes())
    }

    /// The command's exit code, or `None` if the script died first. Cancelling loses nothing.
    pub(super) async fn exit_code(&mut self) -> Option<i32> {
        self.next_line().await?.parse().ok()
    }

    /// Kills the script and its process group, and waits for that.
    pub(super) async fn kill(&mut self) {
        self.orders.write_all(b"\n").ok();
        timeout(TIMEOUT, async { while self.next_line().await.is_some() {} }).await.ok();
    }

    async fn next_line(&mut self) -> Option<String> {
        self.news.next_line().await.ok()?
    }
}

/// Every user can read a process's arguments, so each value goes to `env` in a numbered variable.
fn script(command: &Command, leave: &Command) -> Result<Vec<u8>> {
    let dir = command.dir.as_deref().unwrap_or(Path::new("/"));
    check(command, dir)?;
    let (mut exports, mut assignments) = (Vec::new(), String::from("-i --"));
    for (number, (name, value)) in command.env.iter().enumerate() {
        let name = name.to_string_lossy().replace('\\', r"\\").replace('\'', r"\'");
        assignments += &format!(" '{name}'=${{VALUE_{number}}}");
        exports.extend([format!("export VALUE_{number}=").into(), quoted([value])?, "\n".into()]);
    }
    let env = Command::new("/usr/bin/env").arg("-S").arg(assignments).args(command.argv());
    let script = [
        "leave() { ".into(),
        quoted(leave.argv())?,
        "; }\nrun() {\n".into(),
        exports.concat(),
        "cd ".into(),
        quoted([dir])?,
        " && exec ".into(),
        quoted(env.argv())?,
        "\n}\n".into(),
        SCRIPT.into(),
    ];
    Ok(script.concat())
}

/// Fails as a direct start would, and not later in a pane that nobody sees.
fn check(command: &Command, dir: &Path) -> Result<()> {
    let program = &command.program;
    let is_found = match program.to_str().filter(|name| !name.contains('/')) {
        Some(name) => command.env.iter().collect::<HostEnv>().which(name).is_some(),
        None => dir.join(program).is_file(),
    };
    let cause = if !dir.is_dir() {
        format!("there is no folder {}", dir.display())
    } else if !is_found {
        "there is no such program".into()
    } else if program.as_bytes().contains(&b'=') {
        "its path has `=` in it".into()
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Io, format!("cannot start {}: {cause}", program.display())))
}

fn quoted(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
    let words: Vec<_> = words.into_iter().collect();
    shlex::bytes::try_join(words.iter().map(|word| word.as_ref().as_bytes()))
        .or_fail(ErrorKind::InvalidInput, "pass the command to tmux")
}

#[expect(unsafe_code, reason = "no safe call makes a FIFO on every platform")]
fn fifo(path: &Path) -> io::Result<File> {
    let name = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `name` ends in a nul byte and outlives the call.
    if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
        return Err(io::Error::last_os_error());
    }
    OpenOptions::new().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)
}
