//! Packs a jail's mounts for the relay to unpack.
//!
//! An agent can have written them, so below a mount no link is followed, even one that appears
//! meanwhile, and only regular files are read.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, openat, readlinkat, statat};
use sybra_core::Result;
use sybra_core::backend::Mount;

use crate::failure::Attempt;
use crate::tunnel::wire::{self, CHUNK, entry};

/// The longest path that the relay could make.
const MAX_PATH: usize = 4000;

const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// Writes each mount under its number. If the reader leaves, it is for the reader to say why.
/// It blocks.
pub(super) fn pack(mounts: &[Mount], output: impl Write) -> Result<()> {
    let mut archive = Archive(BufWriter::with_capacity(8 * CHUNK, output));
    for (number, Mount { host, .. }) in mounts.iter().enumerate() {
        let opened = rustix::fs::open(host, READ, Mode::empty()).map_err(io::Error::from);
        match opened.and_then(|it| archive.add(it, number.to_string().as_bytes())) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            added => added.or_cannot(format_args!("copy {} to the pod", host.display()))?,
        }
    }
    archive.entry(&[]).and_then(|()| archive.0.flush()).ok();
    Ok(())
}

struct Archive<W>(W);

impl<W: Write> Archive<W> {
    fn add(&mut self, opened: OwnedFd, path: &[u8]) -> io::Result<()> {
        let mut file = File::from(opened);
        let found = file.metadata()?;
        if found.is_dir() {
            self.entry(&[entry::FOLDER, path])?;
            for child in Dir::read_from(&file)? {
                self.add_child(file.as_fd(), child?.file_name(), path)?;
            }
        } else if found.is_file() {
            let (mode, time) =
                ((found.mode() & 0o777).to_string(), found.mtime().max(0).to_string());
            self.entry(&[entry::FILE, path, mode.as_bytes(), time.as_bytes()])?;
            let mut chunk = vec![0; CHUNK];
            while let length @ 1.. = file.read(&mut chunk)? {
                self.0.write_all(&wire::sized(&chunk[..length]))?;
            }
            self.entry(&[])?;
        }
        Ok(())
    }

    /// What vanishes meanwhile, such as git's temporary files, is left out.
    fn add_child(&mut self, folder: BorrowedFd<'_>, name: &CStr, parent: &[u8]) -> io::Result<()> {
        if name == c"." || name == c".." {
            return Ok(());
        }
        let path = [parent, b"/", name.to_bytes()].concat();
        if path.len() > MAX_PATH {
            return Err(io::Error::other("its folders are nested too deeply"));
        }
        let mut add = || match FileType::from_raw_mode(
            statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
        ) {
            FileType::Symlink => {
                self.entry(&[entry::LINK, &path, readlinkat(folder, name, [])?.to_bytes()])
            }
            FileType::Directory | FileType::RegularFile => {
                self.add(openat(folder, name, READ | OFlags::NOFOLLOW, Mode::empty())?, &path)
            }
            _ => Ok(()),
        };
        add().or_else(
            |error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) },
        )
    }

    fn entry(&mut self, fields: &[&[u8]]) -> io::Result<()> {
        self.0.write_all(&wire::sized(&wire::join(fields)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_is_packed_and_not_followed() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name| dir.path().join(name);
        std::fs::create_dir(at("tree")).unwrap();
        std::fs::write(at("outside"), "their words").unwrap();
        std::fs::write(at("tree/file"), "our words").unwrap();
        std::os::unix::fs::symlink("../outside", at("tree/link")).unwrap();
        let mut packed = Vec::new();
        pack(&[Mount::write(at("tree"))], &mut packed).unwrap();
        let packed = String::from_utf8_lossy(&packed);
        assert!(packed.contains("our words") && packed.contains("../outside"));
        assert!(!packed.contains("their words"));
    }
}
