use aloi_schema::{Field, Fields};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::objects::{LongNumbers, from_json, value_error};
use crate::schema::{LONG_TEXT_BYTES, text_of};

/// Checks a JSON text against a field list such as `{"nom": {"type": "str", "obligatoire": True}}`.
///
/// Gives `{"valide": True, "donnees": …}` or `{"valide": False, "erreur": …}`, and repairs nothing. The types are `str`,
/// `int`, `float`, `bool` and `list`; any other is a `ValueError`.
#[pyfunction]
pub(crate) fn valider_sortie<'py>(
    texte_json: &Bound<'py, PyAny>,
    schema: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyDict>> {
    let py = schema.py();
    let fields = Fields(as_dict(schema)?.iter().map(field).collect::<PyResult<_>>()?);
    // What is not text is no JSON either.
    let text = text_of(texte_json).unwrap_or_default();
    let checked = if text.len() < LONG_TEXT_BYTES { fields.check(text) } else { py.detach(|| fields.check(text)) };
    let donnees = match checked.map(|document| from_json(py, document.root(), LongNumbers::Rounded)) {
        Ok(Err(error)) if error.is_instance_of::<PyValueError>(py) => Err(Fields::NOT_JSON.into()),
        Ok(built) => Ok(built?),
        Err(erreur) => Err(erreur),
    };
    let resultat = PyDict::new(py);
    resultat.set_item(intern!(py, "valide"), donnees.is_ok())?;
    match donnees {
        Ok(donnees) => resultat.set_item(intern!(py, "donnees"), donnees)?,
        Err(erreur) => resultat.set_item(intern!(py, "erreur"), erreur)?,
    }
    Ok(resultat)
}

fn as_dict<'a, 'py>(value: &'a Bound<'py, PyAny>) -> PyResult<&'a Bound<'py, PyDict>> {
    value.cast().map_err(|_| PyTypeError::new_err(Fields::EXAMPLE))
}

fn field((name, spec): (Bound<'_, PyAny>, Bound<'_, PyAny>)) -> PyResult<Field> {
    let (py, spec) = (name.py(), as_dict(&spec)?);
    let required = spec.get_item(intern!(py, "obligatoire"))?.map_or(Ok(false), |flag| flag.is_truthy())?;
    let type_name = spec.get_item(intern!(py, "type"))?;
    let type_name = type_name.as_ref().and_then(|name| name.cast::<PyString>().ok()?.to_str().ok());
    Field::new(name.extract()?, type_name, required).map_err(value_error)
}
