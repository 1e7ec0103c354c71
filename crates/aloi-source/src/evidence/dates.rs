//! Dates in their usual spellings, with English and French months.

use std::ops::Range;

use super::strings::fold;
use super::{Hit, Wanted};

/// Year, month and day; and the hour and minute, unless they are midnight's.
pub(super) type Key = ([u32; 3], Option<[u32; 2]>);

const MONTHS: [&str; 12] = [
    "january jan janvier janv",
    "february feb fevrier fevr fev",
    "march mar mars",
    "april apr avril avr",
    "may mai",
    "june jun juin",
    "july jul juillet juil",
    "august aug aout",
    "september sep sept septembre",
    "october oct octobre",
    "november nov novembre",
    "december dec decembre",
];
const FILLERS: [&str; 8] = ["st", "nd", "rd", "th", "er", "ᵉʳ", "of", "the"];
/// Between two parts of a date, as in `3rd of March`.
const MAX_GAP_BYTES: usize = 12;
/// How far after a date its time is looked for.
const TIME_BYTES: usize = 24;

/// For a date or a time as RFC 3339 writes it.
pub(super) fn key(value: &str) -> Option<Key> {
    let number = |range: Range<usize>| {
        value.get(range).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
    };
    let date = [number(0..4)?, number(5..7)?, number(8..10)?];
    match value.as_bytes() {
        [_, _, _, _, b'-', _, _, b'-', _, _] => Some((date, None)),
        [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', ..] => {
            Some((date, Some([number(11..13)?, number(14..16)?]).filter(|time| *time != [0, 0])))
        }
        _ => None,
    }
}

/// Runs of digits, and runs of letters.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let class = |character: char| {
        if character.is_ascii_digit() {
            1
        } else {
            2 * u8::from(character.is_alphabetic() || matches!(character, '\u{300}'..='\u{36f}'))
        }
    };
    let mut characters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = characters.find(|(_, character)| class(*character) != 0)?;
        while characters.next_if(|(_, next)| class(*next) == class(first)).is_some() {}
        Some(start..characters.peek().map_or(text.len(), |(at, _)| *at))
    })
}

fn month(word: &str) -> Option<u32> {
    let word = (3..=10).contains(&word.len()).then(|| fold(word))?;
    (1..).zip(MONTHS).find(|(_, names)| names.split(' ').any(|name| name == word)).map(|(number, _)| number)
}

pub(super) fn search(text: &str, wanted: &mut Wanted<Key>, hits: &mut Vec<Hit>) {
    let is_filler = |word: &Range<usize>| {
        word.len() <= 5 && FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(&text[word.clone()]))
    };
    let has_times = wanted.keys().any(|(_, time)| time.is_some());
    let (mut words, mut window) = (words(text).filter(|word| !is_filler(word)), [0..0, 0..0, 0..0]);
    while !wanted.is_empty()
        && let Some(word) = words.next()
    {
        window.rotate_left(1);
        window[2] = word;
        let place = window[0].start..window[2].end;
        for date in readings(text, &window).into_iter().flatten() {
            let time = has_times.then(|| time_after(text, place.end)).flatten();
            for (time, end) in [(None, place.end)].into_iter().chain(time.map(|(time, end)| (Some(time), end))) {
                hits.extend(wanted.remove(&(date, time)).into_iter().flatten().map(|index| (index, place.start..end)));
            }
        }
    }
}

/// The dates that three words may spell. `03/04/2026` is either of two.
fn readings(text: &str, [first, second, third]: &[Range<usize>; 3]) -> [Option<[u32; 3]>; 2] {
    let number = |word: &Range<usize>, lengths: &[usize]| {
        text[word.clone()].parse::<u32>().ok().filter(|_| lengths.contains(&word.len()))
    };
    let small = |word| number(word, &[1, 2]);
    let year = || {
        number(third, &[4])
            .or_else(|| number(third, &[2]).map(|year| if year < 70 { 2000 + year } else { 1900 + year }))
    };
    if number(third, &[1, 2, 4]).is_none() {
        return [None; 2];
    }
    let gaps = [&text[first.end..second.start], &text[second.end..third.start]];
    if gaps.iter().any(|gap| gap.len() > MAX_GAP_BYTES) {
        return [None; 2];
    }
    let (is_in_figures, named) =
        (gaps[0] == gaps[1] && matches!(gaps[0].trim_matches(' '), "/" | "-" | "."), |word: &Range<usize>| {
            month(&text[word.clone()])
        });
    let date = |parts: [Option<u32>; 3]| Some([parts[0]?, parts[1]?, parts[2]?]);
    match (number(first, &[4]), small(first), small(second)) {
        (Some(year), _, Some(month)) if is_in_figures => [date([Some(year), Some(month), small(third)]), None],
        (Some(year), _, None) => [date([Some(year), named(second), small(third)]), None],
        (_, Some(one), Some(other)) if is_in_figures => {
            [date([year(), Some(other), Some(one)]), date([year(), Some(one), Some(other)]).filter(|_| gaps[0] != ".")]
        }
        (_, Some(day), None) => [date([year(), named(second), Some(day)]), None],
        (None, None, Some(day)) => [date([year(), named(first), Some(day)]), None],
        _ => [None; 2],
    }
}

/// Such as `14:30`, `14h30` or `2:30 pm`, with where it ends.
fn time_after(text: &str, date_end: usize) -> Option<([u32; 2], usize)> {
    let near = &text[date_end..text.floor_char_boundary(date_end + TIME_BYTES)];
    let mut numbers = words(near).filter_map(|word| Some((near[word.clone()].parse::<u32>().ok()?, word)));
    let ((hour, first), (minute, second)) = (numbers.next()?, numbers.next()?);
    let half = near[second.end..].trim_start().get(..2).map(str::to_ascii_lowercase);
    let hour = match half.as_deref() {
        Some("pm") => hour % 12 + 12,
        Some("am") => hour % 12,
        _ => hour,
    };
    matches!(near[first.end..second.start].trim(), ":" | "h").then_some(([hour, minute], date_end + second.end))
}
