use std::sync::atomic::Ordering;
use std::time::Duration;

use aloi_model::FailureKind::*;
use aloi_run::*;
use tokio::time::Instant;

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

#[tokio::test(start_paused = true)]
async fn transient_failures_get_four_attempts_and_cost_nothing() {
    let three = || vec![fails(Transient); 3];
    let outcome = Trial::direct([three(), vec![says(BAD)], three(), vec![says(GOOD)]].concat()).run().await;
    assert_eq!((outcome.json().is_some(), outcome.usage.credits), (true, 240));
    assert_eq!(Trial::direct(vec![fails(Transient); 4]).error().await, (ErrorCode::ProviderError, 0));
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_honoured_unless_it_passes_the_timeout() {
    let mut busy = fails(Transient);
    busy.result.as_mut().unwrap_err().retry_after = Some(MINUTE);
    let started = Instant::now();
    assert!(Trial::direct([busy.clone(), says(GOOD)]).run().await.json().is_some());
    assert!(started.elapsed() >= MINUTE);
    let mut hurried = Trial::direct([busy]);
    hurried.spec.settings.timeout = 30.0;
    assert_eq!(hurried.error().await, (ErrorCode::ProviderError, 0));
}

#[tokio::test]
async fn other_failures_end_the_run_and_keep_its_answer() {
    let cases = [
        (SchemaRejected, ErrorCode::OutputSchemaRejected),
        (SchemaUnsupported, ErrorCode::OutputSchemaUnsupported),
        (InputTooLong, ErrorCode::InputTooLong),
        (Key, ErrorCode::ProviderError),
        (Quota, ErrorCode::ProviderError),
        (Other, ErrorCode::ProviderError),
    ];
    for (kind, code) in cases {
        let mut trial = Trial::new([says("answer"), fails(kind)]);
        let outcome = trial.run().await;
        assert_eq!(
            (outcome.error().unwrap().code, outcome.text.as_str(), outcome.usage.credits),
            (code, "answer", 120)
        );
        assert_eq!(trial.script.marked.load(Ordering::Relaxed), kind == SchemaUnsupported);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_drops_the_text_so_far() {
    let mut trial = Trial::new([Line { streamed: "half".into(), ..fails(Transient) }, says("whole"), says(GOOD)]);
    trial.run().await;
    assert_eq!(trial.notes.text, "whole");
}

#[tokio::test(start_paused = true)]
async fn the_timeout_adds_up_calls_and_leaves_out_waiting() {
    let slow = |text| Line { takes: MINUTE, ..says(text) };
    let mut trial = Trial::new([slow("answer"), slow(GOOD)]);
    trial.spec.settings.timeout = 90.0;
    assert_eq!(trial.error().await, (ErrorCode::RunTimeout, 1));

    let mut queued = Trial::direct([slow(GOOD)]);
    queued.spec.settings.timeout = 90.0;
    *queued.script.slot_wait.lock().unwrap() = 10 * MINUTE;
    assert!(queued.run().await.json().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_call_is_billed_only_if_it_sent_text() {
    for (streamed, calls) in [("", 0), ("so far", 1)] {
        let mut trial = Trial::new([Line { streamed: streamed.into(), takes: MINUTE, ..says("never") }]);
        trial.cancel_after = MINUTE / 2;
        let outcome = trial.run().await;
        assert_eq!((outcome.ending, outcome.text.as_str(), outcome.usage.calls), (Ending::Cancelled, streamed, calls));
    }
}

#[tokio::test]
async fn no_call_starts_without_credits() {
    let cases = [
        (Halt::InsufficientCredits, ErrorCode::InsufficientCredits),
        (Halt::BudgetExceeded, ErrorCode::BudgetExceeded),
    ];
    for (halt, code) in cases {
        let mut trial = Trial::new([says("answer")]);
        trial.notes.allowance = Some((1, halt));
        assert_eq!(trial.error().await, (code, 1));
    }
}

#[tokio::test]
async fn input_past_the_context_is_never_sent() {
    let mut trial = Trial::direct([]);
    (trial.spec.input, trial.spec.model.context_tokens) = ("word ".repeat(1000).into(), Some(500));
    assert_eq!(trial.error().await, (ErrorCode::InputTooLong, 0));
}
