//! From a file's bytes to UTF-8.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use aloi_source::Part;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) const NOT_UTF8: &str = "it is not valid UTF-8";

/// A byte order mark overrides `encoding`. Bad UTF-8 passes through, so that it fails only its own record.
pub(super) fn open(path: &Path, encoding: Option<&'static Encoding>) -> io::Result<impl Read + use<>> {
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(builder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(File::open(path)?))
}

pub(super) fn legacy_encoding(path: &Path) -> io::Result<Option<&'static Encoding>> {
    aloi_source::legacy_encoding(BufReader::new(File::open(path)?))
}

/// A text, a PDF or an image.
pub(crate) fn read_file(path: &Path) -> Result<Part, String> {
    Part::read(path).map_err(|error| error.to_string())
}
