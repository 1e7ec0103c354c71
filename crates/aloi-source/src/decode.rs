//! From a file's bytes to text.

use std::io::{self, BufRead};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

/// The encoding of a file that is not UTF-8. One bad line among good ones is a broken record, and no reason to doubt.
pub fn legacy_encoding(bytes: impl BufRead) -> io::Result<Option<&'static Encoding>> {
    let (mut detector, mut doubt) = (EncodingDetector::new(Iso2022JpDetection::Deny), 0_i64);
    for line in bytes.split(b'\n') {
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

/// `None` for bytes that are not text. A byte order mark overrides the guess.
pub(crate) fn text(bytes: &[u8]) -> Option<String> {
    // Any bytes at all can pass for a legacy encoding, but no text has these control characters.
    let is_garbage = || str::from_utf8(bytes).is_err() && bytes.iter().any(|byte| matches!(byte, 1..=7 | 14..=25));
    let is_binary = Encoding::for_bom(bytes).is_none() && (bytes.contains(&0) || is_garbage());
    let (text, _, is_malformed) = legacy_encoding((!is_binary).then_some(bytes)?).ok()?.unwrap_or(UTF_8).decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}
