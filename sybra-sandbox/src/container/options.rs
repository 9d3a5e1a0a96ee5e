//! The options of `run` that confine a container and give it its files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use sybra_core::backend::{Access, JailSpec, Mount};
use sybra_core::{Error, Result};

use crate::failure::Attempt;
use crate::mounts::refuse_links;
use crate::tunnel::{self, RELAY};

/// The standard streams are the tunnel, so they must not be logged or searched for keys. With
/// SELinux, labels would keep the container from the user's files.
const ALWAYS: &str = "--rm --interactive --detach-keys= --log-driver=none --init=false \
    --no-healthcheck --network=none --cap-drop=ALL --security-opt=no-new-privileges \
    --security-opt=label=disable --read-only --workdir=/ --hostname=sybra \
    --add-host=sybra:127.0.0.1";

/// Writes the relay to the control folder, and returns the options for `spec`. It blocks.
pub(super) fn stage(spec: &JailSpec, relay: &[u8]) -> Result<Vec<String>> {
    let file = spec.control_dir.join("relay");
    fs::write(&file, relay)
        .and_then(|()| fs::set_permissions(&file, fs::Permissions::from_mode(0o755)))
        .or_cannot(format_args!("write {}", file.display()))?;
    let mut mounts = tunnel::places(spec)?;
    make_mount_points(&mounts)?;
    mounts.push(Mount::read(file).at(RELAY));

    let mut options: Vec<_> = ALWAYS.split(' ').map(String::from).collect();
    options.push(format!("--entrypoint={RELAY}"));
    for dir in ["/tmp", "/var/tmp"] {
        if !mounts.iter().any(|mount| mount.inner == Path::new(dir)) {
            options.push(format!("--tmpfs={dir}:exec,mode=1777"));
        }
    }
    if tunnel::needs_low_ports(spec) {
        options.push("--sysctl=net.ipv4.ip_unprivileged_port_start=0".into());
    }
    for Mount { host, inner, access, .. } in &mounts {
        let (source, target) = (field("source", host)?, field("target", inner)?);
        let mode = if *access == Access::Write { "" } else { ",readonly" };
        options.push(format!("--mount=type=bind,{source},{target}{mode}"));
    }
    Ok(options)
}

/// Makes the places where one mount lies in another, which the engine would make as root.
fn make_mount_points(mounts: &[Mount]) -> Result<()> {
    for (at, mount) in mounts.iter().enumerate() {
        let mut above = mounts[..at].iter().rev();
        let around = above.find_map(|it| Some((it, mount.inner.strip_prefix(&it.inner).ok()?)));
        let Some((around, within)) = around else { continue };
        refuse_links(&around.host, within)?;
        let point = around.host.join(within);
        if around.access == Access::Write && !point.exists() {
            let made = match point.parent().filter(|_| !mount.host.is_dir()) {
                Some(dir) => {
                    fs::create_dir_all(dir).and_then(|()| fs::File::create_new(&point).map(drop))
                }
                None => fs::create_dir_all(&point),
            };
            made.or_cannot(format_args!("make {}", point.display()))?;
        }
    }
    Ok(())
}

/// A field of `--mount`, which is read as CSV.
fn field(name: &str, path: &Path) -> Result<String> {
    let text = path.to_str().ok_or_else(|| {
        Error::invalid(format!("a container cannot mount {}", path.display()))
            .with_hint("use a path that is valid UTF-8")
    })?;
    Ok(format!("\"{name}={}\"", text.replace('"', "\"\"")))
}
