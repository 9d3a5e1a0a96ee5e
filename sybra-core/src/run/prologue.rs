//! What runs in the jail just before the agent: fresh settings files, and the repository's services.

use std::path::{Path, PathBuf};

use crate::backend::Command;
use crate::model::{Context, Result};

/// Its arguments are `file SOURCE TARGET` and `service LOG COMMAND` steps, then `--` and the agent.
/// Services get their own process group where `setsid` exists, so that Ctrl-C spares them.
const SCRIPT: &str = r#"
while [ "$1" != -- ]; do
    case $1 in
        file) mkdir -p "${3%/*}" && rm -rf "$3" && cat "$2" >"$3" || exit ;;
        service) ($(command -v setsid) /bin/sh -c "$3" </dev/null >"$TMPDIR/$2" 2>&1 &) ;;
    esac
    shift 3
done
shift
exec "$@"
"#;

/// `agent`, after `files` have been written and `services` started. The files are staged in
/// `assets`, which is readable inside.
pub(super) async fn wrap(
    agent: Command,
    files: Vec<(PathBuf, Vec<u8>)>,
    services: &[String],
    assets: &Path,
) -> Result<Command> {
    if files.is_empty() && services.is_empty() {
        return Ok(agent);
    }
    let mut prologue = Command::shell(SCRIPT);
    for (number, (target, bytes)) in files.into_iter().enumerate() {
        let staged = assets.join(format!(".file-{number}"));
        tokio::fs::write(&staged, bytes).await.on_path("write", &staged)?;
        prologue = prologue.arg("file").arg(staged).arg(target);
    }
    for (number, service) in (1..).zip(services) {
        prologue = prologue.arg("service").arg(format!("service-{number}.log")).arg(service);
    }
    Ok(agent.wrapped_in(prologue.arg("--")))
}
