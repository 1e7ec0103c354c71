//! CSV, with any of the usual separators.

use std::collections::VecDeque;
use std::io::Read;

use anyhow::{Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};

use super::Reading;
use super::decode::{NOT_UTF8, legacy_encoding, open};
use super::rows::{Layout, Row, TOP_ROWS, filled, find_header, likely_header, no_column};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// For a table of one column, whose texts may hold any separator unquoted.
const NO_SEPARATOR: u8 = 0x1f;
/// Put after the file. The parser takes an unclosed quote to run to the end, and only then is this line lost.
const END: &[u8] = b"\n\x04";

/// Makes every line end in a line feed, inside cells too, which is also what the parser counts lines by.
struct LineFeeds<R> {
    text: R,
    after_return: bool,
    /// What the parser has been given, and has not yet made a record of.
    given: VecDeque<u8>,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        loop {
            let (read, mut kept) = (self.text.read(buffer)?, 0);
            for index in 0..read {
                let byte = buffer[index];
                if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || read == 0 {
                self.given.extend(&buffer[..kept]);
                return Ok(kept);
            }
        }
    }
}

fn cells(record: &ByteRecord) -> Row {
    record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
}

/// Whether each quoted cell ends at its closing quote. The parser drops the quotes of one that does not, in silence.
fn is_well_quoted(record: &ByteRecord, raw: &[u8]) -> bool {
    let mut at = 0;
    record.iter().all(|cell| {
        let is_quoted = raw.get(at) == Some(&b'"');
        let added = if is_quoted { 2 + cell.iter().filter(|byte| **byte == b'"').count() } else { 0 };
        at += cell.len() + added + 1;
        !is_quoted || raw.get(at - 2) == Some(&b'"')
    }) && at == raw.len() + 1
}

pub(super) fn read(mut reading: Reading<'_>) -> Result<()> {
    let (source, path, encoding) = (reading.source, reading.path, legacy_encoding(reading.path)?);
    let records = |separator, end: &'static [u8]| {
        let text = LineFeeds { text: open(path, encoding)?, after_return: false, given: VecDeque::new() }.chain(end);
        let reader = ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text);
        anyhow::Ok(reader.into_byte_records())
    };
    let top = |separator| -> Result<(u8, Vec<Row>)> {
        let rows = records(separator, b"")?.map_while(Result::ok).map(|record| cells(&record));
        Ok((separator, rows.filter(|row| filled(row) > 0).take(TOP_ROWS).collect()))
    };
    // The right separator is the one under which a row names the column.
    let tops = SEPARATORS.into_iter().map(top).collect::<Result<Vec<_>>>()?;
    let headers = tops.iter().filter_map(|(separator, top)| Some((*separator, find_header(source, top)?)));
    let Some((separator, header)) = headers.min_by_key(|(_, header)| (header.names.len() == 1, header.index)) else {
        let likely = tops.iter().map(|(_, top)| likely_header(top)).rev().max_by_key(filled).unwrap_or_default();
        return Err(no_column(source.column.as_deref(), "--column", &likely));
    };
    let (separator, header) = match header.names.len() {
        1 => (NO_SEPARATOR, find_header(source, &top(NO_SEPARATOR)?.1).unwrap_or(header)),
        _ => (separator, header),
    };
    let (mut layout, mut line) = (Layout::new(source, header)?, 0);
    let (mut records, mut consumed) = (records(separator, END)?, 0);
    while let Some(mut record) = records.next().transpose()? {
        if record.as_slice() == &END[1..] {
            return Ok(());
        }
        // A record's own position is that of the blank lines before it.
        let breaks = record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        line = records.reader().position().line() - breaks - u64::from(!record.as_slice().ends_with(END));
        let length = records.reader().position().byte() - consumed;
        consumed += length;
        let given = &mut records.reader_mut().get_mut().get_mut().0.given;
        let raw: Vec<u8> = given.drain(..given.len().min(length as usize)).collect();
        let raw = raw.splitn(2, |byte| *byte != b'\n').next().map_or(&raw[..], |blank| &raw[blank.len()..]);
        let raw = raw.strip_suffix(b"\n").unwrap_or(raw);
        if !record.as_slice().ends_with(END) && !is_well_quoted(&record, raw) {
            let verbatim: ByteRecord = raw.split(|byte| *byte == separator).collect();
            ensure!(
                breaks == 0 && verbatim.len() == record.len(),
                "a quote on line {line} is not closed at the end of its cell, which may hide other cells and rows"
            );
            record = verbatim;
        }
        let (row, is_text) = (cells(&record), record.iter().all(|cell| str::from_utf8(cell).is_ok()));
        if filled(&row) > 0 {
            layout.give(&mut reading, row, (!is_text).then_some(NOT_UTF8), ("line", line))?;
        }
    }
    bail!("a quote opened on line {line} is never closed, which hides the rows after it")
}
