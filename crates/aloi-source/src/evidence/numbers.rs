//! Numbers, by value and whole, under the usual separators.

use std::ops::Range;

use super::{Hit, Wanted};

/// Whether it is negative, its significant digits, and the power of ten after them.
pub(super) type Key = (bool, String, i64);

const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\u{2007}', '\u{200a}'];
const MARKS: [char; 4] = [',', '.', '\'', '’'];
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];

/// For a number as JSON writes it.
pub(super) fn key(number: &str) -> Option<Key> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, power) = significant([whole.trim_start_matches('-'), fraction].concat(), fraction.len());
    let power = if digits.is_empty() { 0 } else { power.checked_add(exponent.parse().ok()?)? };
    Some((number.starts_with('-') && !digits.is_empty(), digits, power))
}

fn significant(mut digits: String, decimals: usize) -> (String, i64) {
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    digits.truncate(digits.len() - zeros);
    digits.drain(..digits.len() - digits.trim_start_matches('0').len());
    let power = if digits.is_empty() { 0 } else { zeros as i64 - decimals as i64 };
    (digits, power)
}

/// A run of digits, and the one character that joins it to the run before.
type Group = (char, Range<usize>);

pub(super) fn search(text: &str, wanted: &mut Wanted<Key>, hits: &mut Vec<Hit>) {
    let digits_end = |start: usize| start + text[start..].bytes().take_while(u8::is_ascii_digit).count();
    let (mut at, mut groups) = (0, Vec::<Group>::new());
    while !wanted.is_empty()
        && let Some(skipped) = text[at..].bytes().position(|byte| byte.is_ascii_digit())
    {
        groups.clear();
        groups.push((' ', at + skipped..digits_end(at + skipped)));
        loop {
            at = groups[groups.len() - 1].1.end;
            let Some(joint) = text[at..].chars().next().filter(|joint| MARKS.contains(joint) || SPACES.contains(joint))
            else {
                break;
            };
            let next = at + joint.len_utf8()..digits_end(at + joint.len_utf8());
            // Only thousands follow a space, and never after decimals.
            let is_thousands =
                next.len() == 3 && groups.last().is_some_and(|(joint, last)| SPACES.contains(joint) && last.len() <= 3);
            if next.is_empty() || (SPACES.contains(&joint) && !is_thousands) {
                break;
            }
            groups.push((joint, next));
        }
        Reader { text, wanted, hits }.chain(&groups);
    }
}

struct Reader<'a> {
    text: &'a str,
    wanted: &'a mut Wanted<Key>,
    hits: &'a mut Vec<Hit>,
}

impl Reader<'_> {
    fn chain(&mut self, groups: &[Group]) {
        let is_number = self.number(groups);
        let (last, after_first) = (&groups[groups.len() - 1], groups.get(1));
        // `2 450.00` mixes two habits, so it may well be two cells of a row.
        let is_row = last.0 == '.'
            && after_first.is_some_and(|(joint, digits)| *joint == ' ' && !self.text[digits.clone()].starts_with('0'));
        if !is_number || is_row {
            for piece in
                groups.chunk_by(|_, (joint, _)| *joint != ' ').filter(|piece| piece.len() < groups.len() || !is_number)
            {
                // What is no number either way is a list, such as `1,2.5,3`.
                if !self.number(piece) {
                    piece.chunk_by(|_, (joint, _)| *joint != ',').for_each(|item| _ = self.number(item));
                }
            }
        }
    }

    /// Tries both readings: all the groups as thousands, and the last as decimals. Tells whether either holds.
    fn number(&mut self, groups: &[Group]) -> bool {
        let text = self.text;
        let is_grouped = |groups: &[Group]| match groups {
            [(_, first), rest @ .., (joint, last)] => {
                // In India, the groups before the last have two digits.
                let is_regular = |(own, digits): &Group| {
                    (own == joint || SPACES.contains(own) && SPACES.contains(joint))
                        && (digits.len() == 3 || (digits.len(), *own) == (2, ','))
                };
                first.len() <= 3
                    && !text[first.clone()].starts_with('0')
                    && last.len() == 3
                    && rest.iter().all(is_regular)
            }
            _ => true,
        };
        let Some(((joint, last), before)) = groups.split_last() else { return false };
        let is_whole = is_grouped(groups);
        let has_decimals = matches!(joint, ',' | '.')
            && !before.is_empty()
            && is_grouped(before)
            && before.get(1).is_none_or(|(other, _)| other != joint)
            // Nobody writes forty-five as `45,000`.
            && !(is_whole && &text[last.clone()] == "000");
        let mut place = groups[0].1.start..last.end;
        let lacks_zero = before.is_empty()
            && text[..place.start]
                .strip_suffix('.')
                .is_some_and(|before| !before.ends_with(|c: char| c.is_alphanumeric() || c == '.'));
        place.start -= usize::from(lacks_zero);
        for decimals in [(is_whole && !lacks_zero).then_some(0), (has_decimals || lacks_zero).then_some(last.len())]
            .into_iter()
            .flatten()
        {
            self.give(
                significant(groups.iter().map(|(_, digits)| &text[digits.clone()]).collect(), decimals),
                place.clone(),
            );
        }
        is_whole || has_decimals
    }

    fn give(&mut self, (digits, power): (String, i64), place: Range<usize>) {
        let (before, after) = (&self.text[..place.start], &self.text[place.end..]);
        // Digits in a code such as `A3124` are no number. Those of `x2` and `EUR45` are.
        let letters = before.bytes().rev().take(4).take_while(u8::is_ascii_alphabetic).count();
        if letters > 0 && !["x", "X", "EUR", "USD", "GBP", "CHF", "CAD"].contains(&&before[before.len() - letters..]) {
            return;
        }
        let bare = before.strip_suffix(CURRENCIES).unwrap_or(before);
        // A dash after a word or a number joins them.
        let signed = bare
            .strip_suffix(['-', '−', '–'])
            .filter(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '-'));
        let may_be_negative = bare.ends_with('(')
            || ["- ", "− ", "– "].iter().any(|sign| bare.ends_with(sign))
            || after.starts_with('-') && !after[1..].starts_with(char::is_alphanumeric);
        let mut key = (false, digits, power);
        for is_negative in [signed.is_none().then_some(false), (signed.is_some() || may_be_negative).then_some(true)]
            .into_iter()
            .flatten()
        {
            key.0 = is_negative && !key.1.is_empty();
            let place = signed.map_or(place.start, str::len)..place.end;
            self.hits.extend(self.wanted.remove(&key).into_iter().flatten().map(|index| (index, place.clone())));
        }
    }
}
