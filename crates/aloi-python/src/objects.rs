//! From JSON to Python objects.

use std::cell::Cell;

use aloi_schema::{Document, Kind, MAX_OUTPUT_CHARS, Node};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyFloat, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};

use crate::strings::Strings;

/// A longer text makes enough objects to set off collections, which could free none of them.
const COLLECTED_BYTES: usize = 16 << 10;
/// What CPython's smallest table holds.
const KEYS_OF_A_NEW_DICT: usize = 5;
/// Fewer would not repay their [`Form`].
const MIN_RECORDS: usize = 6;

thread_local! {
    static STRINGS: Cell<Option<Strings>> = const { Cell::new(None) };
}

/// What becomes of a number that a `float` would change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LongNumbers {
    Decimal,
    /// As in Python's `json`.
    Rounded,
}

pub(crate) fn from_json<'py>(py: Python<'py>, value: Node<'_>, numbers: LongNumbers) -> PyResult<Bound<'py, PyAny>> {
    let collector = (value.text().len() > COLLECTED_BYTES).then(|| py.import(intern!(py, "gc"))).transpose()?;
    let paused = collector.filter(|gc| gc.call_method0("isenabled").is_ok_and(|is| is.is_truthy().unwrap_or(false)));
    paused.as_ref().map(|gc| gc.call_method0("disable")).transpose()?;
    let object = STRINGS.with(|kept| {
        // Taken, not borrowed: a collection may run Python code that comes back here.
        let mut builder = Builder { py, numbers, strings: kept.take().unwrap_or_default() };
        let object = builder.build(value);
        kept.set(Some(builder.strings));
        object.map_err(|error| *error)
    });
    paused.map(|gc| gc.call_method0("enable")).transpose()?;
    object
}

pub(crate) fn from_serde<'py>(py: Python<'py>, value: &impl serde::Serialize) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(value_error)?;
    from_json(py, Document::parse(&text).map_err(value_error)?.root(), LongNumbers::Decimal)
}

pub(crate) fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The error is boxed so that a result fits in registers.
type Built<'py> = Result<Bound<'py, PyAny>, Box<PyErr>>;

struct Element<'py>(Built<'py>);

impl<'py> IntoPyObject<'py> for Element<'py> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, _: Python<'py>) -> PyResult<Self::Output> {
        self.0.map_err(|error| *error)
    }
}

/// The keys that a list's records share. A copy of `blank` is made at its full size, where a new dict would have to grow.
struct Form<'a, 'py> {
    keys: Vec<(&'a [u8], Bound<'py, PyString>)>,
    blank: Bound<'py, PyDict>,
}

impl Form<'_, '_> {
    #[inline(always)]
    fn fits(&self, value: Node<'_>) -> bool {
        value.kind() == Kind::Object
            && value.count() == self.keys.len()
            && value.members().zip(&self.keys).all(|((key, _), (own, _))| key.bytes() == *own)
    }
}

struct Builder<'py> {
    py: Python<'py>,
    numbers: LongNumbers,
    strings: Strings,
}

impl<'py> Builder<'py> {
    #[inline(always)]
    fn build(&mut self, value: Node<'_>) -> Built<'py> {
        let py = self.py;
        Ok(match value.kind() {
            Kind::String | Kind::EscapedString => self.strings.value(py, value).into_any(),
            Kind::Integer => digits(value.bytes()).0.into_bound_py_any(py)?,
            // A float keeps any 15 digits.
            Kind::Decimal if value.bytes().len() <= 16 => {
                // Both terms are exact, so their quotient is the nearest float.
                let (digits, scale) = digits(value.bytes());
                let sign = if value.bytes()[0] == b'-' { -1.0 } else { 1.0 };
                PyFloat::new(py, (digits as f64 / scale as f64).copysign(sign)).into_any()
            }
            Kind::Decimal | Kind::LongNumber => self.long_number(value.text())?,
            Kind::Object => self.dict(value)?,
            Kind::Array => self.list(value)?,
            Kind::True => true.into_bound_py_any(py)?,
            Kind::False => false.into_bound_py_any(py)?,
            Kind::Null => py.None().into_bound(py),
        })
    }

    #[inline(never)]
    fn dict(&mut self, object: Node<'_>) -> Built<'py> {
        let dict = PyDict::new(self.py);
        for (key, value) in object.members() {
            let value = self.build(value)?;
            dict.set_item(self.strings.key(self.py, key), value)?;
        }
        Ok(dict.into_any())
    }

    #[inline(never)]
    fn list(&mut self, array: Node<'_>) -> Built<'py> {
        let (py, mut elements) = (self.py, array.elements());
        let form = if array.count() >= MIN_RECORDS { self.form(array)? } else { None };
        let build = |_| {
            let element = elements.next().expect("as many elements as were counted");
            Element(match &form {
                Some(form) if form.fits(element) => self.filled(form, element),
                _ => self.build(element),
            })
        };
        Ok(PyList::new(py, (0..array.count()).map(build))?.into_any())
    }

    /// That of an array's first element, if it is an object with enough keys to gain by one.
    fn form<'a>(&mut self, array: Node<'a>) -> Result<Option<Form<'a, 'py>>, Box<PyErr>> {
        let is_record = |first: &Node<'_>| first.kind() == Kind::Object && first.count() > KEYS_OF_A_NEW_DICT;
        let Some(first) = array.elements().next().filter(is_record) else { return Ok(None) };
        let keys: Vec<_> =
            first.members().map(|(key, _)| (key.bytes(), self.strings.key(self.py, key).clone())).collect();
        let blank = keys.iter().map(|(_, key)| (key, self.py.None())).into_py_dict(self.py)?;
        Ok(Some(Form { keys, blank }))
    }

    #[inline(never)]
    fn filled(&mut self, form: &Form<'_, 'py>, object: Node<'_>) -> Built<'py> {
        let dict = form.blank.copy()?;
        for ((_, key), (_, value)) in form.keys.iter().zip(object.members()) {
            dict.set_item(key, self.build(value)?)?;
        }
        Ok(dict.into_any())
    }

    #[cold]
    fn long_number(&self, text: &str) -> PyResult<Bound<'py, PyAny>> {
        let decimal = |text: &str| self.py.import("decimal")?.call_method1("Decimal", (text,));
        if !text.contains(['.', 'e', 'E']) {
            return match text.parse::<i128>() {
                Ok(integer) => integer.into_bound_py_any(self.py),
                Err(_) if text.len() > MAX_OUTPUT_CHARS => Err(value_error("an integer is too long")),
                // `int` refuses a text of over 4,300 digits.
                Err(_) => decimal(text)?.call_method0("__int__"),
            };
        }
        let float: f64 = text.parse()?;
        if self.numbers == LongNumbers::Decimal && !decimal(text)?.eq(decimal(&format!("{float:e}"))?)? {
            return decimal(text);
        }
        float.into_bound_py_any(self.py)
    }
}

/// A short number without its point, and the power of ten that the point stood for.
#[inline(always)]
fn digits(text: &[u8]) -> (i64, i64) {
    let (mut digits, mut scale, mut sign) = (0, 0, 1);
    for byte in text {
        match byte {
            b'.' => scale = 1,
            b'-' => sign = -1,
            digit => (digits, scale) = (digits * 10 + i64::from(digit - b'0'), scale * 10),
        }
    }
    (sign * digits, scale)
}
