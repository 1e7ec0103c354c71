//! Where the ordered results go. A file appears whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Read, Stdout, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::journal::Journal;
use crate::records::extension;
use crate::table::Sheet;
use crate::{Columns, Line};

pub(crate) enum Output {
    Standard(BufWriter<Stdout>),
    Lines(BufWriter<File>),
    Csv(Columns, Box<csv::Writer<File>>),
    Xlsx(Columns, Box<Sheet>, File),
}

fn draft_of(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}

impl Output {
    pub fn standard() -> Self {
        Self::Standard(BufWriter::new(std::io::stdout()))
    }

    pub fn draft(path: &Path, columns: Columns) -> Result<Self> {
        let (file, kind) = (File::create(draft_of(path))?, extension(path));
        Ok(match (kind.as_str(), columns) {
            ("csv" | "tsv", columns) => {
                let mut writer =
                    csv::WriterBuilder::new().delimiter(if kind == "csv" { b',' } else { b'\t' }).from_writer(file);
                Columns::write_csv(&mut writer, &columns.header())?;
                Self::Csv(columns, Box::new(writer))
            }
            ("xlsx", columns) => {
                let mut sheet = Sheet::new()?;
                sheet.write(&columns.header())?;
                Self::Xlsx(columns, Box::new(sheet), file)
            }
            _ => Self::Lines(BufWriter::new(file)),
        })
    }

    /// `json` is `line` as text.
    pub fn write(&mut self, line: &Line<'_>, json: &[u8]) -> Result<()> {
        match self {
            Self::Standard(output) => output.write_all(json)?,
            Self::Lines(output) => output.write_all(json)?,
            Self::Csv(columns, output) => Columns::write_csv(output, &columns.row(line))?,
            Self::Xlsx(columns, sheet, _) => sheet.write(&columns.row(line))?,
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        match self {
            Self::Standard(output) => output.flush()?,
            Self::Lines(output) => output.flush()?,
            Self::Csv(_, output) => output.flush()?,
            Self::Xlsx(_, sheet, file) => sheet.workbook.save_to_writer(file)?,
        }
        Ok(())
    }
}

/// Puts a finished draft in its place. An output that someone has changed is kept, under the name that is returned.
pub(crate) fn publish(path: &Path, journal: &mut Journal) -> Result<Option<PathBuf>> {
    let draft = draft_of(path);
    File::options().write(true).open(&draft)?.sync_all()?;
    journal.add_output(&hash(&draft)?)?;
    let mut names = (1..).map(|number| path.with_added_extension(format!("edited-{number}.{}", extension(path))));
    let aside =
        names.find(|name| !name.exists()).filter(|_| hash(path).is_ok_and(|hash| !journal.outputs.contains(&hash)));
    aside.iter().try_for_each(|aside| std::fs::rename(path, aside))?;
    std::fs::rename(draft, path)
        .with_context(|| format!("cannot write {}; close it, then use --resume", path.display()))?;
    Ok(aside)
}

fn hash(path: &Path) -> Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(hex::encode(hasher.finalize()))
}
