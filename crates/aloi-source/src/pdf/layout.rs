//! From placed characters to lines, in the order that they are drawn, which is how word processors and browsers keep
//! the reading order. Cells are parted by tabs, so that `2` beside `450` is never read as `2 450`.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;

/// Gaps, in ems.
const WORD_GAP: f64 = 0.15;
const CELL_GAP: f64 = 0.45;
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.8;

pub(super) struct Writer {
    pub pages: Vec<String>,
    room: Option<usize>,
    /// Where the last character ended.
    pen: Option<(f64, f64)>,
}

impl Writer {
    pub fn new(room: usize) -> Self {
        Self { pages: Vec::new(), room: Some(room), pen: None }
    }

    pub fn is_full(&self) -> bool {
        self.room.is_none()
    }
}

type Written = Result<(), OutputError>;

impl OutputDev for Writer {
    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Written {
        self.pages.push(String::new());
        self.pen = None;
        Ok(())
    }

    fn output_character(&mut self, place: &Transform, width: f64, spacing: f64, font_size: f64, text: &str) -> Written {
        self.room = self.room.and_then(|room| room.checked_sub(text.len() + 1));
        let page = self.pages.last_mut().filter(|_| self.room.is_some()).ok_or(std::fmt::Error)?;
        // Distances are taken along the line and across it, so that a turned page reads alike.
        let scale = place.m11.hypot(place.m12).max(f64::MIN_POSITIVE);
        let (em, (cosine, sine)) = (font_size.abs() * scale, (place.m11 / scale, place.m12 / scale));
        if let Some((x, y)) = self.pen {
            let (x, y) = (place.m31 - x, place.m32 - y);
            let (along, across) = ((x * cosine + y * sine) / em, (y * cosine - x * sine).abs() / em);
            let has_space = page.ends_with(' ') || text == " ";
            page.push_str(match () {
                () if across > PARAGRAPH_GAP => "\n\n",
                () if across > LINE_GAP => "\n",
                () if along.abs() > 2.0 || (along > CELL_GAP && !has_space) => "\t",
                () if along > WORD_GAP && !has_space => " ",
                () => "",
            });
        }
        for character in text.chars().filter(|character| *character != '\0') {
            match character {
                '\u{fb00}'..='\u{fb06}' => page.extend(character.nfkc()),
                _ => page.push(character),
            }
        }
        let advance = (width * font_size + spacing) * scale;
        self.pen = Some((place.m31 + advance * cosine, place.m32 + advance * sine));
        Ok(())
    }

    fn end_page(&mut self) -> Written {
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
