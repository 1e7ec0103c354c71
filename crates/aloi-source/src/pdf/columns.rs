//! From lines of cells to text. An empty cell draws nothing, so it is put back: else a credit would read as a debit.

pub(super) struct Cell {
    pub text: String,
    pub start: f64,
    pub end: f64,
}

pub(super) struct Line {
    pub opens_paragraph: bool,
    pub cells: Vec<Cell>,
}

pub(super) fn text(lines: &[Line]) -> String {
    let mut text = String::new();
    for table in lines.chunk_by(|above, below| above.cells.len() > 1 && below.cells.len() > 1) {
        let fullest =
            table.iter().rev().map(|line| &line.cells[..]).max_by_key(|cells| cells.len()).unwrap_or_default();
        for line in table {
            if !text.is_empty() {
                text.push_str(if line.opens_paragraph { "\n\n" } else { "\n" });
            }
            let mut free = 0;
            for (index, cell) in line.cells.iter().enumerate() {
                let overlap =
                    |column: &usize| cell.end.min(fullest[*column].end) - cell.start.max(fullest[*column].start);
                // Each later cell keeps a column of its own.
                let columns = (free..=fullest.len() - (line.cells.len() - index)).rev();
                let column = columns.max_by(|a, b| overlap(a).total_cmp(&overlap(b))).unwrap_or(free);
                text.extend(std::iter::repeat_n('\t', column - free + usize::from(index > 0)));
                text.push_str(&cell.text);
                free = column + 1;
            }
        }
    }
    text
}
