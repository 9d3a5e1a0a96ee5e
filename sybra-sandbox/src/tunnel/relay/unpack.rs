//! Unpacks the copies of a pod's mounts.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, UNIX_EPOCH};

use crate::wire::{self, entry};
use crate::{garbled, number, read_sized};

/// An empty entry ends the archive, so one that is cut short is an error.
pub fn unpack(input: &mut impl Read) -> io::Result<()> {
    loop {
        match wire::split(&read_sized(input)?)[..] {
            [] => return Ok(()),
            [entry::FOLDER, name] => fs::create_dir(path(name))?,
            [entry::LINK, name, target] => symlink(path(target), path(name))?,
            [entry::FILE, name, mode, seconds] => {
                let mut file = File::create_new(path(name))?;
                while let chunk @ [_, ..] = &read_sized(input)?[..] {
                    file.write_all(chunk)?;
                }
                file.set_permissions(fs::Permissions::from_mode(number(mode)?))?;
                file.set_modified(UNIX_EPOCH + Duration::from_secs(number(seconds)?))?;
            }
            _ => return Err(garbled()),
        }
    }
}

fn path(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(bytes)
}
