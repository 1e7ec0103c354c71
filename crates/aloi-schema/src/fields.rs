//! `valider_sortie`: checks JSON against a flat list of fields, and answers in French. It repairs nothing.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value, json};

use crate::json::{Document, Kind, Node, RawJson, parse_strict};
use crate::{Schema, SchemaError};

/// The names of the types, with their JSON Schema equivalents.
const TYPES: [(&str, &str); 5] =
    [("str", "string"), ("int", "integer"), ("float", "number"), ("bool", "boolean"), ("list", "array")];

/// A mistake in a field list: the caller's error, not the model's.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FieldsError(String);

/// A list such as `{"nom": {"type": "str", "obligatoire": true}}`.
#[derive(Debug, Clone)]
pub struct Fields(pub Vec<Field>);

#[derive(Debug, Clone)]
pub struct Field {
    name: String,
    python_type: &'static str,
    json_type: &'static str,
    required: bool,
}

impl Field {
    pub fn new(name: String, type_name: Option<&str>, required: bool) -> Result<Self, FieldsError> {
        match (TYPES.iter().find(|(known, _)| Some(*known) == type_name), type_name) {
            (Some(&(python_type, json_type)), _) => Ok(Self { name, python_type, json_type, required }),
            (None, Some(named)) => Err(FieldsError(format!(
                "the field {name:?} has the unknown type {named:?}; use str, int, float, bool or list"
            ))),
            (None, None) => {
                Err(FieldsError(format!("the field {name:?} has no \"type\" given by name; {}", Fields::EXAMPLE)))
            }
        }
    }
}

/// Serialises as `{"valide": true, "donnees": …}` or `{"valide": false, "erreur": …}`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resultat {
    /// The data, as compact JSON.
    Valide(String),
    /// The error message.
    Invalide(String),
}

/// Checks a JSON text against a field list.
///
/// ```
/// use aloi_schema::{Resultat, valider_sortie};
///
/// let schema = serde_json::json!({"prix": {"type": "float", "obligatoire": true}});
/// let erreur = "Type incorrect pour prix: attendu float, recu str";
/// assert_eq!(valider_sortie(r#"{"prix": "cher"}"#, &schema), Ok(Resultat::Invalide(erreur.into())));
/// ```
pub fn valider_sortie(texte_json: &str, schema: &Value) -> Result<Resultat, FieldsError> {
    Ok(Fields::from_value(schema)?.valider(texte_json))
}

impl Fields {
    pub const NOT_JSON: &str = "JSON invalide";
    pub const EXAMPLE: &str = r#"a field list is an object such as {"nom": {"type": "str", "obligatoire": true}}"#;

    pub fn from_value(schema: &Value) -> Result<Self, FieldsError> {
        let field = |(name, spec): (&String, &Value)| {
            let required = match spec.get("obligatoire") {
                None | Some(Value::Null) => false,
                Some(Value::Bool(required)) => *required,
                Some(_) => {
                    return Err(FieldsError(format!("\"obligatoire\" of the field {name:?} must be true or false")));
                }
            };
            Field::new(name.clone(), spec["type"].as_str(), required)
        };
        let fields = schema.as_object().ok_or_else(|| FieldsError(Self::EXAMPLE.into()))?;
        fields.iter().map(field).collect::<Result<_, _>>().map(Self)
    }

    pub fn valider(&self, texte_json: &str) -> Resultat {
        self.check(texte_json).map_or_else(Resultat::Invalide, |document| Resultat::Valide(document.into_text()))
    }

    /// Checks the syntax, then the required fields, then the types in the list's order.
    pub fn check(&self, texte_json: &str) -> Result<Document, String> {
        let parsed = parse_strict(texte_json).and_then(|document| match document.repeats_keys() {
            // The last value of a repeated key counts, as in Python's `json`.
            true => parse_strict(&document.root().to_value().to_string()),
            false => Ok(document),
        });
        let document = parsed.map_err(|_| Self::NOT_JSON)?;
        self.first_error(document.root()).map_or(Ok(document), Err)
    }

    fn first_error(&self, root: Node<'_>) -> Option<String> {
        let wrong_type = |name: &str, expected: &str, found: &str| {
            Some(format!("Type incorrect pour {name}: attendu {expected}, recu {found}"))
        };
        if root.kind() != Kind::Object {
            return wrong_type("$", "dict", python_type(root));
        }
        let missing = self.0.iter().filter(|field| field.required && root.member(&field.name).is_none());
        let missing: Vec<String> = missing.map(|field| python_repr(&field.name)).collect();
        if !missing.is_empty() {
            return Some(format!("Champs manquants: [{}]", missing.join(", ")));
        }
        self.0.iter().find_map(|field| match (field.python_type, python_type(root.member(&field.name)?)) {
            ("float", "int") => None,
            (expected, found) if expected == found => None,
            (expected, found) => wrong_type(&field.name, expected, found),
        })
    }

    /// A JSON Schema for the same values. It is in draft 4, the one where `30.0` is no integer.
    pub fn to_schema(&self) -> Result<Schema, SchemaError> {
        let properties: Map<_, _> = self.0.iter().map(|f| (f.name.clone(), json!({"type": f.json_type}))).collect();
        let required: Vec<&str> = self.0.iter().filter(|f| f.required).map(|f| f.name.as_str()).collect();
        let mut schema =
            json!({"$schema": "http://json-schema.org/draft-04/schema#", "type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        Schema::from_value(&schema)
    }
}

fn python_type(value: Node<'_>) -> &'static str {
    match value.kind() {
        Kind::Null => "NoneType",
        Kind::True | Kind::False => "bool",
        Kind::Integer | Kind::Decimal | Kind::LongNumber if value.text().contains(['.', 'e', 'E']) => "float",
        Kind::Integer | Kind::Decimal | Kind::LongNumber => "int",
        Kind::String | Kind::EscapedString => "str",
        Kind::Array => "list",
        Kind::Object => "dict",
    }
}

/// A name as Python prints it in a list.
fn python_repr(name: &str) -> String {
    let quote = if name.contains('\'') && !name.contains('"') { '"' } else { '\'' };
    let escape = |character: char| match character {
        '\n' | '\r' | '\t' | '\\' => character.escape_default().to_string(),
        _ if character == quote => format!("\\{quote}"),
        '\'' | '"' => character.to_string(),
        // After another character, `escape_debug` leaves all that is printable alone, combining marks too.
        _ if format!(" {character}").escape_debug().count() == 2 => character.to_string(),
        ..='\u{ff}' => format!("\\x{:02x}", u32::from(character)),
        ..='\u{ffff}' => format!("\\u{:04x}", u32::from(character)),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("{quote}{}{quote}", name.chars().map(escape).collect::<String>())
}

impl Serialize for Resultat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("valide", &matches!(self, Self::Valide(_)))?;
        match self {
            Self::Valide(donnees) => map.serialize_entry("donnees", &RawJson(donnees))?,
            Self::Invalide(erreur) => map.serialize_entry("erreur", erreur)?,
        }
        map.end()
    }
}
