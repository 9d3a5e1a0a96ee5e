//! Runs one command, which it fetches through the tunnel so that no value shows in a process list.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use crate::{garbled, number, read_sized, system, wire};

/// How many more reads take in all that a command wrote before it ended.
const LAST_READS: usize = 32;

pub fn run(port: &str, ticket: &str) -> io::Result<()> {
    let mut owner = TcpStream::connect((Ipv4Addr::LOCALHOST, number(port)?))?;
    owner.write_all(ticket.as_bytes())?;
    let order = read_sized(&mut owner)?;
    let [stdio, filter, dir, argv, env] = wire::split(&order)[..] else { return Err(garbled()) };
    let (argv, env, dir) = (words(argv), words(env), OsStr::from_bytes(dir));
    let (program, args) = argv.split_first().ok_or_else(garbled)?;

    system::restrict(filter)?;
    #[expect(clippy::disallowed_methods, reason = "this is the runner inside")]
    let mut command = Command::new(program);
    command
        .args(args)
        .env_clear()
        .envs(env.as_chunks().0.iter().map(|[name, value]| (name, value)));
    let status = std::env::set_current_dir(dir)
        .map_err(|error| (dir, error))
        .and_then(|()| host(command, stdio).map_err(|error| (*program, error)));
    let code = match status {
        Ok(status) => status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()),
        Err((culprit, error)) => {
            eprintln!("{}: {error}", culprit.display());
            if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    // The owner hangs up once it has noted the code.
    owner.write_all(&[code as u8])?;
    io::copy(&mut owner, &mut io::sink()).map(drop)
}

fn words(joined: &[u8]) -> Vec<&OsStr> {
    wire::split(joined).into_iter().map(OsStr::from_bytes).collect()
}

fn host(mut command: Command, stdio: &[u8]) -> io::Result<ExitStatus> {
    match wire::split(stdio)[..] {
        [b"terminal", rows, columns] => {
            system::size_terminal(number(rows)?, number(columns)?);
            command.status()
        }
        [b"private"] => piped(command, || UnixStream::pair().map(|(a, b)| (a.into(), b.into()))),
        _ => piped(command, || io::pipe().map(|(a, b)| (a.into(), b.into()))),
    }
}

/// Runs a command on streams of its own, each made by `pair` as a reading and a writing end. The
/// engine's streams then close when the command ends, whatever it leaves running.
fn piped(
    mut command: Command,
    pair: fn() -> io::Result<(OwnedFd, OwnedFd)>,
) -> io::Result<ExitStatus> {
    let ((stdin, feed), (output, stdout), (ended, running)) = (pair()?, pair()?, io::pipe()?);
    let mut child = command.stdin(stdin).stdout(stdout).stderr(Stdio::piped()).spawn()?;
    drop(command);
    let errors = child.stderr.take().ok_or_else(garbled)?.into();
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    std::thread::Builder::new().spawn(move || {
        let mut feed = File::from(feed);
        while pass(&mut input, &mut feed) {}
    })?;
    std::thread::scope(|scope| {
        let _running = running;
        std::thread::Builder::new().spawn_scoped(scope, || drain(output, io::stdout(), &ended))?;
        std::thread::Builder::new().spawn_scoped(scope, || drain(errors, io::stderr(), &ended))?;
        child.wait()
    })
}

fn drain(from: OwnedFd, mut to: impl Write, ended: &PipeReader) {
    let (mut from, mut reads_left) = (File::from(from), LAST_READS);
    while let [true, has_ended] = system::readable([&from, ended], -1)
        && reads_left > 0
        && pass(&mut from, &mut to)
    {
        reads_left -= usize::from(has_ended);
    }
}

/// Copies what can be read at once, and says whether there can be more.
fn pass(from: &mut File, to: &mut impl Write) -> bool {
    let mut chunk = [0; 64 << 10];
    let Ok(length @ 1..) = from.read(&mut chunk) else { return false };
    to.write_all(&chunk[..length]).and_then(|()| to.flush()).is_ok()
}
