//! The conversation that a small model is shown. It follows a list of fields and one worked example better than a
//! JSON Schema, in fewer tokens. What is the same for every text comes first, so its keys and values are kept.

use std::fmt::Write;
use std::sync::Arc;

use aloi_model::{Request, Role};
use aloi_schema::Schema;
use serde_json::Value;

const SYSTEM: &str = "You extract information from a text into JSON. Copy values from the text. Leave out an optional \
                      field if the text does not give it.";
const FOLLOWING: &str = "You apply instructions to a message. Be brief, and keep to what the message says.";
const EXAMPLE_TASK: &str = "Fields:
- city (string): The city to stay in.
- nights (integer): How many nights to stay.
- room (one of \"single\", \"double\", \"suite\"; optional): The kind of room.
- budget (number; optional): The highest price.
- view (string; optional): The view from the room.

Text: Book me a double room in Lisbon for 3 nights.";
const EXAMPLE_REPLY: &str = r#"{"city": "Lisbon", "nights": 3, "room": "double"}"#;

/// Keywords that say something about a value that its type does not.
const CONSTRAINTS: &str = "format pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength \
                           maxLength minItems maxItems uniqueItems";

/// A request that owns its parts, to cross to another thread.
pub(crate) struct Task {
    pub messages: Vec<(&'static str, String)>,
    /// The text that the reply is likely to copy from.
    pub source: String,
    pub schema: Option<Arc<Schema>>,
    pub temperature: f32,
    pub max_output_tokens: Option<u32>,
    /// The reply before this one never ended, though the caller set no limit.
    pub follows_loop: bool,
}

impl Task {
    pub fn new(request: &Request<'_>) -> Self {
        let role = |role| if role == Role::User { "user" } else { "assistant" };
        let mut turns: Vec<_> =
            request.messages.iter().map(|message| (role(message.role), message.text.to_string())).collect();
        let instructions = request.instructions.trim();
        let source = format!("{}\n{instructions}", turns.first().map_or("", |(_, text)| text));
        let mut messages = Vec::new();
        if let Some((schema, (_, text))) = request.schema.zip(turns.first_mut()) {
            let opening = [("system", SYSTEM), ("user", EXAMPLE_TASK), ("assistant", EXAMPLE_REPLY)];
            messages.extend(opening.map(|(role, text)| (role, text.to_owned())));
            *text = format!("{instructions}\n\n{}\nText: {text}", outline(schema)).trim_start().to_owned();
        } else if let Some((_, text)) = turns.last_mut().filter(|_| !instructions.is_empty()) {
            // Left to itself, a small model takes a text for something said to it, and argues with it.
            messages.push(("system", FOLLOWING.to_owned()));
            *text = format!("Message: {text}\n\nInstructions: {instructions}");
        }
        let is_unfinished =
            |(role, text): &(&str, String)| *role == "assistant" && aloi_schema::parse_value(text).is_err();
        let follows_loop = request.max_output_tokens.is_none() && turns.iter().any(is_unfinished);
        messages.append(&mut turns);
        let (temperature, max_output_tokens) = (request.temperature.unwrap_or(0.0) as f32, request.max_output_tokens);
        Self { messages, source, schema: request.schema.cloned(), temperature, max_output_tokens, follows_loop }
    }
}

/// The schema as a list of fields, or as it is where a list would hide something. A list leaves out the root's
/// description, which small models copy into their values.
fn outline(schema: &Schema) -> String {
    let (root, text) = schema.shown();
    let mut list = Outline { root, text: "Fields:\n".into(), limit: 4 * text.len() };
    match list.fields(root, 0) {
        Some(()) if list.text.contains("\n- ") => schema.root_rules().fold(list.text, |list, rule| list + &rule + "\n"),
        _ => format!("JSON Schema: {text}\n"),
    }
}

struct Outline<'a> {
    root: &'a Value,
    text: String,
    limit: usize,
}

impl<'a> Outline<'a> {
    const MAX_DEPTH: usize = 6;

    fn fields(&mut self, schema: &'a Value, depth: usize) -> Option<()> {
        let schema = self.plain(schema)?.0;
        if depth > Self::MAX_DEPTH || self.text.len() > self.limit {
            return None;
        }
        if schema["items"].is_object() {
            return self.fields(&schema["items"], depth + usize::from(schema["items"]["properties"].is_null()));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let (inner, nullable) = self.plain(property)?;
            let mut notes = vec![self.kind(inner, 0)? + if nullable { " or null" } else { "" }];
            let stated =
                CONSTRAINTS.split(' ').filter_map(|keyword| Some(format!("{keyword} {}", inner.get(keyword)?)));
            notes.extend(stated);
            if !schema["required"].as_array().is_some_and(|required| required.iter().any(|other| other == name)) {
                notes.push("optional".into());
            }
            let description = property["description"].as_str().or(inner["description"].as_str());
            let description = description.map(|text| format!(": {text}")).unwrap_or_default();
            let _ = writeln!(self.text, "{}- {name} ({}){description}", "  ".repeat(depth), notes.join("; "));
            self.fields(inner, depth + 1)?;
        }
        Some(())
    }

    fn kind(&self, schema: &'a Value, depth: usize) -> Option<String> {
        let listed = |values: &[Value]| values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        Some(match (&schema["type"], &schema["enum"], schema.get("const")) {
            _ if depth > Self::MAX_DEPTH => return None,
            (_, _, Some(value)) => format!("always {value}"),
            (_, Value::Array(members), _) => format!("one of {}", listed(members)),
            (kind, ..) if kind == "array" && schema["items"].is_object() => {
                format!("list of {}", self.kind(self.plain(&schema["items"])?.0, depth + 1)?)
            }
            (Value::String(kind), ..) => kind.clone(),
            (Value::Array(kinds), ..) => kinds.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" or "),
            _ => "any value".into(),
        })
    }

    /// Looks through references and "or null". `None` for any other way of combining schemas.
    fn plain(&self, mut schema: &'a Value) -> Option<(&'a Value, bool)> {
        let mut nullable = false;
        for _ in 0..Self::MAX_DEPTH {
            let union = ["anyOf", "oneOf", "allOf"].iter().find_map(|keyword| schema[keyword].as_array());
            let others = ["if", "not", "prefixItems", "patternProperties", "dependentRequired", "dependentSchemas"];
            if others.iter().any(|keyword| schema.get(keyword).is_some()) || schema["additionalProperties"].is_object()
            {
                return None;
            }
            schema = match (schema["$ref"].as_str(), union.map(Vec::as_slice)) {
                (None, None) => return Some((schema, nullable)),
                _ if schema.get("properties").is_some() => return None,
                (Some(reference), None) => self.root.pointer(reference.strip_prefix('#')?)?,
                (None, Some([only])) => only,
                (None, Some([value, null] | [null, value])) if null["type"] == "null" => {
                    nullable = true;
                    value
                }
                _ => return None,
            };
        }
        None
    }
}
