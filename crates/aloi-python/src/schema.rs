use std::sync::Arc;

use aloi_run::RunError;
use aloi_schema::{Conforming, Reason, Rejection, Violation, push_segment};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::objects::{LongNumbers, from_json, from_serde, value_error};

/// A shorter text is read in less time than taking the GIL back could cost.
pub(crate) const LONG_TEXT_BYTES: usize = 32 << 10;

/// What a model's own validators found: where, of which kind, and in which words.
pub(crate) type Faults = Vec<(Vec<String>, String, String)>;

#[pyclass(frozen, subclass, module = "aloi._native")]
pub(crate) struct Schema(pub Arc<aloi_schema::Schema>);

#[pymethods]
impl Schema {
    #[new]
    fn new(py: Python<'_>, text: &str, list_under: Option<&str>) -> PyResult<Self> {
        match (py.detach(|| aloi_schema::Schema::from_text(text)), list_under) {
            (Ok(schema), Some(property)) => Ok(Self(Arc::new(schema.with_list_under(property)))),
            (Ok(schema), None) => Ok(Self(Arc::new(schema))),
            (Err(error), _) => Err(raise(py, "SchemaError", (error.to_string(), error.path))),
        }
    }

    /// Gives the one conforming value in a model's reply, or raises `OutputInvalid`.
    ///
    /// Only repairs that lose nothing are made; with `strict`, none.
    #[pyo3(signature = (text, strict = false))]
    fn parse<'py>(&self, text: &Bound<'py, PyAny>, strict: bool) -> PyResult<Bound<'py, PyAny>> {
        from_json(text.py(), self.read(text, strict)?.root(), LongNumbers::Decimal)
    }

    /// Like `parse`, for Pydantic: `build` takes the JSON text, and gives a value and its faults.
    fn _build<'py>(
        &self,
        text: &Bound<'py, PyAny>,
        strict: bool,
        build: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (value, faults) = build.call1((self.read(text, strict)?.json(),))?.extract()?;
        judge(faults).map(|()| value).map_err(|rejection| refuse(text, &rejection))
    }
}

impl Schema {
    #[inline(always)]
    fn read(&self, reply: &Bound<'_, PyAny>, strict: bool) -> PyResult<Conforming> {
        let py = reply.py();
        let verdict = match text_of(reply) {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => return Err(error),
            Err(_) => Err(Rejection::new(Reason::NoJson, "the reply is not valid Unicode")),
            Ok(text) if strict => py.detach(|| self.0.read_strict(text)),
            Ok(text) => {
                let brief = (text.len() < LONG_TEXT_BYTES).then(|| self.0.read_briefly(None, text)).flatten();
                brief.unwrap_or_else(|| py.detach(|| self.0.read(text)))
            }
        };
        verdict.map_err(|rejection| refuse(reply, &rejection))
    }
}

pub(crate) fn text_of<'a>(value: &'a Bound<'_, PyAny>) -> PyResult<&'a str> {
    if let Ok(text) = value.cast::<PyString>() {
        return text.to_str();
    }
    match value.cast::<PyBytes>() {
        Ok(bytes) => str::from_utf8(bytes.as_bytes()).map_err(value_error),
        Err(_) => Err(PyTypeError::new_err(format!("text must be str or bytes, not {}", value.get_type().name()?))),
    }
}

pub(crate) fn judge(faults: Faults) -> Result<(), Rejection> {
    let violation = |(place, keyword, message): (Vec<String>, _, _)| {
        let mut path = String::new();
        place.iter().for_each(|segment| push_segment(&mut path, segment));
        Violation { path, keyword, message }
    };
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Rejection::from_violations(faults.into_iter().map(violation).collect()))
    }
}

fn refuse(reply: &Bound<'_, PyAny>, rejection: &Rejection) -> PyErr {
    let error = RunError { violations: Some(rejection.violations.clone()), ..rejection.into() };
    from_serde(reply.py(), &error).map_or_else(|error| error, |error| raise(reply.py(), "exception", (error, reply)))
}

/// Calls a class or a function of `aloi._errors`.
fn raise<'py>(py: Python<'py>, maker: &str, arguments: impl pyo3::call::PyCallArgs<'py>) -> PyErr {
    let made = py.import("aloi._errors").and_then(|errors| errors.call_method1(maker, arguments));
    made.map_or_else(|error| error, PyErr::from_value)
}
