//! The jail of a sandbox that has no namespaces: its commands share the host's paths and loopback.

mod family;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use sybra_core::backend::{Command, Confined, Connection, Jail, JailSpec, Signal, Stdio};
use sybra_core::{Error, ErrorKind, ResourceLimits, Result};
use tokio::net::{TcpListener, TcpStream};

use self::family::{Family, Mark};
use crate::failure::{Attempt, off_runtime};
use crate::tether::{self, Tether};
use crate::warden::{Listeners, Warden, Watch};
use crate::{doors, environment, mounts};

/// Its arguments are the tether's folder, the [`Mark`] and the command. It stays as the command's
/// parent, to tell the owner when that ends, and so it must outlive the signals meant for it.
const PROLOGUE: &str = r#"tether=$1 mark=$2; shift 2
trap '' HUP INT QUIT TERM TSTP
exec 7<>"$tether/life" 6<"$tether/life" 7>&-
{
    read -r _ <&6 && exit
    for pass in 1 2 3; do
        kill -9 $(grep -l " $mark " /proc/[0-9]*/limits | cut -d/ -f3) || break
    done
    kill -9 0
} >/dev/null 2>&1 &
trap - HUP TSTP; trap : INT QUIT TERM
exec 6<&- 4<>"$tether/info" 9>&2 2>/dev/null
echo $$ $! >&4
read -r _ <>"$tether/block" || exit
(exec "$@" 2>&9 4>&- 9>&-)
code=$?
echo >&4
exit $code
"#;

pub(crate) struct MountlessJail {
    control_dir: PathBuf,
    env: BTreeMap<OsString, OsString>,
    /// The program that confines each command, with its options.
    wrapper: Option<Command>,
    warden: Warden<Family>,
    _gateway: Listeners,
}

impl MountlessJail {
    /// Opens a jail for a spec that has passed [`check`].
    pub(crate) async fn open(
        spec: JailSpec,
        env: BTreeMap<OsString, OsString>,
        wrapper: Option<Command>,
    ) -> Result<Self> {
        let warden = Warden::new();
        let gateway = warden.listeners();
        if let Some(port) = spec.gateway_port {
            gateway.serve(port, listen(port).await?);
        }
        Ok(Self { control_dir: spec.control_dir, env, wrapper, warden, _gateway: gateway })
    }
}

#[async_trait]
impl Jail for MountlessJail {
    fn env(&self) -> BTreeMap<OsString, OsString> {
        self.env.clone()
    }

    async fn confine(&self, command: Command, _stdio: Stdio) -> Result<Confined> {
        let mut command = environment::carry(command, &[])?;
        if let Some(wrapper) = &self.wrapper {
            command = command.wrapped_in(wrapper.clone());
        }
        let (control_dir, dir) = (self.control_dir.clone(), command.dir.clone());
        let tether = off_runtime(move || {
            if let Some(dir) = dir {
                dir.metadata().or_cannot(format_args!("start a command in {}", dir.display()))?;
            }
            Tether::new(&control_dir)
        })
        .await?;

        let (mark, mut block) = (Mark::random(), tether.block()?);
        let prologue = Command::shell(PROLOGUE).arg(tether.dir()).arg(mark.to_string());
        let release = async move { block.write_all(b"\n").or_cannot("release the command") };
        let watch = |watch| watch_over(tether, mark, watch);
        self.warden.confine(command.wrapped_in(prologue), watch, release)
    }

    async fn accept(&self) -> Result<(u16, Box<dyn Connection>)> {
        self.warden.accept().await
    }

    async fn connect(&self, port: u16) -> Result<Box<dyn Connection>> {
        doors::dial(port, TcpStream::connect).await
    }

    async fn signal(&self, signal: Signal) -> Result<()> {
        for family in self.warden.running() {
            family.signal(signal).await?;
        }
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        self.warden.close().await;
        Ok(())
    }
}

/// Refuses what only a sandbox with mounts or cgroups can honour.
pub(crate) fn check(sandbox: &str, spec: &JailSpec) -> Result<()> {
    mounts::refuse_relative_paths(spec)?;
    let refuse = |rule: String, hint| {
        let message = format!("the sandbox `{sandbox}` cannot {rule}");
        Err(Error::new(ErrorKind::Unsupported, message).with_hint(hint))
    };
    if let Some(mount) = spec.mounts.iter().find(|mount| mount.host != mount.inner) {
        let rule = format!("show {} at {}", mount.host.display(), mount.inner.display());
        return refuse(rule, "mount it at its own path, or choose a sandbox that remaps paths");
    }
    if spec.limits != ResourceLimits::default() {
        let rule = "limit memory, processor time or processes".into();
        return refuse(rule, "set no limit, or choose a sandbox that enforces them");
    }
    Ok(())
}

/// Kills what can still be found of the commands recorded in `control_dir`.
pub(crate) async fn reap(control_dir: &Path) -> Result<()> {
    for family in tether::read_notes::<Family>(control_dir).await? {
        family.kill().await?;
    }
    Ok(())
}

async fn listen(port: u16) -> Result<TcpListener> {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
            Err(Error::new(ErrorKind::Busy, format!("port {port} is in use on this machine"))
                .with_hint("try again, or give the gateway another port"))
        }
        bound => bound.or_cannot(format_args!("listen on port {port}")),
    }
}

/// Records a command, and kills what is left of it once it has ended or has to.
async fn watch_over(mut tether: Tether, mark: Mark, mut watch: Watch<Family>) {
    let Some(pids) = watch.stop.run_until_cancelled(tether.next_line()).await else { return };
    let setup = async { Family::found(&pids?, mark, tether.dir()).await }.await;
    let Some(family) = watch.report(setup) else { return };
    let ended = match watch.stop.run_until_cancelled(tether.next_line()).await {
        Some(Ok(_)) => family.kill_strays().await,
        _ => family.kill().await,
    };
    // Otherwise the watcher gets its turn.
    if ended.is_ok() {
        tether.dismiss().await;
    }
}
