//! Arithmetic as people do it: integers and decimals mix, and `0.1 + 0.2 == 0.3`.

use std::sync::Arc;

use cel::common::ast::operators::{ADD, DIVIDE, MODULO, MULTIPLY, SUBSTRACT};
use cel::extractors::Arguments;
use cel::{Context, Env, ExecutionError, ResolveResult, Value};
use rust_decimal::Decimal;

use super::ROOM;
use crate::budget;

type Function = Box<dyn Fn(&[Value]) -> Option<ResolveResult> + Send + Sync>;

pub(super) const OPERATORS: [(&str, &str); 5] =
    [(ADD, "@add"), (SUBSTRACT, "@subtract"), (MULTIPLY, "@multiply"), (DIVIDE, "@divide"), (MODULO, "@remainder")];
pub(super) const OWN: [&str; 2] = ["sum", "near"];
pub(super) const BUILT: &str = "@built";
/// Values, or sixteens of bytes of text.
pub(super) const MAX_BUILT: usize = 500_000;

type Exact = fn(Decimal, Decimal) -> Option<Decimal>;
type Plain = fn(Value, Value) -> ResolveResult;

const SUM: (Exact, Plain) = (Decimal::checked_add, |a, b| (a + b).and_then(built));
const DIFFERENCE: (Exact, Plain) = (Decimal::checked_sub, |a, b| a - b);

pub(super) fn context(language: Arc<Env>) -> Context<'static, 'static> {
    let mut context = Context::with_env(language);
    let operations: [(Exact, Plain); 5] = [
        SUM,
        DIFFERENCE,
        (Decimal::checked_mul, |a, b| a * b),
        (Decimal::checked_div, |a, b| a / b),
        (Decimal::checked_rem, |a, b| a % b),
    ];
    let mut add = |name: &'static str, function: Function| {
        let call = move |Arguments(arguments)| {
            function(&arguments).unwrap_or_else(|| Err(ExecutionError::function_error(name, "wrong arguments")))
        };
        context.add_function(name, call).expect("a name that the language does not have");
    };
    for ((_, name), operation) in OPERATORS.into_iter().zip(operations) {
        add(name, Box::new(move |arguments| if let [a, b] = arguments { Some(apply(operation, a, b)) } else { None }));
    }
    add(BUILT, Box::new(|arguments| arguments.first().cloned().map(built)));
    add(
        "sum",
        Box::new(|arguments| {
            let [Value::List(items)] = arguments else { return None };
            Some(items.iter().try_fold(Value::Int(0), |total, item| apply(SUM, &total, item)))
        }),
    );
    add(
        "near",
        Box::new(|arguments| {
            let [a, b, tolerance] = arguments else { return None };
            let tolerance = float(tolerance)?;
            Some(apply(DIFFERENCE, a, b).map(|gap| float(&gap).is_some_and(|gap| gap.abs() <= tolerance).into()))
        }),
    );
    context
}

fn float(value: &Value) -> Option<f64> {
    match *value {
        Value::Int(number) => Some(number as f64),
        Value::UInt(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    }
}

/// A double prints as the shortest decimal that gives it, which is the one that was written.
fn decimal(value: &Value) -> Option<Decimal> {
    match *value {
        Value::Int(number) => Some(number.into()),
        Value::UInt(number) => Some(number.into()),
        Value::Float(number) => Decimal::from_str_exact(&number.to_string()).ok(),
        _ => None,
    }
}

fn apply((exact, plain): (Exact, Plain), a: &Value, b: &Value) -> ResolveResult {
    budget::spend(4);
    if let Some(result) = decimal(a).zip(decimal(b)).and_then(|(a, b)| exact(a, b)) {
        let text = result.normalize().to_string();
        return Ok(text.parse().map_or_else(|_| Value::Float(text.parse().unwrap_or(f64::NAN)), Value::Int));
    }
    match float(a).zip(float(b)).map(|(a, b)| plain(Value::Float(a), Value::Float(b))) {
        Some(Ok(Value::Float(result))) if !result.is_finite() => {
            Err(ExecutionError::function_error("arithmetic", "there is no finite result"))
        }
        Some(result) => result,
        None => plain(a.clone(), b.clone()),
    }
}

fn built(value: Value) -> ResolveResult {
    fn weight(value: &Value) -> usize {
        1 + match value {
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(map) => map.map.values().map(weight).sum::<usize>() + map.map.len(),
            Value::String(text) => text.len() / 16,
            Value::Bytes(bytes) => bytes.len() / 16,
            _ => 0,
        }
    }
    let left = ROOM.get().checked_sub(weight(&value));
    ROOM.set(left.unwrap_or(0));
    left.map(|_| value).ok_or_else(|| ExecutionError::function_error("rule", "it builds too much"))
}
