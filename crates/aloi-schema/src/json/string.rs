//! The inside of a string literal.

use wide::u8x16;

use super::parser::Problem;

/// The first `"`, `\` or control character at or after `at`, else the end.
#[inline(always)]
pub(super) fn plain_run_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let chunk = u8x16::from_array(*chunk);
        let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let hits = (chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\')) | is_control).to_bitmask();
        if hits != 0 {
            return at + hits.trailing_zeros() as usize;
        }
        at += 16;
    }
    while bytes.get(at).is_some_and(|&byte| byte != b'"' && byte != b'\\' && byte >= 0x20) {
        at += 1;
    }
    at
}

pub(super) struct Decoded {
    pub content: String,
    pub end: usize,
    pub raw_control_at: Option<usize>,
}

/// Decodes the literal whose opening quote, of either kind, is at `start`.
pub(super) fn decode(text: &str, start: usize) -> Result<Decoded, (usize, Problem)> {
    let bytes = text.as_bytes();
    let quote = bytes[start];
    let (mut content, mut at, mut raw_control_at) = (String::new(), start + 1, None);
    loop {
        let Some(length) = bytes[at..].iter().position(|&byte| byte == quote || byte == b'\\' || byte < 0x20) else {
            return Err((text.len(), Problem::End));
        };
        content.push_str(&text[at..at + length]);
        at += length;
        match bytes[at] {
            b'\\' => {
                let (character, length) = escape(&bytes[at..], quote).map_err(|problem| (at, problem))?;
                content.push(character);
                at += length;
            }
            byte if byte == quote => return Ok(Decoded { content, end: at + 1, raw_control_at }),
            control => {
                raw_control_at.get_or_insert(at);
                content.push(char::from(control));
                at += 1;
            }
        }
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8], quote: u8) -> Result<(char, usize), Problem> {
    let character = match *bytes.get(1).ok_or(Problem::End)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        b'\'' if quote == b'\'' => '\'',
        b'u' => {
            let first = code_unit(bytes)?;
            if let Some(character) = char::from_u32(first.into()) {
                return Ok((character, 6));
            }
            let pair = char::decode_utf16([first, code_unit(&bytes[6..])?]).next();
            return pair.and_then(Result::ok).map(|character| (character, 12)).ok_or(Problem::Escape);
        }
        _ => return Err(Problem::Escape),
    };
    Ok((character, 2))
}

/// Reads one `\uXXXX`.
fn code_unit(bytes: &[u8]) -> Result<u16, Problem> {
    (0..6).try_fold(0, |unit, index| match (index, *bytes.get(index).ok_or(Problem::End)?) {
        (0, b'\\') | (1, b'u') => Ok(0),
        (2.., byte) => char::from(byte).to_digit(16).map(|digit| unit << 4 | digit as u16).ok_or(Problem::Escape),
        _ => Err(Problem::Escape),
    })
}
