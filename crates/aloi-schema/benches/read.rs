//! Text to validated value: an order, and invoices of 28 and 540 lines.

use aloi_schema::{Dialect, Schema};
use divan::Bencher;
use divan::counter::BytesCount;
use serde_json::{Value, json};

const SIZES: [&str; 3] = ["56 B", "5 KB", "89 KB"];

fn closed(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn sample(size: &str) -> (Schema, String) {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let status = json!({"type": "string", "enum": ["pending", "shipped", "delivered", "cancelled"]});
    let (schema, value) = if size == SIZES[0] {
        let order = json!({"order_id": "CMD-9912", "status": "shipped", "total": 45000});
        (closed(json!({"order_id": text, "status": status, "total": number})), order)
    } else {
        let line = closed(json!({
            "sku": text, "description": text, "quantity": {"type": "integer", "minimum": 1}, "unit_price": number,
            "tax": closed(json!({"code": text, "rate": number})), "tags": {"type": "array", "items": text},
        }));
        let lines = (0..if size == SIZES[1] { 28 } else { 540 }).map(|n| {
            json!({
                "sku": format!("SKU-{n:05}"), "description": format!("Vis à tête fraisée, lot numéro {n}"),
                "quantity": n % 9 + 1, "unit_price": f64::from(n * 37 % 9000) / 100.0,
                "tax": {"code": "TVA", "rate": 0.2}, "tags": ["stock", "atelier"],
            })
        });
        let invoice =
            json!({"number": "F-2041", "status": "pending", "lines": lines.collect::<Value>(), "total": 45000.5});
        (
            closed(
                json!({"number": text, "status": status, "lines": {"type": "array", "items": line}, "total": number}),
            ),
            invoice,
        )
    };
    (Schema::from_value(&schema).expect("a valid schema"), value.to_string())
}

fn time(bencher: Bencher, size: &str, spoil: fn(&str) -> String) {
    let (schema, clean) = sample(size);
    let reply = spoil(&clean);
    assert_eq!(schema.read(&reply).expect("a reply that can be read").json(), clean);
    bencher.counter(BytesCount::of_str(&reply)).bench(|| schema.read(divan::black_box(&reply)));
}

#[divan::bench(args = SIZES)]
fn clean(bencher: Bencher, size: &str) {
    time(bencher, size, str::to_owned);
}

#[divan::bench(args = SIZES)]
fn fenced_with_a_trailing_comma(bencher: Bencher, size: &str) {
    time(bencher, size, |clean| format!("```json\n{},}}\n```", &clean[..clean.len() - 1]));
}

#[divan::bench(args = SIZES)]
fn a_number_sent_as_a_string(bencher: Bencher, size: &str) {
    time(bencher, size, |clean| clean[..clean.len() - 1].replace("\"total\":", "\"total\":\"") + "\"}");
}

/// A schema at the size limit, with as many optional properties, references and maps as fit.
#[divan::bench(args = [Dialect::OpenAi, Dialect::Azure, Dialect::Anthropic, Dialect::Gemini], sample_count = 30)]
fn rewriting_the_largest_schema(bencher: Bencher, dialect: Dialect) {
    let kinds = [json!({"type": "string"}), json!({"$ref": "#/$defs/map"}), json!({"type": ["integer", "null"]})];
    let properties: Value = (0..1060).map(|index| (format!("p{index}"), kinds[index % 3].clone())).collect();
    let map = json!({"type": "object", "additionalProperties": {"type": "number"}});
    let schema = json!({"type": "object", "properties": properties, "$defs": {"map": map}});
    bencher
        .with_inputs(|| Schema::from_value(&schema).expect("an admitted schema"))
        .bench_refs(|schema| schema.rewritten(dialect).mode);
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    divan::main();
}
