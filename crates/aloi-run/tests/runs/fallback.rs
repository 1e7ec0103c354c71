use aloi_model::{FailureKind, Stop};
use aloi_run::*;

use crate::support::*;

fn with_fallbacks(mut trial: Trial) -> Trial {
    let prices = Prices { input_price: 2_000_000, output_price: 2_000_000, cached_input_price: None };
    trial.spec.fallbacks =
        ["acme/m2", "acme/m3"].map(|id| ModelChoice { id: id.into(), prices, ..ModelChoice::default() }).into();
    trial
}

#[tokio::test]
async fn the_next_model_goes_on_from_the_failed_stage_with_its_own_correction_and_price() {
    let mut trial = with_fallbacks(Trial::new([says("the answer"), says(BAD), says(BAD), says(BAD), says(GOOD)]));
    let outcome = trial.run().await;
    assert_eq!((outcome.model.as_str(), outcome.text.as_str(), outcome.usage.credits), ("acme/m2", "the answer", 840));
    assert_eq!((outcome.json().unwrap().json(), trial.conversation(3)), (GOOD, trial.conversation(1)));
}

#[tokio::test]
async fn a_failed_turn_is_taken_again_and_its_text_dropped() {
    let lines = [stops(Stop::Length, "cut"), fails(FailureKind::Quota), says("whole"), says(GOOD)];
    let mut trial = with_fallbacks(Trial::new(lines));
    let outcome = trial.run().await;
    assert_eq!(
        (outcome.model.as_str(), outcome.text.as_str(), trial.notes.text.as_str()),
        ("acme/m3", "whole", "whole")
    );
}

#[tokio::test]
async fn the_last_models_error_ends_the_run_and_other_errors_do_at_once() {
    let lines = [FailureKind::Key, FailureKind::SchemaUnsupported, FailureKind::SchemaRejected].map(fails);
    assert_eq!(with_fallbacks(Trial::direct(lines)).error().await, (ErrorCode::OutputSchemaRejected, 0));
    let outcome = with_fallbacks(Trial::direct([fails(FailureKind::InputTooLong)])).run().await;
    assert_eq!((outcome.error().unwrap().code, outcome.model.as_str()), (ErrorCode::InputTooLong, "acme/m1"));
}

#[tokio::test]
async fn a_garbled_reply_is_asked_for_once_more_and_never_used() {
    assert_eq!(Trial::new(vec![stops(Stop::Garbled, "?"); 2]).error().await, (ErrorCode::ProviderError, 2));
    assert_eq!(Trial::direct(vec![stops(Stop::Garbled, GOOD); 2]).error().await, (ErrorCode::OutputInvalid, 2));
}
