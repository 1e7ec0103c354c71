//! From Python's arguments to a run's spec and input.

use std::path::PathBuf;
use std::sync::Arc;

use aloi_run::{OutputMode, Settings, Spec};
use aloi_runtime::Catalog;
use aloi_schema::Schema;
use aloi_source::{Input, Part};
use pyo3::exceptions::{PyOSError, PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString, PyTuple};

use crate::objects::value_error;

const FIELDS: &str = "model, instructions, output_mode, max_corrections, evidence, timeout, temperature, \
                      max_output_tokens and fallback_models";

/// A field that is `None` keeps its default.
pub(crate) fn spec(schema: Arc<Schema>, fields: &Bound<'_, PyDict>, catalog: &Catalog) -> PyResult<Spec> {
    let mut settings = Settings { output_mode: OutputMode::Direct, ..Settings::default() };
    let (mut model, mut fallbacks) = (None::<String>, Vec::<String>::new());
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_none()) {
        match name.extract()? {
            name @ "model" => model = field(name, &value)?,
            "fallback_models" if value.is_instance_of::<PyString>() => {
                return Err(PyTypeError::new_err("fallback_models takes a list of ids"));
            }
            name @ "fallback_models" => fallbacks = field(name, &value)?,
            name @ "instructions" => settings.instructions = field(name, &value)?,
            name @ "evidence" => settings.evidence = field(name, &value)?,
            name @ "max_corrections" => settings.max_corrections = number(name, &value)?,
            name @ "timeout" => settings.timeout = number(name, &value)?,
            name @ "temperature" => settings.temperature = number(name, &value)?,
            name @ "max_output_tokens" => settings.max_output_tokens = number(name, &value)?,
            name @ "output_mode" => {
                let mode = serde_json::from_value(field::<String>(name, &value)?.into());
                settings.output_mode = mode.map_err(|error| value_error(format!("{name}: {error}")))?;
            }
            name => return Err(PyTypeError::new_err(format!("unknown argument '{name}'; a run takes {FIELDS}"))),
        }
    }
    settings.validate(true).map_err(value_error)?;
    let model = catalog.choose(model.as_deref().unwrap_or(catalog.default_model())).map_err(value_error)?;
    let fallbacks = fallbacks.iter().map(|id| catalog.choose(id)).collect::<Result<_, _>>().map_err(value_error)?;
    Ok(Spec { fallbacks, ..Spec::new(Input::default(), Some(schema), model, settings) })
}

fn field<'py, T: FromPyObjectOwned<'py>>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
    value.extract().map_err(Into::into).map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(value.py()) {
            true => value_error(format!("{name} is out of range")),
            false => PyTypeError::new_err(format!("{name}: {}", error.value(value.py()))),
        }
    })
}

pub(crate) fn number<'py, T: FromPyObjectOwned<'py>>(name: &str, value: &Bound<'py, PyAny>) -> PyResult<T> {
    match value.is_instance_of::<PyBool>() {
        true => Err(PyTypeError::new_err(format!("{name} takes a number, not a bool"))),
        false => field(name, value),
    }
}

pub(crate) fn input(source: &Bound<'_, PyAny>) -> PyResult<Input> {
    let input = match source.is_instance_of::<PyList>() || source.is_instance_of::<PyTuple>() {
        true => Input(source.try_iter()?.map(|item| part(&item?)).collect::<PyResult<_>>()?),
        false => Input(vec![part(source)?]),
    };
    if input.is_blank() { Err(value_error("the source is empty")) } else { Ok(input) }
}

fn part(source: &Bound<'_, PyAny>) -> PyResult<Part> {
    if let Ok(text) = source.cast::<PyString>() {
        return Ok(Part::Text { name: None, text: text.to_str()?.into() });
    }
    if !source.hasattr("__fspath__")? {
        let kind = source.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a source is a str, an os.PathLike or a list of them, not {kind}")));
    }
    let path: PathBuf = source.extract()?;
    source.py().detach(|| Part::read(&path)).map_err(|error| match error.raw_os_error() {
        Some(code) => PyOSError::new_err((code, error.to_string(), path.into_os_string())),
        None => value_error(format!("{}: {error}", path.display())),
    })
}
