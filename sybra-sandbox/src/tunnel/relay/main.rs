//! The static program that Sybra brings into a container or a pod. It needs nothing of the image.
//!
//! | Arguments | It |
//! |---|---|
//! | `serve PORT...` | carries connections over its standard streams, until they close |
//! | `run PORT TICKET` | fetches a command from the owner, runs it and reports its exit code |
//! | `init` | is a pod's first process, which ends with `serve` |
//! | `unpack` | unpacks an archive from standard input into the current folder |
//! | `env` | prints the image's variables |

mod run;
mod serve;
mod system;
mod unpack;
#[path = "../wire.rs"]
mod wire;

use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::process::ExitCode;

fn main() -> ExitCode {
    system::shield();
    let args: Vec<String> = std::env::args().skip(1).collect();
    let result = match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", ports @ ..] => serve::serve(ports),
        ["run", port, ticket] => run::run(port, ticket),
        ["init"] => serve::init(),
        ["unpack"] => unpack::unpack(&mut io::stdin().lock()),
        ["env"] => io::stdout().write_all(&variables()).and_then(|()| io::stdout().flush()),
        _ => Err(io::Error::other("this program is for Sybra's own use")),
    };
    result.map_or_else(
        |error| {
            eprintln!("sybra-relay: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// This process's variables, each name followed by its value.
fn variables() -> Vec<u8> {
    wire::join(std::env::vars_os().flat_map(|(name, value)| [name.into_vec(), value.into_vec()]))
}

/// Reads what [`wire::sized`] wrote.
fn read_sized(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn number<T: std::str::FromStr>(text: impl AsRef<[u8]>) -> io::Result<T> {
    let number = str::from_utf8(text.as_ref()).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(garbled)
}

fn garbled() -> io::Error {
    io::Error::other("the owner is of another version")
}
