//! A host's limits on size, counted on the schema as it would be sent.

use std::collections::HashMap;

use serde_json::Value;

use super::Beyond;
use super::facets::{list, members};
use super::table::Table;

pub(super) fn check(root: &Value, table: &Table) -> Result<(), Beyond> {
    let (mut pending, mut properties, mut unions) = (vec![root], 0, 0);
    pending.extend(members(root, "$defs").map(|(_, definition)| definition));
    while let Some(schema) = pending.pop() {
        properties += members(schema, "properties").count();
        unions += usize::from(schema.get("anyOf").is_some() || schema["type"].is_array());
        pending.extend(children(schema));
    }
    let levels = if table.levels_by_definition { 0 } else { levels(root, root, &mut HashMap::new(), table.levels) };
    let counts = [
        ("properties", properties, table.properties),
        ("unions", unions, table.unions),
        ("levels", levels, table.levels),
    ];
    match counts.into_iter().find(|(_, count, limit)| count > limit) {
        Some((what, _, limit)) => Err(format!("it would have more than {limit} {what}")),
        None => Ok(()),
    }
}

fn children(schema: &Value) -> impl Iterator<Item = &Value> {
    let single = ["items", "additionalProperties"].into_iter().filter_map(|keyword| schema.get(keyword));
    let listed = ["anyOf", "prefixItems"].into_iter().flat_map(|keyword| list(schema.get(keyword)));
    members(schema, "properties").map(|(_, property)| property).chain(single).chain(listed)
}

/// Counts through references, each loop once, and no further than one past `room`.
fn levels<'a>(root: &'a Value, schema: &'a Value, known: &mut HashMap<&'a str, usize>, room: usize) -> usize {
    if let Some(reference) = schema["$ref"].as_str() {
        if !known.contains_key(reference) {
            known.insert(reference, 0);
            let found = root.pointer(&reference[1..]).map_or(0, |definition| levels(root, definition, known, room));
            known.insert(reference, found);
        }
        return known[reference];
    }
    let own = usize::from(schema.get("properties").is_some() || schema.get("items").is_some());
    let Some(room) = room.checked_sub(own) else { return own };
    own + children(schema).map(|child| levels(root, child, known, room)).max().unwrap_or(0)
}
