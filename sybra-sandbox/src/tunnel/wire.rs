//! What the owner and the relay say to each other. Both are compiled from this file.
//!
//! A frame is a kind, a stream, a length and that many bytes. Each direction of a stream has at
//! most [`WINDOW`] frames that are not acknowledged, so a slow reader holds up no other stream.

/// The length of a frame without its payload.
pub const HEADER: usize = 9;

/// The most bytes in a frame of [`kind::DATA`].
pub const CHUNK: usize = 32 << 10;

/// How many frames of data may be on their way.
pub const WINDOW: usize = 16;

/// How many connections the relay keeps open at once.
pub const MAX_STREAMS: usize = 256;

/// The kinds of frame.
pub mod kind {
    /// The relay listens. In place of a stream is the port where commands are fetched.
    pub const HELLO: u8 = 0;
    /// A connection to the port in the payload. The relay's have odd numbers, the owner's even.
    pub const OPEN: u8 = 1;
    /// The relay has made the connection that the owner asked for.
    pub const OPENED: u8 = 2;
    /// Bytes of a stream.
    pub const DATA: u8 = 3;
    /// A frame of data has been passed on.
    pub const ACK: u8 = 4;
    /// No more data will be sent.
    pub const END: u8 = 5;
    /// No more data is wanted.
    pub const STOP: u8 = 6;
    /// Sends every process the signal whose number is in place of a stream.
    pub const SIGNAL: u8 = 7;
    /// The relay sends it back.
    pub const PING: u8 = 8;
}

/// The entries of an archive. Each is [`join`]ed from a kind, a path and, for a file, its mode and
/// time, or for a link its target. A file's content follows in chunks, the last of them empty.
pub mod entry {
    /// A folder.
    pub const FOLDER: &[u8] = b"folder";
    /// A regular file.
    pub const FILE: &[u8] = b"file";
    /// A symbolic link.
    pub const LINK: &[u8] = b"link";
}

/// A whole frame.
pub fn frame(kind: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&[kind][..], &stream.to_be_bytes(), &sized(payload)].concat()
}

/// The kind, the stream and the length of the payload.
pub fn header([kind, a, b, c, d, length @ ..]: [u8; HEADER]) -> (u8, u32, usize) {
    (kind, u32::from_be_bytes([a, b, c, d]), u32::from_be_bytes(length) as usize)
}

/// `bytes` after their length.
pub fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Several strings of bytes as one.
pub fn join(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| sized(field.as_ref())).collect()
}

/// Undoes [`join`], as far as the bytes are whole.
pub fn split(mut bytes: &[u8]) -> Vec<&[u8]> {
    let next = || {
        let (length, rest) = bytes.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        bytes = rest;
        Some(field)
    };
    std::iter::from_fn(next).collect()
}
