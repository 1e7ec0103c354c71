//! Chat Completions, over a real socket.

use std::sync::Arc;
use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost, Finish};
use aloi_hosts::{Endpoint, Host, Preset};
use aloi_model::{Failure, FailureKind, Message, Model, Reply, Request, Role, Stop, Usage};
use aloi_schema::Schema;
use serde_json::json;

async fn ask(answer: Answer, text: &str, streamed: Option<&mut String>) -> Result<Reply, Failure> {
    let fake = FakeHost::scripted([answer]);
    let endpoint = Endpoint {
        name: "acme".into(),
        preset: Preset::named("openai-chat").unwrap(),
        base_url: fake.base_url().parse().unwrap(),
        api_key: None,
        client: reqwest::Client::builder().tls_certs_only([]).build().unwrap(),
        slots: Arc::new(tokio::sync::Semaphore::new(1)),
    };
    let schema = Arc::new(Schema::from_text(r#"{"type":"object"}"#).unwrap());
    let messages = vec![Message { role: Role::User, text: text.into() }];
    let request =
        Request { instructions: "", messages, schema: Some(&schema), temperature: None, max_output_tokens: None };
    let host = Host::new(Arc::new(endpoint), "m1");
    match streamed {
        Some(streamed) => host.call(&request, Some(&mut |text: &str| streamed.push_str(text))).await,
        None => host.call(&request, None).await,
    }
}

#[tokio::test]
async fn a_stream_and_a_whole_reply_agree() {
    let stops = [
        (Finish::Stop, Stop::Finished),
        (Finish::Length, Stop::Length),
        (Finish::Refusal, Stop::Refusal),
        (Finish::Filtered, Stop::Refusal),
    ];
    for (finish, stop) in stops {
        let (text, mut streamed) = ("Déjà expédiée 📦, hier.", String::new());
        let answer = Answer::text(text).finish(finish).usage(Some([50, 30, 7]));
        let usage = Some(Usage { input_tokens: 50, cached_input_tokens: 30, output_tokens: 7 });
        let expected = Ok(Reply { text: text.into(), stop, usage });
        assert_eq!(ask(answer.clone(), "hi", None).await, expected);
        assert_eq!(ask(answer, "hi", Some(&mut streamed)).await, expected);
        assert_eq!(streamed, if finish == Finish::Refusal { "" } else { text });
    }
}

#[tokio::test]
async fn a_reply_that_ends_early_is_transient() {
    for bytes in [0, 40, 130] {
        let answer = Answer::text("a reply of some length").cut_after(bytes);
        assert_eq!(ask(answer.clone(), "hi", None).await.unwrap_err().kind, FailureKind::Transient);
        assert_eq!(ask(answer, "hi", Some(&mut String::new())).await.unwrap_err().kind, FailureKind::Transient);
    }
}

#[tokio::test]
async fn errors_are_sorted_by_what_they_say() {
    let unsupported = "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.";
    let cases = [
        (Answer::error(429, "rate_limit_exceeded", "slow down"), FailureKind::Transient),
        (Answer::raw(502, "<html>Bad gateway</html>"), FailureKind::Transient),
        (Answer::raw(200, json!({"error": {"code": 503, "message": "busy"}})), FailureKind::Transient),
        (Answer::error(429, "insufficient_quota", "pay"), FailureKind::Quota),
        (Answer::error(401, "", "who"), FailureKind::Key),
        (Answer::error(400, "context_length_exceeded", "long"), FailureKind::InputTooLong),
        (Answer::error(400, "", "Invalid schema for response_format 'output': no"), FailureKind::SchemaRejected),
        (Answer::error(400, "", unsupported), FailureKind::SchemaUnsupported),
        (Answer::error(404, "model_not_found", "no such model"), FailureKind::Other),
    ];
    for (answer, kind) in cases {
        assert_eq!(ask(answer, "hi", None).await.unwrap_err().kind, kind);
    }
    let echoed = ask(Answer::error(400, "", unsupported), unsupported, None).await;
    assert_eq!(echoed.unwrap_err().kind, FailureKind::Other);
    let busy = ask(Answer::error(429, "", "wait").header("retry-after", 7), "hi", None).await;
    assert_eq!(busy.unwrap_err().retry_after, Some(Duration::from_secs(7)));
}
