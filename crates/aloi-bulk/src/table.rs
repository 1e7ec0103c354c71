//! Results as rows: the id, a column for each field of the schema, then the error and the credits.

use std::io::Write;

use aloi_schema::{Outline, Schema, parse_value};
use aloi_source::EvidenceStatus;
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use serde_json::Value;

use crate::Line;

/// What a spreadsheet keeps of a number, and of a text.
const MAX_DIGITS: usize = 15;
const MAX_CELL_CHARS: usize = 32_767;
pub(crate) const MAX_SHEET_RECORDS: usize = (1 << 20) - 1;

pub struct Columns {
    outline: Outline,
    /// Whether a column lists the values that are missing from the source.
    evidence: bool,
}

impl Columns {
    /// With no schema, the one field is the answer's text.
    pub fn new(schema: Option<&Schema>, evidence: bool) -> Self {
        let outline =
            schema.map_or_else(|| Outline { fields: vec![vec!["text".into()]], is_open: false }, Schema::outline);
        Self { outline, evidence }
    }

    pub fn header(&self) -> Vec<Value> {
        let own = || {
            self.outline
                .is_open
                .then_some("other")
                .into_iter()
                .chain(self.evidence.then_some("missing"))
                .chain(["error", "credits"])
        };
        let field = |path: &Vec<String>| match path.join(".") {
            name if own().chain(["id"]).any(|own| own.eq_ignore_ascii_case(&name)) => format!("json.{name}"),
            name => name,
        };
        ["id".into()]
            .into_iter()
            .chain(self.outline.fields.iter().map(field))
            .chain(own().map(String::from))
            .map(Value::from)
            .collect()
    }

    pub fn row(&self, line: &Line<'_>) -> Vec<Value> {
        let parsed = |json: &str| parse_value(json).unwrap_or_default();
        let plain = || match line.error {
            None => Value::from_iter(line.text.as_deref().map(|text| ("text", text))),
            Some(_) => Value::Null,
        };
        let (mut row, mut value) =
            (vec![parsed(line.id.get())], line.json.map_or_else(plain, |json| parsed(json.get())));
        row.extend(self.outline.fields.iter().map(|path| take(&mut value, path)));
        let is_taken = value.as_object().is_some_and(serde_json::Map::is_empty);
        row.extend(self.outline.is_open.then(|| if is_taken { Value::Null } else { value }));
        let missing =
            line.evidence.iter().flat_map(|all| all.iter()).filter(|entry| entry.status == EvidenceStatus::Missing);
        row.extend(self.evidence.then(|| missing.map(|entry| &*entry.path).collect::<Vec<_>>().join(", ").into()));
        let unfinished = line.status.filter(|status| *status != "succeeded").map(String::from);
        row.extend([line.error.as_ref().map(ToString::to_string).or(unfinished).into(), line.usage.credits.into()]);
        row
    }

    pub fn write_csv(output: &mut csv::Writer<impl Write>, row: &[Value]) -> csv::Result<()> {
        output.write_record(row.iter().map(|cell| match cell {
            // A spreadsheet would run it.
            Value::String(text)
                if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) =>
            {
                format!("'{text}")
            }
            _ => text(cell),
        }))
    }

    pub fn csv(rows: impl IntoIterator<Item = Vec<Value>>) -> Vec<u8> {
        let mut output = csv::Writer::from_writer(Vec::new());
        rows.into_iter().try_for_each(|row| Self::write_csv(&mut output, &row)).expect("rows of one length");
        output.into_inner().expect("memory takes any write")
    }
}

/// Takes a field out of a value, and the objects that this leaves empty.
fn take(value: &mut Value, path: &[String]) -> Value {
    let (Some(members), Some((key, rest))) = (value.as_object_mut(), path.split_first()) else { return Value::Null };
    let Some(member) = members.get_mut(key) else { return Value::Null };
    let taken = if rest.is_empty() { member.take() } else { take(member, rest) };
    if member.is_null() || member.as_object().is_some_and(serde_json::Map::is_empty) {
        members.swap_remove(key);
    }
    taken
}

fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Keeps its rows in a temporary file, not in memory.
pub(crate) struct Sheet {
    pub workbook: Workbook,
    rows: u32,
}

impl Sheet {
    pub fn new() -> Result<Self, XlsxError> {
        let mut workbook = Workbook::new();
        workbook
            .add_worksheet_with_constant_memory()?
            .set_freeze_panes(1, 1)?
            .set_row_format(0, &Format::new().set_bold())?;
        Ok(Self { workbook, rows: 0 })
    }

    /// What is too long for its cell goes on in cells of its own, after the last column.
    pub fn write(&mut self, row: &[Value]) -> Result<(), XlsxError> {
        let (sheet, mut spare) = (self.workbook.worksheet_from_index(0)?, row.len() as u16..);
        for (column, cell) in (0..).zip(row) {
            match (cell, cell.as_number().and_then(exact)) {
                (Value::Null, _) => {}
                (Value::Bool(flag), _) => drop(sheet.write_boolean(self.rows, column, *flag)?),
                (_, Some(number)) => drop(sheet.write_number(self.rows, column, number)?),
                _ => {
                    let whole = text(cell);
                    let (mut rest, mut columns) = (whole.as_str(), [column].into_iter().chain(&mut spare));
                    while !rest.is_empty() {
                        let (part, after) = rest.split_at(rest.floor_char_boundary(MAX_CELL_CHARS));
                        sheet.write_string(self.rows, columns.next().unwrap_or_default(), part)?;
                        rest = after;
                    }
                }
            }
        }
        self.rows += 1;
        Ok(())
    }
}

fn exact(number: &serde_json::Number) -> Option<f64> {
    let digits = number.as_str().split(['e', 'E']).next()?.replace(['-', '.'], "");
    let digits = digits.trim_start_matches('0');
    number.as_f64().filter(|value| digits.len() <= MAX_DIGITS && (digits.is_empty() || value.is_normal()))
}
