use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost};
use serde_json::json;

use crate::server::*;
use crate::support::ORDER;

const PACE: Duration = Duration::from_millis(40);

fn names(events: &[Event]) -> Vec<&str> {
    let mut names: Vec<&str> = events.iter().map(|event| event.name.as_str()).collect();
    names.dedup();
    names
}

#[tokio::test]
async fn early_late_and_returning_listeners_get_the_same_text() {
    let host = FakeHost::scripted([Answer::text(ANSWER).paced(PACE), Answer::text(ORDER)]);
    let server = Server::on(&host).await;
    let run = server.start(order(json!({}))).await;
    let mut early = server.listen(&run, None).await;
    let head = vec![early.next().await.unwrap(), early.next().await.unwrap()];
    let returning = server.listen(&run, Some(&head[1].id)).await.rest().await;
    let after_the_end = server.listen(&run, Some(&head[1].id)).await.rest().await;
    let late = server.listen(&run, None).await.rest().await;
    for events in [early.rest().await, returning, after_the_end]
        .map(|rest| [head.clone(), rest].concat())
        .into_iter()
        .chain([late])
    {
        assert_eq!(
            (names(&events), text_of(&events)),
            (vec!["run.started", "text.delta", "run.succeeded"], ANSWER.into())
        );
    }
    for unknown in ["3-abc", "nonsense"] {
        let events = server.listen(&run, Some(unknown)).await.rest().await;
        assert_eq!(
            (names(&events), text_of(&events)),
            (vec!["text.reset", "text.delta", "run.succeeded"], ANSWER.into())
        );
    }
}

#[tokio::test]
async fn a_retry_resets_the_text() {
    let host = FakeHost::scripted([
        Answer::text("Something else altogether").paced(PACE).cut_after(300),
        Answer::text(ANSWER),
    ]);
    let server = Server::on(&host).await;
    let events = server.listen(&server.start(json!({"input": "x"})).await, None).await.rest().await;
    assert_eq!(text_of(&events), ANSWER);
}

#[tokio::test]
async fn a_listener_goes_on_after_a_crash() {
    let host = FakeHost::scripted([Answer::text("Lost ".repeat(9999)).paced(PACE), Answer::text(ANSWER)]);
    let mut server = Server::on(&host).await;
    let run = server.start(json!({"input": "x"})).await;
    let mut listener = server.listen(&run, None).await;
    let mut events = vec![listener.next().await.unwrap(), listener.next().await.unwrap()];
    server.restart().await;
    events.extend(server.listen(&run, Some(&events[1].id)).await.rest().await);
    assert_eq!((names(&events)[1..3].to_vec(), text_of(&events)), (vec!["text.delta", "text.reset"], ANSWER.into()));
}

#[tokio::test]
async fn direct_mode_streams_no_text() {
    let host = FakeHost::scripted([Answer::text("no JSON here")]);
    let server = Server::on(&host).await;
    let run = server.start(order(json!({"output_mode": "direct"}))).await;
    assert_eq!(names(&server.listen(&run, None).await.rest().await), ["run.started", "run.failed"]);
}
