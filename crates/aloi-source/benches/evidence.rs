//! Evidence for 500 values, none of which is found before the end of the source.

use aloi_source::{Passage, find, leaves};
use serde_json::{Value, json};

#[divan::bench(args = [1, 10], sample_count = 10)]
fn megabytes(bencher: divan::Bencher, megabytes: usize) {
    let line = |number: usize| {
        format!(
            "Le {} mars 2025, Hélène Dupré a réglé la facture F-{number} de {} {:03},50 €.\n",
            1 + number % 28,
            1 + number % 90,
            number % 1000
        )
    };
    let mut source = String::new();
    while source.len() < megabytes << 20 {
        source += &line(source.len());
    }
    let value = |index: usize| {
        [json!(format!("Client {index}")), json!(index as f64 + 0.25), json!(format!("{}-03-03", 2026 + index))]
            [index % 3]
            .clone()
    };
    let values: Value = (0..500).map(value).collect();
    bencher.bench(|| {
        find(&leaves(&values).iter().collect::<Vec<_>>(), &[Passage { part: 0, page: None, name: None, text: &source }])
    });
}

fn main() {
    divan::main();
}
