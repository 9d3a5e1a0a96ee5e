//! Compiles the relay, the static program that Sybra brings into containers and pods.
//!
//! Where that is not possible the embedded file is empty, and a setting must name a prebuilt one.

use std::env::{var, var_os};
use std::path::PathBuf;
use std::process::Command;

const OPTIONS: &str = "--edition=2024 --crate-name=sybra_relay -Ctarget-feature=+crt-static \
    -Copt-level=s -Cpanic=abort -Clto -Cstrip=symbols src/tunnel/relay/main.rs";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=src/tunnel/relay");
    println!("cargo::rerun-if-changed=src/tunnel/wire.rs");
    let relay = PathBuf::from(var("OUT_DIR")?).join("relay");
    std::fs::write(&relay, "")?;
    if var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }

    #[expect(clippy::disallowed_methods, reason = "a build script has no runner")]
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args(OPTIONS.split(' ')).args(["--target", &var("TARGET")?, "-o"]).arg(&relay);
    rustc.args(var_os("RUSTC_LINKER").map(|linker| format!("-Clinker={}", linker.display())));
    let output = rustc.output()?;
    if !output.status.success() {
        std::fs::write(&relay, "")?;
        println!("cargo::warning=the relay for containers was not built; it needs a static libc");
    }
    String::from_utf8_lossy(&output.stderr).lines().for_each(|it| println!("cargo::warning={it}"));
    Ok(())
}
