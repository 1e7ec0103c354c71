use aloi_model::{Stop, Usage};
use aloi_run::*;
use aloi_schema::Reason;

use crate::support::*;

#[tokio::test]
async fn an_answer_is_formatted_in_a_fresh_conversation() {
    let mut trial = Trial::new([says("the answer"), says(GOOD)]);
    let outcome = trial.run().await;
    assert_eq!((outcome.json().unwrap().json(), outcome.text.as_str()), (GOOD, "the answer"));
    assert_eq!(outcome.usage, Totals { calls: 2, input_tokens: 200, output_tokens: 40, credits: 240 });
    assert_eq!(trial.notes.text, "the answer");
    assert!(["the instructions", "the input", "the answer"].iter().all(|part| trial.conversation(1).contains(part)));
    let with_schema: Vec<bool> = trial.script.asked.lock().unwrap().iter().map(|asked| asked.has_schema).collect();
    assert_eq!(with_schema, [false, true]);
}

#[tokio::test]
async fn the_turn_is_the_same_without_a_schema() {
    let (mut with, mut without) = (Trial::new([says("hello"), says(GOOD)]), Trial::new([says("hello")]));
    without.spec.schema = None;
    with.run().await;
    assert_eq!(without.run().await.ending, Ending::Answered);
    assert_eq!(with.conversation(0), without.conversation(0));
}

#[tokio::test]
async fn direct_mode_takes_one_call_and_streams_nothing() {
    let fenced = format!("```json\n{GOOD}\n```");
    let mut trial = Trial::direct([says(&fenced)]);
    let outcome = trial.run().await;
    assert_eq!((outcome.json().unwrap().json(), &outcome.text, trial.notes.text.as_str()), (GOOD, &fenced, ""));
    assert_eq!(outcome.json().unwrap().repairs().len(), 1);
}

#[tokio::test]
async fn a_correction_sees_its_reply_and_five_violations() {
    let wrong = r#"{"total":1,"a":1,"b":1,"c":1,"d":1,"e":1,"f":1}"#;
    let mut trial = Trial::new([says("answer"), says(wrong), says(wrong)]);
    let outcome = trial.run().await;
    let error = outcome.error().unwrap();
    assert_eq!((error.code, error.reason), (ErrorCode::OutputInvalid, Some(Reason::Violations)));
    assert_eq!(
        (error.violations.as_ref().unwrap().len(), outcome.text.as_str(), outcome.usage.calls),
        (5, "answer", 3)
    );
    for listing in [trial.conversation(2), error.message.clone()] {
        assert!(listing.contains("at /e,") && !listing.contains("at /f,"), "{listing}");
    }
    assert!(trial.conversation(2).contains(wrong));
}

#[tokio::test]
async fn max_corrections_sets_the_count() {
    for allowed in 0..=3 {
        for (last, succeeds) in [(GOOD, true), (BAD, false)] {
            let mut trial = Trial::direct(vec![says(BAD); allowed].into_iter().chain([says(last)]));
            trial.spec.settings.max_corrections = allowed as u32;
            assert_eq!(trial.run().await.json().is_some(), succeeds);
        }
    }
}

#[tokio::test]
async fn each_bad_reply_has_its_reason() {
    let large = format!(r#"{{"total":1,"{}":null}}"#, "x".repeat(100_000));
    let cases = [
        (says("no idea"), Reason::NoJson),
        (says(r#"{"total":1} {"total":2}"#), Reason::Ambiguous),
        (says(r#"{"total":1"#), Reason::Truncated),
        (stops(Stop::Length, GOOD), Reason::Truncated),
        (says(&large), Reason::TooLarge),
    ];
    for (line, reason) in cases {
        assert_eq!(Trial::direct([line.clone(), line]).run().await.error().unwrap().reason, Some(reason));
    }
}

#[tokio::test]
async fn a_refusal_is_neither_corrected_nor_formatted() {
    let refusal = || [stops(Stop::Refusal, GOOD)];
    for mut trial in [Trial::direct(refusal()), Trial::new(refusal())] {
        assert_eq!(trial.run().await.error().unwrap().reason, Some(Reason::Refusal));
    }
    let mut plain = Trial::new(refusal());
    plain.spec.schema = None;
    assert_eq!(plain.error().await, (ErrorCode::ProviderError, 1));
}

#[tokio::test]
async fn an_answer_that_is_cut_or_too_long_is_not_formatted() {
    for line in [stops(Stop::Length, "so far"), says(&"é".repeat(100_001))] {
        assert_eq!(Trial::new([line]).error().await, (ErrorCode::OutputTruncated, 1));
    }
    assert!(Trial::new([says(&"é".repeat(100_000)), says(GOOD)]).run().await.json().is_some());
}

#[tokio::test]
async fn a_run_goes_on_from_stored_steps() {
    let mut whole = Trial::new([says("answer"), says(BAD), says(GOOD)]);
    let outcome = whole.run().await;
    let mut resumed = Trial::new([says(GOOD)]);
    resumed.steps = serde_json::from_str(&serde_json::to_string(&whole.steps[..2]).unwrap()).unwrap();
    assert_eq!(resumed.run().await, outcome);
    assert_eq!(resumed.conversation(0), whole.conversation(2));
}

#[test]
fn a_call_is_rounded_up_once() {
    let prices = Prices { input_price: 150_000, output_price: 600_000, cached_input_price: Some(75_000) };
    let cost = |input_tokens, cached_input_tokens, output_tokens| {
        prices.credits(&Usage { input_tokens, cached_input_tokens, output_tokens })
    };
    assert_eq!(
        [cost(0, 0, 0), cost(1, 0, 1), cost(1000, 0, 100), cost(1001, 0, 100), cost(1000, 400, 100)],
        [0, 1, 210, 211, 180]
    );
}

#[tokio::test]
async fn missing_usage_is_estimated_and_marked() {
    let mut line = says(GOOD);
    line.result.as_mut().unwrap().usage = None;
    let mut trial = Trial::direct([line]);
    assert_eq!(trial.run().await.usage.output_tokens, 3);
    assert!(trial.steps[0].call().unwrap().estimated);
}
