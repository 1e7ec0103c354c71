//! Each host's published rules for a strict schema, checked on the JSON alone. It shares no code with the rewriter.

use aloi_schema::Dialect::{self, *};
use serde_json::Value;

pub const DIALECTS: [Dialect; 8] = [OpenAi, Azure, Anthropic, Gemini, Mistral, Groq, Vllm, LlamaCpp];
const NINE: [&str; 9] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];

struct Node<'a> {
    schema: &'a Value,
    level: usize,
}

fn inside(schema: &Value) -> Vec<&Value> {
    let named = schema["properties"].as_object().into_iter().flat_map(|all| all.values());
    let listed = ["anyOf", "prefixItems"].into_iter().flat_map(|key| schema[key].as_array().into_iter().flatten());
    let single = [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|one| one.is_object());
    named.chain(listed).chain(single).collect()
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema["type"] == name || schema["type"].as_array().is_some_and(|names| names.contains(&name.into()))
}

fn nodes(root: &Value) -> Vec<Node<'_>> {
    let definitions = root["$defs"].as_object().into_iter().flat_map(|all| all.values());
    let mut pending: Vec<_> = definitions.chain([root]).map(|schema| (schema, 0)).collect();
    let mut found = Vec::new();
    while let Some((schema, above)) = pending.pop() {
        let level = above + usize::from(has_type(schema, "object") || has_type(schema, "array"));
        pending.extend(inside(schema).into_iter().map(|child| (child, level)));
        found.push(Node { schema, level });
    }
    found
}

fn allows(dialect: Dialect, keyword: &str, value: &Value) -> bool {
    let formats = |more: &[&str]| NINE.iter().chain(more).any(|name| value == name);
    match (keyword, dialect) {
        ("type" | "properties" | "required" | "additionalProperties" | "items" | "anyOf" | "$ref" | "$defs", _) => true,
        ("title" | "description", _) => true,
        ("enum", Gemini) => value.as_array().unwrap().iter().all(|member| member.is_string() || member.is_number()),
        ("enum", _) => value.as_array().unwrap().iter().all(|member| !member.is_array() && !member.is_object()),
        ("format", Anthropic) => formats(&["uri"]),
        ("format", OpenAi | Gemini | Vllm) => formats(&[]),
        ("format", LlamaCpp) => formats(&[]) && value != "email",
        ("minItems", Anthropic) => value == 0 || value == 1,
        ("pattern", OpenAi | Vllm) => !["(?=", "(?!", "(?<"].iter().any(|mark| value.as_str().unwrap().contains(mark)),
        ("prefixItems", Gemini | Vllm) => true,
        ("multipleOf", OpenAi) => true,
        ("exclusiveMinimum" | "exclusiveMaximum", OpenAi | Vllm | LlamaCpp) => value.is_number(),
        ("minLength" | "maxLength", OpenAi | Mistral | LlamaCpp) => true,
        ("minimum" | "maximum" | "minItems" | "maxItems", OpenAi | Gemini | Mistral | Vllm | LlamaCpp) => true,
        _ => false,
    }
}

/// Whether a reference can be reached again from itself, along the children that `follow` gives.
fn loops(root: &Value, follow: impl Fn(&Value) -> Vec<&Value>) -> bool {
    root["$defs"].as_object().into_iter().flatten().any(|(name, start)| {
        let (mut pending, mut seen) = (vec![start], Vec::new());
        while let Some(schema) = pending.pop() {
            pending.extend(follow(schema));
            if let Some(target) = schema["$ref"].as_str().filter(|target| !seen.contains(target)) {
                seen.push(target);
                pending.extend(root.pointer(&target[1..]));
            }
        }
        seen.contains(&format!("#/$defs/{name}").as_str())
    })
}

fn unavoidable(schema: &Value) -> Vec<&Value> {
    match schema["required"].as_array() {
        Some(required) => required.iter().map(|name| &schema["properties"][name.as_str().unwrap()]).collect(),
        None if has_type(schema, "array") && schema["minItems"].as_u64().unwrap_or(0) == 0 => Vec::new(),
        None => inside(schema),
    }
}

pub fn broken_rules(root: &Value, dialect: Dialect) -> Vec<String> {
    let (all, mut broken) = (nodes(root), Vec::new());
    let mut need = |holds: bool, rule: &str| broken.extend((!holds).then(|| rule.to_owned()));
    let like_openai = matches!(dialect, OpenAi | Azure | Groq);
    need(root["type"] == "object" && root.get("anyOf").is_none(), "the root is an object");
    let size = |schema: &Value, key: &str| {
        schema[key].as_object().map_or(schema[key].as_array().map_or(0, Vec::len), |all| all.len())
    };
    for Node { schema, .. } in &all {
        let keywords = schema.as_object().unwrap();
        keywords.iter().for_each(|(keyword, value)| need(allows(dialect, keyword, value), keyword));
        need(
            ["type", "anyOf", "$ref"].iter().any(|key| keywords.contains_key(*key)) || matches!(dialect, Gemini | Vllm),
            "untyped node",
        );
        need(
            !keywords.contains_key("anyOf") || !(keywords.contains_key("type") || keywords.contains_key("properties")),
            "a union stands alone",
        );
        if let Some(target) = schema["$ref"].as_str() {
            need(target.starts_with("#/$defs/") && root.pointer(&target[1..]).is_some(), "a reference to a definition");
            need(
                keywords.keys().all(|key| key == "$ref" || (dialect == Anthropic && key == "description")),
                "siblings of $ref",
            );
        }
        need(
            !has_type(schema, "array") || keywords.contains_key("items") || keywords.contains_key("prefixItems"),
            "items",
        );
        if has_type(schema, "object") {
            need(
                schema["additionalProperties"] == false || !(like_openai || dialect == Anthropic),
                "objects are closed",
            );
            need(size(schema, "required") == size(schema, "properties") || !like_openai, "all properties are required");
            let mut required = schema["required"].as_array().into_iter().flatten();
            need(
                required.all(|name| schema["properties"].get(name.as_str().unwrap()).is_some()),
                "required is declared",
            );
        }
        need(
            !like_openai
                || size(schema, "enum") <= 250
                || schema["enum"].to_string().len() <= 15_000 + 3 * size(schema, "enum"),
            "a long enum",
        );
    }
    let total = |key: &str| all.iter().map(|node| size(node.schema, key)).sum::<usize>();
    let (levels, unions) = (
        all.iter().map(|node| node.level).max().unwrap(),
        all.iter().filter(|node| node.schema["type"].is_array() || node.schema["anyOf"].is_array()).count(),
    );
    need(!like_openai || (total("properties") <= 5000 && levels <= 10 && total("enum") <= 1000), "OpenAI's sizes");
    need(dialect != Azure || (total("properties") <= 100 && levels <= 5), "Azure's sizes");
    need(dialect != Anthropic || (total("properties") - total("required") <= 24 && unions <= 16), "Anthropic's sizes");
    need(dialect != Anthropic || !loops(root, inside), "no recursion");
    need(dialect != Gemini || !loops(root, unavoidable), "a loop has a way out");
    broken
}
