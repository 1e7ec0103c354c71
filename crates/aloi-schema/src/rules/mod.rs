//! `x-rules`: CEL expressions on a value, checked wherever it is validated.

mod functions;
mod rewrite;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, IdedExpr, RuntimeOptions};
use jsonschema::{Keyword, ValidationError};
use serde::Deserialize;
use serde_json::Value;

use crate::budget;
use crate::json::{Indexed, Kind, Node};

pub(crate) const KEYWORD: &str = "x-rules";
/// Stands between a violation's path and its message, in the one string that the validator carries.
pub(crate) const PATH_END: char = '\0';
const MAX_RULE_BYTES: usize = 2000;
const MAX_ITERATIONS: u64 = 100_000;
/// The parser and the evaluator recurse, with large frames.
const STACK_BYTES: usize = 8 << 20;

static LANGUAGE: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut language = Env::stdlib();
    language
        .set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS).with_interrupt_check_frequency(1));
    Arc::new(language)
});

thread_local! {
    /// What the rule being evaluated may still build.
    static ROOM: Cell<usize> = const { Cell::new(0) };
    static FUNCTIONS: Context<'static, 'static> = functions::context(Arc::clone(&LANGUAGE));
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a `rule`")]
struct Written {
    rule: String,
    message: Option<String>,
    #[serde(default)]
    path: String,
}

struct Rule {
    expression: IdedExpr,
    message: String,
    path: String,
}

#[derive(Clone)]
pub(crate) struct Rules(Arc<[Rule]>);

impl Rules {
    /// The error is a pointer below the keyword, and the problem there.
    pub fn compile(written: &Value) -> Result<Self, (String, String)> {
        let written = written
            .as_array()
            .ok_or((String::new(), r#"this must be a list of {"rule", "message", "path"}"#.into()))?;
        let compile = |(index, written): (usize, &Value)| {
            let Written { rule, message, path } =
                Written::deserialize(written).map_err(|error| (format!("/{index}"), error.to_string()))?;
            let expression = stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || parse(&rule));
            let expression = expression.map_err(|problem| (format!("/{index}/rule"), problem))?;
            Ok(Rule {
                expression,
                message: message.unwrap_or_else(|| format!("the rule {rule} does not hold")),
                path: pointer(&path),
            })
        };
        written.iter().enumerate().map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// For a model to read.
    pub fn in_words(written: &Value) -> impl Iterator<Item = String> {
        let rules = written.as_array().into_iter().flatten().filter_map(|written| Written::deserialize(written).ok());
        rules.map(|Written { rule, message, .. }| match message {
            Some(message) => format!("Rule: {rule} ({message})."),
            None => format!("Rule: {rule}."),
        })
    }

    fn broken(&self, node: Node<'_>) -> impl Iterator<Item = (&Rule, Option<String>)> {
        // As in Kubernetes, a null is an absent value.
        let value = (node.kind() != Kind::Null).then(|| to_cel(node));
        self.0.iter().filter_map(move |rule| {
            match stacker::maybe_grow(STACK_BYTES / 16, STACK_BYTES, || Some(rule.holds(value.as_ref()?)))? {
                Ok(true) => None,
                Ok(false) => Some((rule, None)),
                Err(cause) => Some((rule, Some(cause))),
            }
        })
    }
}

fn parse(rule: &str) -> Result<IdedExpr, String> {
    if rule.len() > MAX_RULE_BYTES {
        return Err(format!("a rule takes at most {MAX_RULE_BYTES} bytes"));
    }
    let mut expression =
        LANGUAGE.parser().max_recursion_depth(32).parse(rule).map_err(|errors| match errors.errors.first() {
            Some(error) => format!("not valid CEL at line {}, column {}: {:.200}", error.pos.0, error.pos.1, error.msg),
            None => "not valid CEL".into(),
        })?;
    rewrite::prepare(&mut expression, &LANGUAGE).map(|()| expression)
}

/// Takes a JSON Pointer, or a path with dots as Kubernetes writes it.
fn pointer(path: &str) -> String {
    let path = path.replace(PATH_END, "");
    if path.starts_with('/') {
        return path;
    }
    path.split(['.', '[', ']']).filter(|segment| !segment.is_empty()).map(|segment| format!("/{segment}")).collect()
}

impl Rule {
    fn holds(&self, value: &cel::Value) -> Result<bool, String> {
        budget::spend(budget::PERIOD);
        ROOM.set(functions::MAX_BUILT);
        // Iterations are counted by the language. Their time is counted here.
        let tick = || (budget::spend(budget::PERIOD / 4), false).1;
        FUNCTIONS.with(|functions| {
            let mut scope = functions.new_inner_scope();
            scope.add_variable_from_value("self", value.clone());
            scope.set_interrupt(&tick);
            match scope.resolve(&self.expression) {
                Ok(cel::Value::Bool(holds)) => Ok(holds),
                Ok(_) => Err("it gives neither true nor false".into()),
                Err(error) => Err(format!("{:.120}", error.to_string())),
            }
        })
    }
}

fn to_cel(node: Node<'_>) -> cel::Value {
    budget::spend(1);
    match node.kind() {
        Kind::Null => cel::Value::Null,
        Kind::True | Kind::False => (node.kind() == Kind::True).into(),
        Kind::Integer | Kind::Decimal | Kind::LongNumber => node
            .text()
            .parse()
            .map_or_else(|_| cel::Value::Float(node.text().parse().unwrap_or(f64::NAN)), cel::Value::Int),
        Kind::String | Kind::EscapedString => node.string().into(),
        Kind::Array => cel::Value::List(Arc::new(node.elements().map(to_cel).collect())),
        Kind::Object => node
            .members()
            .map(|(key, value)| (key.string().to_owned(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

impl<'i> Keyword<'i, Indexed> for Rules {
    fn is_valid(&self, node: Node<'i>) -> bool {
        self.broken(node).next().is_none()
    }

    fn validate(&self, node: Node<'i>) -> Result<(), ValidationError<'i>> {
        self.iter_errors(node).next().map_or(Ok(()), Err)
    }

    fn iter_errors(&self, node: Node<'i>) -> Box<dyn Iterator<Item = ValidationError<'i>> + 'i> {
        let errors = self.broken(node).map(|(Rule { path, message, .. }, cause)| {
            let cause = cause.map(|cause| format!(" (the rule cannot be evaluated: {cause})")).unwrap_or_default();
            ValidationError::custom(format!("{path}{PATH_END}{message}{cause}"))
        });
        Box::new(errors.collect::<Vec<_>>().into_iter())
    }
}
