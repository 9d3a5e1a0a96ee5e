//! The command line that starts bubblewrap on a [`Tether`](crate::tether::Tether).

use std::path::{Path, PathBuf};

use rustix::process::{getgid, getuid};
use sybra_core::backend::{Command, JailSpec, Stdio};
use sybra_core::{HostEnv, Result};

use super::layout::Layout;
use super::seccomp;
use crate::environment;
use crate::failure::Attempt;

/// Its arguments are the tether's folder, the filter, the text of three files and the command.
const PROLOGUE: &str = r#"tether=$1 filter=$2 passwd=$3 group=$4 hosts=$5; shift 5
exec 7<>"$tether/life" 6<"$tether/life" 7>&-
{ trap '' HUP TERM; read -r _ <&6 || kill -9 0; } >/dev/null 2>&1 &
exec "$@" 3<"$filter" 4<>"$tether/info" 5<>"$tether/block" 6<&- 7<<END 8<<END 9<<END
$passwd
END
$group
END
$hosts
END
"#;

/// A terminal sends these to bubblewrap too, but they are meant for the command alone.
const IGNORE_KEYS: &str = "trap '' INT QUIT TSTP\n";

const OPTIONS: &str = "--die-with-parent --cap-drop ALL --unshare-user --unshare-pid --unshare-net \
    --unshare-ipc --unshare-uts --unshare-cgroup-try --hostname sybra \
    --seccomp 3 --json-status-fd 4 --block-fd 5 \
    --perms 0644 --file 7 /etc/passwd --perms 0644 --file 8 /etc/group \
    --perms 0644 --file 9 /etc/hosts";

const HOSTS: &str = "127.0.0.1 localhost sybra\n::1 localhost ip6-localhost";

/// What every command of a jail is started with.
pub(super) struct Prologue {
    bwrap: PathBuf,
    filter: PathBuf,
    user: String,
    layout: Layout,
}

impl Prologue {
    /// Writes the seccomp filter to the control folder. It blocks.
    pub(super) fn new(
        bwrap: &Path,
        env: &HostEnv,
        layout: Layout,
        spec: &JailSpec,
    ) -> Result<Self> {
        let filter = spec.control_dir.join("seccomp");
        let program = seccomp::filter().or_cannot("build the seccomp filter")?;
        std::fs::write(&filter, program).or_cannot(format_args!("write {}", filter.display()))?;
        Ok(Self { bwrap: bwrap.to_owned(), filter, user: user_name(env), layout })
    }

    /// The host's command that runs `command` inside. It blocks.
    pub(super) fn wrap(&self, command: Command, stdio: Stdio, tether: &Path) -> Result<Command> {
        self.layout.check()?;
        let (user, uid, gid) = (&self.user, getuid().as_raw(), getgid().as_raw());
        let home = command.env.get(std::ffi::OsStr::new("HOME")).and_then(|home| home.to_str());
        let home = home.filter(|home| fits_a_field(home)).unwrap_or("/");
        let passwd = format!("{user}:x:{uid}:{gid}:{user}:{home}:/bin/sh");

        // A command on a terminal must stay in its session; any other leaves the watcher's.
        let (traps, session, signals): (_, &[_], &[_]) = match stdio {
            Stdio::Terminal(_) => (IGNORE_KEYS, &[], &["--default-signal"]),
            _ => ("", &["--new-session"], &[]),
        };
        let mut inner = environment::carry(command, signals)?;
        let dir = inner.dir.take().unwrap_or_else(|| "/".into());
        let outer = Command::shell(format!("{traps}{PROLOGUE}"))
            .args([tether, &self.filter])
            .args([&passwd, &format!("{user}:x:{gid}:"), HOSTS])
            .arg(&self.bwrap)
            .args(OPTIONS.split(' '))
            .args(session)
            .args(self.layout.arguments());
        Ok(inner.wrapped_in(outer.arg("--chdir").arg(dir).arg("--")))
    }
}

/// The user's name inside.
fn user_name(env: &HostEnv) -> String {
    let name = env.get("USER").or_else(|| env.get("LOGNAME")).filter(|name| fits_a_field(name));
    if getuid().is_root() { "root" } else { name.unwrap_or("user") }.to_owned()
}

fn fits_a_field(text: &str) -> bool {
    !text.contains([':', '\n'])
}
