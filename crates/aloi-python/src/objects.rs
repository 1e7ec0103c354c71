//! From JSON to Python objects.

use std::cell::Cell;

use aloi_schema::{Document, Kind, MAX_OUTPUT_CHARS, Node};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString};

const KEPT_KEYS: usize = 512;
const LONGEST_KEPT_KEY: usize = 64;

type Keys = Vec<Option<(Box<str>, Py<PyString>)>>;

thread_local! {
    /// Keys repeat, and one that is kept needs no allocation and no hashing.
    static KEYS: Cell<Keys> = const { Cell::new(Vec::new()) };
}

/// What becomes of a number that a `float` would change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LongNumbers {
    Decimal,
    /// As in Python's `json`.
    Rounded,
}

pub(crate) fn from_json<'py>(py: Python<'py>, value: Node<'_>, numbers: LongNumbers) -> PyResult<Bound<'py, PyAny>> {
    // Taken, not borrowed: a collection may run Python code that comes back here.
    let mut builder = Builder { py, numbers, keys: KEYS.take() };
    builder.keys.resize_with(KEPT_KEYS, || None);
    let object = builder.build(value);
    KEYS.set(builder.keys);
    object
}

pub(crate) fn from_serde<'py>(py: Python<'py>, value: &impl serde::Serialize) -> PyResult<Bound<'py, PyAny>> {
    let text = serde_json::to_string(value).map_err(value_error)?;
    from_json(py, Document::parse(&text).map_err(value_error)?.root(), LongNumbers::Decimal)
}

pub(crate) fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

struct Builder<'py> {
    py: Python<'py>,
    numbers: LongNumbers,
    keys: Keys,
}

impl<'py> Builder<'py> {
    fn build(&mut self, value: Node<'_>) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        match value.kind() {
            Kind::Null => Ok(py.None().into_bound(py)),
            Kind::True => true.into_bound_py_any(py),
            Kind::False => false.into_bound_py_any(py),
            Kind::Integer => value.text().parse::<i64>()?.into_bound_py_any(py),
            // A float keeps any 15 digits.
            Kind::Decimal if value.text().len() <= 16 => Ok(PyFloat::new(py, value.text().parse()?).into_any()),
            Kind::Decimal | Kind::LongNumber => self.long_number(value.text()),
            Kind::String | Kind::EscapedString => Ok(PyString::new(py, value.string()).into_any()),
            Kind::Array => {
                let list = PyList::empty(py);
                value.elements().try_for_each(|element| list.append(self.build(element)?))?;
                Ok(list.into_any())
            }
            Kind::Object => {
                let dict = PyDict::new(py);
                for (key, value) in value.members() {
                    let value = self.build(value)?;
                    dict.set_item(self.key(key.string()), value)?;
                }
                Ok(dict.into_any())
            }
        }
    }

    fn key(&mut self, text: &str) -> Bound<'py, PyString> {
        let place = text.bytes().fold(0_usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        match &mut self.keys[place % KEPT_KEYS] {
            Some((kept, key)) if **kept == *text => key.bind(self.py).clone(),
            _ if text.len() > LONGEST_KEPT_KEY => PyString::new(self.py, text),
            slot => slot.insert((text.into(), PyString::new(self.py, text).unbind())).1.bind(self.py).clone(),
        }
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
