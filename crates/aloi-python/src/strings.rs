//! Keys and short values repeat. One that is kept needs no allocation, and Python has already hashed it.

use aloi_schema::Node;
use pyo3::prelude::*;
use pyo3::types::PyString;

const SLOTS: usize = 256;
/// The longest text that its two ends spell whole.
const SHORT: usize = 16;
const MAX_TRANSCODED: usize = 256;

/// A text's length, and its first and last bytes.
type Ends = (usize, u64, u64);
type Slot = Option<(Ends, Py<PyString>)>;

/// Keys have a table of their own, so that values never push them out.
pub(crate) struct Strings(Box<[[Slot; SLOTS]; 2]>);

impl Default for Strings {
    fn default() -> Self {
        Self(Box::new([const { [const { None }; SLOTS] }; 2]))
    }
}

impl Strings {
    #[inline(always)]
    pub fn value<'py>(&mut self, py: Python<'py>, string: Node<'_>) -> Bound<'py, PyString> {
        if string.bytes().len() > SHORT + 2 {
            new(py, string.string())
        } else {
            kept(&mut self.0[1], py, string).clone()
        }
    }

    #[inline(always)]
    pub fn key<'a, 'py>(&'a mut self, py: Python<'py>, string: Node<'_>) -> &'a Bound<'py, PyString> {
        kept(&mut self.0[0], py, string)
    }
}

#[inline(always)]
fn kept<'a, 'py>(table: &'a mut [Slot; SLOTS], py: Python<'py>, string: Node<'_>) -> &'a Bound<'py, PyString> {
    let quoted = string.bytes();
    let own = ends(&quoted[1..quoted.len() - 1]);
    let hash = (own.1 ^ own.2.rotate_left(29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let slot = &mut table[(hash >> 56) as usize % SLOTS];
    let is_same =
        |(ends, kept): &(Ends, Py<PyString>)| *ends == own && (own.0 <= SHORT || *kept.bind(py) == *string.string());
    if !slot.as_ref().is_some_and(is_same) {
        replace(slot, own, new(py, string.string()));
    }
    slot.as_ref().expect("it was filled").1.bind(py)
}

#[inline(never)]
fn replace(slot: &mut Slot, ends: Ends, string: Bound<'_, PyString>) {
    let py = string.py();
    if let Some((_, old)) = slot.replace((ends, string.unbind())) {
        old.drop_ref(py);
    }
}

/// Python's UTF-8 decoder starts again at the first accent, so a short text that fits Latin-1 is handed over as that.
#[inline(never)]
fn new<'py>(py: Python<'py>, text: &str) -> Bound<'py, PyString> {
    if text.is_ascii() || text.len() > MAX_TRANSCODED || text.bytes().fold(0, u8::max) > 0xc3 {
        return PyString::new(py, text);
    }
    // With no branch: a first byte, C2 or C3, leaves one bit to the second, which takes its place.
    let (mut latin1, mut length, mut carried) = ([0; MAX_TRANSCODED], 0, 0);
    for byte in text.bytes() {
        latin1[length % MAX_TRANSCODED] = byte | carried;
        (length, carried) = (length + usize::from(byte < 0xc2), u8::from(byte == 0xc3) << 6);
    }
    #[expect(unsafe_code)]
    // SAFETY: the call reads `length` bytes of a live buffer, and gives a new `str`.
    unsafe {
        let made = pyo3::ffi::PyUnicode_DecodeLatin1(latin1.as_ptr().cast(), length as _, std::ptr::null());
        Bound::from_owned_ptr(py, made).cast_into_unchecked()
    }
}

#[inline(always)]
fn ends(bytes: &[u8]) -> Ends {
    if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        (bytes.len(), u64::from_le_bytes(*first), u64::from_le_bytes(*last))
    } else if let Some((first, last)) = bytes.first_chunk().zip(bytes.last_chunk()) {
        (bytes.len(), u32::from_le_bytes(*first).into(), u32::from_le_bytes(*last).into())
    } else {
        (bytes.len(), bytes.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)), 0)
    }
}
