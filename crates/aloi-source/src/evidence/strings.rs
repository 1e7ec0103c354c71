//! Strings, whatever their case, accents and spacing, but never inside a longer word.

use aho_corasick::AhoCorasick;
use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use super::{Hit, Wanted};

/// Matches that are looked at, for each byte of a text. Only a text built to repeat itself has more.
const MATCHES_PER_BYTE: usize = 8;

/// Gives each folded character, with where the character that it came from starts.
fn fold_each(text: &str, mut give: impl FnMut(char, usize)) {
    let mut after_letter = false;
    for (at, character) in text.char_indices() {
        let mut plain = |character: char| {
            // A word may be hyphenated at a line's end, and a name with a hyphen or a space.
            if !(character.is_whitespace() || character == '-' && after_letter) {
                after_letter = character.is_alphabetic();
                give(character, at);
            }
        };
        if character.is_ascii() {
            plain(character.to_ascii_lowercase());
            continue;
        }
        decompose_compatible(character, |part| {
            for lower in part.to_lowercase() {
                match lower {
                    '‘' | '’' | 'ʼ' => plain('\''),
                    '“' | '”' | '«' | '»' => plain('"'),
                    '‐'..='―' | '−' => plain('-'),
                    'ς' => plain('σ'),
                    'ø' | 'ł' | 'đ' | 'ı' | 'œ' | 'æ' | 'ß' => unmarked(lower).chars().for_each(&mut plain),
                    '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{feff}' | '\u{300}'..='\u{36f}' => {}
                    other => plain(other),
                }
            }
        });
    }
}

/// Letters that Unicode does not take apart.
fn unmarked(letter: char) -> &'static str {
    [('ø', "o"), ('ł', "l"), ('đ', "d"), ('ı', "i"), ('œ', "oe"), ('æ', "ae")]
        .into_iter()
        .find(|(own, _)| *own == letter)
        .map_or("ss", |(_, plain)| plain)
}

pub(super) fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    fold_each(text, |character, _| folded.push(character));
    folded
}

/// Chinese, Japanese and Thai put no space between words.
fn joins(character: Option<char>) -> bool {
    character.is_some_and(|character| {
        character.is_alphanumeric()
            && !matches!(character, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹' | '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{d7ff}')
    })
}

/// From a match's edge outwards: `F-2026` is only a piece of `F-2026-001`.
fn continues_code(mut outwards: impl Iterator<Item = char>) -> bool {
    matches!([(); 3].map(|()| outwards.next()), [Some('0'..='9'), Some('-' | '/'), Some('0'..='9')])
}

pub(super) struct Searcher {
    automaton: Option<AhoCorasick>,
    /// For each pattern, the values that wait for it.
    waiting: Vec<Vec<usize>>,
    left: usize,
}

impl Searcher {
    pub fn new(wanted: Wanted<String>) -> Self {
        let (patterns, waiting): (Vec<_>, Vec<_>) =
            wanted.into_iter().filter(|(pattern, _)| !pattern.is_empty()).unzip();
        Self { automaton: AhoCorasick::new(patterns).ok(), left: waiting.len(), waiting }
    }

    pub fn search(&mut self, text: &str, hits: &mut Vec<Hit>) {
        let Some(automaton) = self.automaton.as_ref().filter(|_| self.left > 0) else { return };
        let (mut folded, mut origins) = (String::with_capacity(text.len()), Vec::with_capacity(text.len()));
        fold_each(text, |character, at| {
            folded.push(character);
            origins.resize(folded.len(), at as u32);
        });
        for found in automaton.find_overlapping_iter(&folded).take(MATCHES_PER_BYTE * text.len()) {
            let waiting = &mut self.waiting[found.pattern()];
            if waiting.is_empty() {
                continue;
            }
            let (start, last) = (origins[found.start()] as usize, origins[found.end() - 1] as usize);
            let end = text[last..]
                .char_indices()
                .skip(1)
                .find(|(_, next)| !is_combining_mark(*next))
                .map_or(text.len(), |(at, _)| last + at);
            let before = text[..start].chars().rev().take(8).find(|character| !is_combining_mark(*character));
            let is_cut = |inside: usize, outside| joins(text[inside..].chars().next()) && joins(outside);
            let is_in_code = continues_code(text[last..].chars())
                || continues_code(text[..text.ceil_char_boundary(start + 1)].chars().rev());
            if !is_cut(start, before) && !is_cut(last, text[end..].chars().next()) && !is_in_code {
                hits.extend(waiting.drain(..).map(|index| (index, start..end)));
                self.left -= 1;
            }
        }
    }
}
