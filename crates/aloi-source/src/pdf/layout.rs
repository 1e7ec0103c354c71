//! From placed characters to lines, in the order that they are drawn, which is how word processors and browsers keep
//! the reading order. Cells are parted by tabs, so that `2` beside `450` is never read as `2 450`.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;

use super::columns::{self, Cell, Line};

/// Gaps, in ems. Digits are never kerned apart, so any gap between two of them parts cells.
const DIGIT_GAP: f64 = 0.08;
const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 0.45;
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.8;
const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];

/// Where the last character ended, and the size of the text that it belongs to.
#[derive(Clone, Copy)]
struct Pen {
    along: f64,
    across: f64,
    em: f64,
}

pub(super) struct Writer {
    pub pages: Vec<String>,
    room: Option<usize>,
    lines: Vec<Line>,
    pen: Option<Pen>,
}

impl Writer {
    pub fn new(room: usize) -> Self {
        Self { pages: Vec::new(), room: Some(room), lines: Vec::new(), pen: None }
    }

    pub fn is_full(&self) -> bool {
        self.room.is_none()
    }

    /// The cell that a character at `place` belongs to.
    fn cell_at(&mut self, place: Pen, text: &str) -> &mut Cell {
        let new = Cell { text: String::new(), start: place.along, end: place.along };
        let gaps =
            self.pen.map(|pen| [place.along - pen.along, (place.across - pen.across).abs()].map(|gap| gap / place.em));
        let [along, across] = gaps.unwrap_or([0.0, 1.0]);
        if across > LINE_GAP || self.lines.is_empty() {
            self.lines.push(Line { opens_paragraph: across > PARAGRAPH_GAP, cells: Vec::new() });
        }
        let cells = &mut self.lines.last_mut().expect("a line was begun").cells;
        let last = cells.last().map_or("", |cell| &cell.text);
        let has_space = last.ends_with(' ') || text == " ";
        let is_digit = |character: char| character.is_ascii_digit();
        let widest = if last.ends_with(is_digit) && text.starts_with(is_digit) { DIGIT_GAP } else { CELL_GAP };
        if cells.is_empty() || along.abs() > 2.0 || (along > widest && !has_space) {
            cells.push(new);
        }
        let cell = cells.last_mut().expect("a cell was begun");
        cell.text.extend((along > WORD_GAP && !has_space && !cell.text.is_empty()).then_some(' '));
        cell
    }
}

type Written = Result<(), OutputError>;

impl OutputDev for Writer {
    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Written {
        self.pen = None;
        Ok(())
    }

    fn output_character(
        &mut self,
        matrix: &Transform,
        width: f64,
        spacing: f64,
        font_size: f64,
        text: &str,
    ) -> Written {
        self.room = Some(self.room.take().and_then(|room| room.checked_sub(text.len() + 1)).ok_or(std::fmt::Error)?);
        // Distances are taken along the line and across it, so that a turned page reads alike.
        let scale = matrix.m11.hypot(matrix.m12).max(f64::MIN_POSITIVE);
        let (cosine, sine, x, y) = (matrix.m11 / scale, matrix.m12 / scale, matrix.m31, matrix.m32);
        let mut place =
            Pen { along: x * cosine + y * sine, across: y * cosine - x * sine, em: font_size.abs() * scale };
        // A footnote's mark, or a power, must not lengthen the number before it.
        let base = self.pen.filter(|pen| {
            let (gap, rise) = ((place.along - pen.along) / pen.em, (place.across - pen.across) / pen.em);
            place.em < 0.9 * pen.em && gap.abs() < WORD_GAP && (0.2..0.7).contains(&rise)
        });
        if let Some(base) = base {
            place = Pen { along: place.along, ..base };
        }
        let end = place.along + (width * font_size + spacing) * scale;
        let cell = self.cell_at(place, text);
        for character in text.chars().filter(|character| *character != '\0') {
            match character {
                '\u{fb00}'..='\u{fb06}' => cell.text.extend(character.nfkc()),
                '0'..='9' if base.is_some() => cell.text.push(SUPERSCRIPTS[character as usize - '0' as usize]),
                _ => cell.text.push(character),
            }
        }
        cell.end = end;
        self.pen = Some(Pen { along: end, ..place });
        Ok(())
    }

    fn end_page(&mut self) -> Written {
        self.pages.push(columns::text(&std::mem::take(&mut self.lines)));
        Ok(())
    }

    fn begin_word(&mut self) -> Written {
        Ok(())
    }

    fn end_word(&mut self) -> Written {
        Ok(())
    }

    fn end_line(&mut self) -> Written {
        Ok(())
    }
}
