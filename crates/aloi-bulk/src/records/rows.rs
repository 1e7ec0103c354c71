//! From a table's rows to records, whatever stands above its header.

use anyhow::{Result, bail};

use super::{Reading, Source, is_named, text_id};

/// The header is looked for this far down.
pub(super) const TOP_ROWS: usize = 50;
const USUAL_COLUMNS: [&str; 2] = ["input", "text"];

pub(super) type Row = Vec<String>;

pub(super) struct Header {
    /// Among the rows that are not empty.
    pub index: usize,
    pub names: Row,
}

pub(super) fn filled(row: &Row) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

fn wanted(source: &Source) -> Vec<&str> {
    source.column.as_deref().map_or(USUAL_COLUMNS.into(), |column| vec![column])
}

/// The widest of the rows that name the column: a title may name it too.
pub(super) fn find_header(source: &Source, top: &[Row]) -> Option<Header> {
    let names_it = |row: &Row| row.iter().any(|cell| wanted(source).iter().any(|name| is_named(cell, name)));
    let mut naming = top.iter().enumerate().filter(|(_, row)| names_it(row));
    let first = naming.next()?;
    let (index, names) = naming.find(|(_, row)| filled(first.1) == 1 && filled(row) > 1).unwrap_or(first);
    Some(Header { index, names: names.clone() })
}

/// Where no row names the column, the row that looks most like a header: the first of the usual width.
pub(super) fn likely_header(top: &[Row]) -> Row {
    let mut widths: Vec<usize> = top.iter().map(filled).collect();
    widths.sort_unstable();
    top.iter().find(|row| filled(row) >= widths[widths.len() / 2]).cloned().unwrap_or_default()
}

pub(super) fn no_column(name: Option<&str>, flag: &str, header: &Row) -> anyhow::Error {
    let names: Vec<_> = header
        .iter()
        .map(|name| format!("{:.40}", name.trim().escape_debug().to_string()))
        .filter(|name| !name.is_empty())
        .collect();
    let problem = name
        .map_or(format!("say which column holds the text with {flag}"), |name| format!("{flag} `{name}` is no column"));
    if names.is_empty() {
        anyhow::anyhow!("it is empty")
    } else {
        anyhow::anyhow!("{problem}; the columns are: {}", names.join(", "))
    }
}

pub(super) struct Layout {
    rows_above: usize,
    width: usize,
    text: usize,
    id: Option<usize>,
}

impl Layout {
    pub fn new(source: &Source, Header { index, names }: Header) -> Result<Self> {
        let position = |name: &str| {
            let mut alike: Vec<usize> = (0..names.len()).filter(|column| is_named(&names[*column], name)).collect();
            if alike.len() > 1 {
                alike.retain(|column| names[*column] == name);
                if alike.len() != 1 {
                    bail!("several columns are named `{name}`; rename all but one");
                }
            }
            Ok(alike.pop())
        };
        let text =
            wanted(source).into_iter().find_map(|name| position(name).transpose()).transpose()?.unwrap_or_default();
        let id = position(source.id_column.as_deref().unwrap_or("id"))?;
        if id.is_none() && source.id_column.is_some() {
            return Err(no_column(source.id_column.as_deref(), "--id-column", &names));
        }
        Ok(Self { rows_above: index + 1, width: names.len(), text, id })
    }

    /// Takes the next row that is not empty.
    pub fn give(
        &mut self,
        reading: &mut Reading<'_>,
        mut row: Row,
        problem: Option<&str>,
        place: (&str, u64),
    ) -> Result<()> {
        if self.rows_above > 0 {
            self.rows_above -= 1;
            return Ok(());
        }
        let id = self.id.map(|column| match row.get(column).filter(|id| !id.trim().is_empty()) {
            Some(id) => text_id(id),
            None => text_id(&format!("#{}", reading.count + 1)),
        });
        let overflows = place.0 == "line" && row.iter().skip(self.width).any(|cell| !cell.trim().is_empty());
        let problem =
            problem.or(overflows.then_some("it has more cells than the header; quote a text that holds the separator"));
        let text = row.get_mut(self.text).map(std::mem::take).unwrap_or_default();
        reading.give(id, problem.map_or(Ok(text.into()), |problem| Err(problem.into())), place)
    }
}
