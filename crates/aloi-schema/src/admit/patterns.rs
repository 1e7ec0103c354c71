//! Weighs a schema's regular expressions before they are compiled: a short one can ask for a huge automaton.

use std::collections::HashSet;

use fancy_regex::Expr;
use serde_json::Value;

use super::{SchemaError, locate};

/// Roughly automaton states, over all patterns. This many compile in about a quarter of a second.
const MAX_WEIGHT: usize = 1_000_000;

/// Refuses patterns that are invalid or too heavy, and tells whether any needs the backtracking engine.
pub(super) fn weigh<'a>(root: &Value, subschemas: impl Iterator<Item = &'a Value>) -> Result<bool, SchemaError> {
    let (mut seen, mut total, mut backtracks) = (HashSet::new(), 0_usize, false);
    for schema in subschemas {
        let own = schema.get("pattern").and_then(|value| Some((value.as_str()?, value)));
        let keyed = schema.get("patternProperties").and_then(Value::as_object).into_iter().flatten();
        for (pattern, place) in keyed.map(|(key, value)| (key.as_str(), value)).chain(own) {
            if !seen.insert(pattern) {
                continue;
            }
            let refuse = |problem: &str| {
                SchemaError::new(locate(root, place), format!("{} {problem}", crate::read::preview(&pattern.into())))
            };
            let translated = jsonschema_regex::to_rust_regex(pattern).ok();
            let Some(tree) = translated.and_then(|translated| Expr::parse_tree(&translated).ok()) else {
                return Err(refuse(
                    r"is not a valid regular expression under JavaScript's `u` flag, where a lone - in a class is \-",
                ));
            };
            total = total.saturating_add(weight(&tree.expr, &mut backtracks));
            if total > MAX_WEIGHT {
                return Err(refuse("makes the schema's patterns too large to compile; use maxLength for long repeats"));
            }
        }
    }
    Ok(backtracks)
}

fn weight(expression: &Expr, backtracks: &mut bool) -> usize {
    let inner = expression.children_iter().fold(1_usize, |sum, child| sum.saturating_add(weight(child, backtracks)));
    match expression {
        Expr::Repeat { lo, hi, .. } => inner.saturating_mul(if *hi == usize::MAX { lo + 1 } else { *hi }),
        Expr::Literal { val, .. } => val.len(),
        Expr::Delegate { inner, .. } if inner.contains(r"\p") || inner.contains(r"\P") => 300,
        Expr::Delegate { .. } | Expr::Any { .. } => 8,
        Expr::Empty | Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) | Expr::Assertion(_) => inner,
        _ => {
            *backtracks = true;
            inner
        }
    }
}
