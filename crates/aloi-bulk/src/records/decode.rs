//! From a file's bytes to UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::MAX_RECORD_BYTES;

pub(super) const NOT_UTF8: &str = "it is not valid UTF-8";

/// A byte order mark overrides `encoding`. Bad UTF-8 passes through, so that it fails only its own record.
pub(super) fn open(path: &Path, encoding: Option<&'static Encoding>) -> io::Result<impl Read + use<>> {
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(builder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

/// The encoding of a file that is not UTF-8. One bad line among good ones is a broken record, and no reason to doubt.
pub(super) fn legacy_encoding(path: &Path) -> io::Result<Option<&'static Encoding>> {
    let (mut detector, mut doubt) = (EncodingDetector::new(Iso2022JpDetection::Deny), 0_i64);
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        match line? {
            line if line.is_ascii() => {}
            line if str::from_utf8(&line).is_ok() => doubt -= 1,
            line => {
                doubt += 1;
                [&line[..], b"\n"].iter().for_each(|bytes| _ = detector.feed(bytes, false));
            }
        }
    }
    // The domain only tips a close call towards Windows-1252.
    Ok((doubt > 0).then(|| detector.guess(Some(b"fr"), Utf8Detection::Deny)))
}

pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    let read = || {
        if path.metadata()?.len() > MAX_RECORD_BYTES as u64 {
            return Err(io::Error::other(format!("it is over {MAX_RECORD_BYTES} bytes")));
        }
        io::read_to_string(open(path, legacy_encoding(path)?)?)
    };
    match read() {
        Ok(text) if !text.contains('\0') && !text.starts_with("%PDF-") => Ok(text.replace("\r\n", "\n")),
        Err(error) if error.kind() != io::ErrorKind::InvalidData => Err(error.to_string()),
        _ => Err("it is not a text file".into()),
    }
}
