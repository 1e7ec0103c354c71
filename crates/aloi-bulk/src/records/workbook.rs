//! xlsx.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, bail};
use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xlsx};

use super::rows::{Layout, Row, TOP_ROWS, filled, find_header, likely_header, no_column};
use super::{Reading, is_named};

const MAX_COLUMNS: usize = 1 << 14;

type Book = Xlsx<BufReader<File>>;

pub(super) fn read(mut reading: Reading<'_>) -> Result<()> {
    let (source, mut book) = (
        reading.source,
        calamine::open_workbook::<Book, _>(reading.path).context("it is no xlsx workbook, or it is encrypted")?,
    );
    let sheets = book.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let is_chosen = |sheet: &&calamine::Sheet| {
        source.sheet.as_ref().map_or(sheet.visible == SheetVisible::Visible, |name| is_named(&sheet.name, name))
    };
    let names: Vec<String> = sheets.filter(is_chosen).map(|sheet| sheet.name.clone()).collect();
    if names.is_empty() {
        bail!("--sheet must be one of: {}", book.sheet_names().join(", "));
    }
    let (mut found, mut likely) = (Vec::new(), Row::new());
    for name in names {
        let mut top = Vec::new();
        each_row(&mut book, &name, |row, _| {
            top.push(row);
            Ok(top.len() < TOP_ROWS)
        })?;
        found.extend(find_header(source, &top).map(|header| (name, header)));
        likely = std::cmp::max_by_key(likely_header(&top), likely, filled);
    }
    if found.len() > 1 {
        bail!(
            "several sheets have that column; choose with --sheet: {}",
            found.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(", ")
        );
    }
    let (name, header) = found.pop().ok_or_else(|| no_column(source.column.as_deref(), "--column", &likely))?;
    let mut layout = Layout::new(source, header)?;
    each_row(&mut book, &name, |row, number| layout.give(&mut reading, row, None, ("row", number)).map(|()| true))
}

/// Gives each row that is not empty, with its number, for as long as `take` says to go on.
fn each_row(book: &mut Book, sheet: &str, mut take: impl FnMut(Row, u64) -> Result<bool>) -> Result<()> {
    let (mut cells, mut row, mut number) = (book.worksheet_cells_reader(sheet)?, Row::new(), 0);
    loop {
        let cell = cells.next_cell()?;
        if cell.as_ref().is_none_or(|cell| cell.get_position().0 != number) {
            let whole = std::mem::take(&mut row);
            if filled(&whole) > 0 && !take(whole, u64::from(number) + 1)? {
                return Ok(());
            }
        }
        let Some(cell) = cell else { return Ok(()) };
        let (text, column) = (text(cell.get_value()), cell.get_position().1 as usize);
        number = cell.get_position().0;
        if !text.is_empty() && column < MAX_COLUMNS {
            row.resize(row.len().max(column + 1), String::new());
            row[column] = text;
        }
    }
}

fn text(cell: &DataRef<'_>) -> String {
    match cell {
        DataRef::Error(_) => String::new(),
        DataRef::DateTime(time) if time.is_datetime() => match time.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        other => Data::from(other.clone()).to_string().replace("\r\n", "\n"),
    }
}
