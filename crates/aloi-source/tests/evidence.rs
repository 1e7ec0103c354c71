use aloi_source::{Evidence, EvidenceStatus, Passage, find, leaves};
use serde_json::{Value, json};

/// Also checks that each quote is the source from its start to its end.
fn search(source: &str, values: &Value) -> Vec<Evidence> {
    let entries =
        find(&leaves(values).iter().collect::<Vec<_>>(), &[Passage { part: 0, page: None, name: None, text: source }]);
    for entry in &entries {
        let quoted =
            entry.start.zip(entry.end).map(|(start, end)| source.chars().take(end).skip(start).collect::<String>());
        assert_eq!((&entry.quote, entry.quote.is_some()), (&quoted, entry.status == EvidenceStatus::Found));
    }
    entries
}

#[test]
fn a_value_is_found_however_it_is_spelt() {
    let cases = json!([
        [45000, ["45 000,00", "45\u{a0}000,00", "45\u{202f}000", "45,000.00", "45.000,00", "45'000", "45000.0"]],
        [-0.5, ["-0,50", "−.5", "-€0.5"]],
        [12345678901234567890123_u128, ["12,345,678,901,234,567,890,123"]],
        [
            "2026-03-03",
            ["3 mars 2026", "March 3rd, 2026", "03/03/2026", "3.3.26", "3rd of March 2026", "2026/3/3", "3-Mar-2026"]
        ],
        ["Hélène Dupré", ["HELENE  DUPRE", "Hélène\r\nDupré", "He\u{301}le\u{300}ne Dupre\u{301}", "Hélène Du-\npré"]],
    ]);
    for case in cases.as_array().unwrap() {
        for spelling in case[1].as_array().unwrap().iter().map(|spelling| spelling.as_str().unwrap()) {
            assert_eq!(search(&format!("Déjà 📦 : {spelling} €."), &case[0])[0].quote.as_deref(), Some(spelling));
        }
    }
    assert_eq!(search("我住在北京市", &json!("北京"))[0].start, Some(3));
}

#[test]
fn a_piece_of_something_else_is_not_found() {
    let cases = json!([
        [450, "45000"],
        [45, "45 000,00"],
        [45, "45,000"],
        [12, "A-3124"],
        [3124, "A3124"],
        [5, "3.5"],
        [5, "at -5"],
        [-5, "4-5"],
        ["Ann", "Annual"],
        ["F-2026", "F-2026-001"],
        ["12", "3124"],
        ["2026-03-03", "13 mars 2026"],
        ["2026-03-03", "3 mars 20261"]
    ]);
    for case in cases.as_array().unwrap() {
        assert_eq!(search(case[1].as_str().unwrap(), &case[0])[0].status, EvidenceStatus::Missing, "{case}");
    }
}

#[test]
fn any_text_gives_quotes_that_stand_in_it() {
    let pieces = [
        "1", "23", "000", "2026", " ", ",", ".", "-", "/", "é", "e\u{301}", "ß", "ﬁ", "mars", "er", "\u{202f}", "€",
        "(", "h", ":", "📦", "\n",
    ];
    let mut random = fastrand::Rng::with_seed(8);
    for _ in 0..3000 {
        let mut text = |length| (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let (source, word) = (text(30), text(2));
        search(&source, &json!([word, 1, 23, 1.23, -1, 1000, "s", "2026-03-01", "2026-01-23T01:23:00Z"]));
        let alone = search(&format!("{source} | {word} | "), &json!(word)).remove(0);
        assert!(alone.status == EvidenceStatus::Found || !word.contains(char::is_alphanumeric), "{word:?}");
    }
}

/// The documents and their labels were written by a language model.
#[test]
fn right_values_are_found_and_wrong_ones_are_missing() {
    let share = |label: &str, status| {
        let cases = include_str!("labelled.jsonl").lines().map(|line| line.parse::<Value>().unwrap());
        let entries: Vec<_> = cases.flat_map(|case| search(case["source"].as_str().unwrap(), &case[label])).collect();
        let agreeing = entries.iter().filter(|entry| entry.status == status).count();
        println!("{label}: {agreeing} of {} are {status:?}", entries.len());
        agreeing as f64 / entries.len() as f64
    };
    assert!(share("right", EvidenceStatus::Found) >= 0.95 && share("wrong", EvidenceStatus::Missing) >= 0.98);
}
