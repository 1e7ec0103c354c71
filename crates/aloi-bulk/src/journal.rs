//! Keeps each step and result as it comes, so that a job can stop at any moment.
//!
//! After a header, each line is a mark, a record's index, the credits that it adds, and JSON. A last line with no line
//! break was cut off, and is dropped.

use std::collections::{HashMap, HashSet};
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use aloi_run::Step;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::Line;

const FORMAT: u32 = 1;
/// A kill loses nothing. A power cut loses at most this much.
const SYNC_EVERY: Duration = Duration::from_secs(1);
const STEP: u8 = b'S';
const SUCCESS: u8 = b'+';
const FAILURE: u8 = b'-';
/// The hash of an output that was written from this journal.
const OUTPUT: u8 = b'O';

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    aloi_journal: u32,
    input: String,
    schema: String,
}

impl Header {
    pub fn new(input: String, schema: String) -> Self {
        Self { aloi_journal: FORMAT, input, schema }
    }
}

/// Where a record's result is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    offset: u64,
    length: u32,
    mark: u8,
}

impl Place {
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    pub fn has_failed(self) -> bool {
        self.mark == FAILURE
    }
}

pub(crate) struct Journal {
    file: File,
    length: u64,
    /// `None` for a journal that nobody will read again.
    synced: Option<Instant>,
    pub places: Vec<Place>,
    /// The steps of records that were begun and have no result since.
    pub begun: HashMap<usize, Vec<Step>>,
    pub outputs: HashSet<String>,
    pub credits: u64,
}

impl Journal {
    fn on(file: File, records: usize) -> Self {
        let (begun, outputs) = Default::default();
        Self { file, length: 0, synced: None, places: vec![Place::default(); records], begun, outputs, credits: 0 }
    }

    pub fn temporary(records: usize) -> Result<Self> {
        Ok(Self::on(tempfile::tempfile()?, records))
    }

    pub fn open(path: &Path, header: &Header, records: usize) -> Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another process is working on {}", path.display()),
            locked => locked?,
        }
        let mut journal = Self { synced: Some(Instant::now()), ..Self::on(file, records) };
        journal.load(header).with_context(|| format!("cannot go on from {}", path.display()))?;
        journal.file.set_len(journal.length)?;
        if journal.length == 0 {
            journal.write(format!("{}\n", serde_json::to_string(header)?).as_bytes())?;
        }
        Ok(journal)
    }

    fn load(&mut self, expected: &Header) -> Result<()> {
        let (mut reader, mut line) = (BufReader::new(self.file.try_clone()?), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            if self.length == 0 {
                let header: Header = serde_json::from_slice(&line).ok().context("it is not a journal")?;
                ensure!(header.aloi_journal <= FORMAT, "it is from a newer aloi; upgrade this one");
                ensure!(
                    header.input == expected.input,
                    "it was made from another input; undo the change, and give new or mended records another --output"
                );
                ensure!(header.schema == expected.schema, "it was made with another schema; use another --output");
            } else if is_sound(&line) {
                self.note(&line);
            }
            self.length += line.len() as u64;
            line.clear();
        }
        Ok(())
    }

    /// Takes in an entry that starts at the journal's present length.
    fn note(&mut self, entry: &[u8]) -> Option<()> {
        let (mark, index, credits, json) = parts(entry)?;
        self.credits = self.credits.saturating_add(credits);
        match mark {
            OUTPUT => drop(self.outputs.insert(serde_json::from_slice(json).ok()?)),
            STEP => self.begun.entry(index).or_default().push(serde_json::from_slice(json).ok()?),
            _ => {
                let offset = self.length + (entry.len() - json.len()) as u64;
                *self.places.get_mut(index)? = Place { offset, length: json.len() as u32, mark };
                self.begun.remove(&index);
            }
        }
        Some(())
    }

    fn append(&mut self, mark: u8, index: usize, credits: u64, value: &impl Serialize) -> Result<()> {
        let mut entry = format!("{} {index} {credits} ", char::from(mark)).into_bytes();
        serde_json::to_writer(&mut entry, value)?;
        entry.push(b'\n');
        self.note(&entry);
        self.write(&entry)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let mut write = || {
            self.file.seek(SeekFrom::Start(self.length))?;
            self.file.write_all(bytes)?;
            if self.synced.is_some_and(|synced| synced.elapsed() > SYNC_EVERY) {
                self.file.sync_data()?;
                self.synced = Some(Instant::now());
            }
            std::io::Result::Ok(())
        };
        write().context("cannot write the journal; once that is mended, go on with --resume")?;
        self.length += bytes.len() as u64;
        Ok(())
    }

    pub fn add_step(&mut self, index: usize, step: &Step) -> Result<()> {
        self.append(STEP, index, step.call().map_or(0, |call| call.credits), step)
    }

    /// `credits` are those of the last step, which is not kept apart.
    pub fn add_result(&mut self, index: usize, credits: u64, line: &Line<'_>) -> Result<()> {
        self.append(if line.error.is_some() { FAILURE } else { SUCCESS }, index, credits, line)
    }

    pub fn add_output(&mut self, hash: &str) -> Result<()> {
        self.append(OUTPUT, 0, 0, &hash)?;
        Ok(self.file.sync_data()?)
    }

    /// A result, with its line break.
    pub fn read(&mut self, place: Place) -> Result<Vec<u8>> {
        let mut json = vec![0; place.length as usize];
        self.file.seek(SeekFrom::Start(place.offset))?;
        self.file.read_exact(&mut json)?;
        Ok(json)
    }
}

fn parts(entry: &[u8]) -> Option<(u8, usize, u64, &[u8])> {
    let mut parts = entry.splitn(4, |byte| *byte == b' ');
    let mark = *parts.next()?.first()?;
    let mut number = || str::from_utf8(parts.next()?).ok()?.parse::<u64>().ok();
    Some((mark, number()? as usize, number()?, parts.next()?))
}

/// A damaged entry costs its record another run, and nothing else.
fn is_sound(entry: &[u8]) -> bool {
    parts(entry).is_some_and(|(mark, _, _, json)| {
        matches!(mark, STEP | OUTPUT) || serde_json::from_slice::<Line<'_>>(json).is_ok()
    })
}
