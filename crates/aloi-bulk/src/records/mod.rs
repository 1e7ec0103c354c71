//! From files as people save them to records.

mod decode;
mod delimited;
mod lines;
mod rows;
mod workbook;

use std::path::{Path, PathBuf};

use aloi_source::{Input, Part};
use anyhow::{Context, Result, bail, ensure};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

pub(crate) use decode::read_file;

pub(crate) struct Record {
    /// A string or a number, as JSON.
    pub id: Box<RawValue>,
    /// Or why it cannot be read, and where.
    pub input: Result<Input, String>,
}

/// Takes each record. Its error ends the reading.
type Sink<'a> = &'a mut dyn FnMut(Record) -> Result<()>;

/// Where records come from. They are read once to be checked, and again to be run.
#[derive(Default)]
pub struct Source {
    pub paths: Vec<PathBuf>,
    pub column: Option<String>,
    pub id_column: Option<String>,
    pub sheet: Option<String>,
    /// Files in a folder whose names start like this one's are the job's own.
    pub output: Option<PathBuf>,
    /// Standard input, kept as a file.
    pub spooled: Option<TempPath>,
}

pub(crate) struct Survey {
    pub count: usize,
    /// Of every id and text, however the files were saved.
    pub fingerprint: String,
}

/// One file of many records.
struct Reading<'a> {
    source: &'a Source,
    path: &'a Path,
    count: usize,
    sink: Sink<'a>,
}

impl Reading<'_> {
    /// `place` is a line or a row.
    fn give(&mut self, id: Option<Box<RawValue>>, input: Result<Input, String>, place: (&str, u64)) -> Result<()> {
        self.count += 1;
        let id = id.unwrap_or_else(|| match self.source.paths.len() {
            1 => text_id(&self.count.to_string()),
            _ => text_id(&format!("{}:{}", self.path.display(), self.count)),
        });
        let input = input
            .and_then(usable)
            .map_err(|problem| format!("{} {} of {}: {problem}", place.0, place.1, self.path.display()));
        (self.sink)(Record { id, input })
    }
}

fn text_id(text: &str) -> Box<RawValue> {
    to_raw_value(text).expect("a string is JSON")
}

fn usable(input: Input) -> Result<Input, String> {
    if input.is_blank() { Err("there is no text".into()) } else { Ok(input) }
}

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Source {
    /// Keeps what can be read only once, if `-` or a pipe is among the paths.
    pub fn spool(mut self) -> Result<Self> {
        let is_stream =
            |path: &&mut PathBuf| **path == *"-" || path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir());
        if let Some(path) = self.paths.iter_mut().find(is_stream) {
            let mut file = tempfile::NamedTempFile::with_suffix(".jsonl")?;
            match *path == *"-" {
                true => std::io::copy(&mut std::io::stdin(), &mut file),
                false => std::io::copy(&mut std::fs::File::open(&*path)?, &mut file),
            }?;
            (*path, self.spooled) = (file.path().into(), Some(file.into_temp_path()));
        }
        Ok(self)
    }

    pub(crate) fn read(&self, sink: Sink<'_>) -> Result<()> {
        for path in &self.paths {
            let is_folder = path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir();
            let reading = Reading { source: self, path, count: 0, sink };
            match extension(path).as_str() {
                _ if is_folder => self.read_folder(path, reading.sink),
                "jsonl" | "ndjson" => lines::read(reading),
                "csv" | "tsv" => delimited::read(reading),
                "xlsx" | "xlsm" => workbook::read(reading),
                "xls" | "xlsb" | "ods" | "numbers" => bail!("cannot read {}: save it as xlsx or CSV", path.display()),
                _ if self.column.is_some() => delimited::read(reading),
                _ => (reading.sink)(whole_file(path)),
            }
            .with_context(|| path.display().to_string())?;
        }
        Ok(())
    }

    fn read_folder(&self, folder: &Path, sink: Sink<'_>) -> Result<()> {
        let place = |path: &Path| std::path::absolute(path).ok()?.parent()?.canonicalize().ok();
        let is_own = |path: &Path| {
            let stem = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.output
                .as_deref()
                .is_some_and(|output| stem(path).starts_with(&stem(output)) && place(path) == place(output))
        };
        let entries = walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry?.into_path();
            if path.is_file() && !is_own(&path) {
                sink(whole_file(&path))?;
            }
        }
        Ok(())
    }

    /// Reads everything once, so that a bad column or a repeated id costs nothing.
    pub(crate) fn survey(&self) -> Result<Survey> {
        // `7` and `"7"` are one id in a table.
        let short_hash = |id: &RawValue| {
            u128::from_le_bytes(*Sha256::digest(id.get().trim_matches('"')).first_chunk().expect("32 bytes"))
        };
        let (mut ids, mut fingerprint) = (Vec::new(), Sha256::new());
        self.read(&mut |Record { id, input }| {
            ids.push(short_hash(&id));
            fingerprint.update(id.get());
            for part in input.unwrap_or_default().0 {
                let bytes = match &part {
                    Part::Text { text, .. } => text.as_bytes(),
                    Part::File(file) => &file.bytes,
                };
                [&bytes.len().to_le_bytes(), bytes].iter().for_each(|bytes| fingerprint.update(bytes));
            }
            Ok(())
        })?;
        ensure!(!ids.is_empty(), "the input holds no record");
        ids.sort_unstable();
        if let Some(twice) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            self.read(&mut |record| match short_hash(&record.id) == twice[0] {
                true => bail!(
                    "the id {} is used more than once; mend that, or name another column with --id-column",
                    record.id
                ),
                false => Ok(()),
            })?;
        }
        Ok(Survey { count: ids.len(), fingerprint: hex::encode(fingerprint.finalize()) })
    }
}

fn whole_file(path: &Path) -> Record {
    let (name, input) = (path.display().to_string(), read_file(path).and_then(|part| usable(Input(vec![part]))));
    Record { id: text_id(&name), input: input.map_err(|problem| format!("{name}: {problem}")) }
}

/// Names compare whatever their letter case and the spaces around them.
fn is_named(cell: &str, name: &str) -> bool {
    cell.trim().to_lowercase() == name.trim().to_lowercase()
}
