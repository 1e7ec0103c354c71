//! Files as editors save them.

use std::io;
use std::path::Path;

/// UTF-8, or UTF-16 where a byte order mark says so. The mark is dropped.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text; save it as UTF-8")),
    }
}

pub fn read_text(path: &Path) -> io::Result<String> {
    decode_text(&std::fs::read(path)?)
}
