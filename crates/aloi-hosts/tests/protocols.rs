//! Each protocol, over a real socket.

use std::sync::Arc;
use std::time::Duration;

use aloi_fake_host::{Answer, FakeHost, Finish};
use aloi_hosts::{Endpoint, Host, Limiter, Preset};
use aloi_model::{Failure, FailureKind, Message, Model, Reply, Request, Role, Stop, Usage};
use aloi_schema::Schema;
use serde_json::json;

const KINDS: [&str; 4] = ["openai-chat", "openai", "anthropic", "gemini"];
const KEY: &str = "sk-secret";

async fn ask_host(fake: &FakeHost, kind: &str, text: &str, streamed: Option<&mut String>) -> Result<Reply, Failure> {
    let endpoint = Endpoint {
        name: "acme".into(),
        preset: Preset::named(kind).unwrap(),
        base_url: fake.origin().parse().unwrap(),
        api_key: Some(KEY.into()),
        client: reqwest::Client::builder().tls_certs_only([]).build().unwrap(),
        limiter: Limiter::new(1),
    };
    let schema = Arc::new(Schema::from_text(r#"{"type":"object","properties":{"a":{"type":"string"}}}"#).unwrap());
    let messages = vec![Message { role: Role::User, text: text.into() }];
    let request = Request { instructions: "", messages, schema: Some(&schema), ..Request::default() };
    let host = Host::new(Arc::new(endpoint), "m1");
    match streamed {
        Some(streamed) => host.call(&request, Some(&mut |text: &str| streamed.push_str(text))).await,
        None => host.call(&request, None).await,
    }
}

async fn ask(kind: &str, answer: Answer, streamed: Option<&mut String>) -> Result<Reply, Failure> {
    ask_host(&FakeHost::scripted([answer]), kind, "hi", streamed).await
}

#[tokio::test]
async fn each_kind_has_its_path_and_its_key_header() {
    let cases = [
        ("openai-chat", "/chat/completions", "authorization"),
        ("openai", "/responses", "authorization"),
        ("azure", "/openai/v1/responses", "api-key"),
        ("anthropic", "/v1/messages", "x-api-key"),
        ("gemini", "/v1beta/models/m1:generateContent", "x-goog-api-key"),
        ("mistral", "/v1/chat/completions", "authorization"),
        ("groq", "/openai/v1/chat/completions", "authorization"),
        ("deepseek", "/chat/completions", "authorization"),
    ];
    for (kind, path, header) in cases {
        let fake = FakeHost::scripted([Answer::text("{}")]);
        ask_host(&fake, kind, "hi", None).await.unwrap();
        let request = fake.received().remove(0);
        assert!(request.path == path && request.headers[header].to_str().unwrap().ends_with(KEY), "{request:?}");
        assert_eq!(request.schema().is_some(), kind != "deepseek");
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
    for (kind, (finish, stop)) in KINDS.into_iter().flat_map(|kind| stops.map(|stop| (kind, stop))) {
        let (text, mut streamed) = ("Déjà expédiée 📦, hier.", String::new());
        let answer = Answer::text(text).finish(finish).usage(Some([50, 30, 7]));
        let usage = Some(Usage { input_tokens: 50, cached_input_tokens: 30, output_tokens: 7 });
        let expected = Ok(Reply { text: text.into(), stop, usage, ..Reply::default() });
        assert_eq!(ask(kind, answer.clone(), None).await, expected, "{kind}");
        assert_eq!(ask(kind, answer, Some(&mut streamed)).await, expected, "{kind}");
        assert!(finish == Finish::Refusal || streamed == text, "{kind}");
    }
}

#[tokio::test]
async fn a_reply_cut_anywhere_is_transient_or_whole() {
    let (text, fake) = ("a reply of some length", FakeHost::scripted([]));
    for (kind, streams) in KINDS.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        for bytes in (0..).step_by(13) {
            fake.script([Answer::text(text).cut_after(bytes)]);
            match ask_host(&fake, kind, "hi", streams.then_some(&mut String::new())).await {
                Err(failure) => assert_eq!(failure.kind, FailureKind::Transient, "{kind} at {bytes}"),
                Ok(reply) => {
                    assert!(reply.text == text && reply.usage.is_some(), "{kind} at {bytes}");
                    break;
                }
            }
        }
    }
}

#[tokio::test]
async fn what_is_not_a_reply_is_transient() {
    let bodies = [
        (502, "<html>Bad gateway</html>"),
        (200, "<html>Sign in</html>"),
        (200, ""),
        (200, "{}"),
        (200, "null"),
        (200, r#"{"error": {"code": 503, "message": "busy"}}"#),
    ];
    for (kind, (status, body)) in KINDS.into_iter().flat_map(|kind| bodies.map(|body| (kind, body))) {
        assert_eq!(
            ask(kind, Answer::raw(status, body), None).await.unwrap_err().kind,
            FailureKind::Transient,
            "{kind} {body}"
        );
        let event = Answer::raw(status, format!("data: {body}\n\n")).header("content-type", "text/event-stream");
        assert_eq!(
            ask(kind, event, Some(&mut String::new())).await.unwrap_err().kind,
            FailureKind::Transient,
            "{kind} {body}"
        );
    }
}

#[tokio::test]
async fn errors_are_sorted_by_what_they_say_and_never_show_the_key() {
    use FailureKind::*;
    let anthropic = |status, kind: &str, message: &str| {
        Answer::raw(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
    };
    let gemini = |code, status: &str, message: &str, details| {
        Answer::raw(code, json!({"error": {"code": code, "status": status, "message": message, "details": [details]}}))
    };
    let failed =
        |code| Answer::raw(200, json!({"status": "failed", "output": [], "error": {"code": code, "message": "no"}}));
    let cases = [
        ("openai-chat", Answer::error(429, "rate_limit_exceeded", "slow down"), Transient),
        ("openai-chat", Answer::error(429, "insufficient_quota", "pay"), Quota),
        ("openai-chat", Answer::error(401, "", &format!("{KEY} is wrong")), Key),
        ("openai-chat", Answer::error(400, "context_length_exceeded", "long"), InputTooLong),
        ("openai-chat", Answer::error(400, "", "Invalid schema for response_format 'output': no"), SchemaRejected),
        ("openai-chat", Answer::error(404, "model_not_found", "no such model"), Other),
        ("openai", Answer::error(400, "invalid_json_schema", "no"), SchemaRejected),
        ("openai", failed("server_error"), Transient),
        ("openai", failed("insufficient_quota"), Quota),
        ("anthropic", anthropic(529, "overloaded_error", "Overloaded"), Transient),
        ("anthropic", anthropic(200, "overloaded_error", "Overloaded"), Transient),
        ("anthropic", anthropic(401, "authentication_error", KEY), Key),
        ("anthropic", anthropic(400, "invalid_request_error", "Your credit balance is too low"), Quota),
        ("anthropic", anthropic(400, "invalid_request_error", "prompt is too long"), InputTooLong),
        ("anthropic", anthropic(400, "invalid_request_error", "The compiled grammar is too large"), SchemaRejected),
        ("anthropic", anthropic(400, "invalid_request_error", "m1 does not support output format"), SchemaUnsupported),
        ("gemini", gemini(400, "INVALID_ARGUMENT", "no", json!({"reason": "API_KEY_INVALID"})), Key),
        (
            "gemini",
            gemini(429, "RESOURCE_EXHAUSTED", "no", json!({"violations": [{"quotaId": "RequestsPerDay"}]})),
            Quota,
        ),
        ("gemini", gemini(429, "RESOURCE_EXHAUSTED", "check your billing", json!({})), Transient),
        ("gemini", gemini(400, "FAILED_PRECONDITION", "enable billing", json!({})), Quota),
        ("gemini", gemini(400, "INVALID_ARGUMENT", "too many states for serving", json!({})), SchemaRejected),
        ("gemini", gemini(400, "INVALID_ARGUMENT", "JSON mode is not enabled for m1", json!({})), SchemaUnsupported),
    ];
    for (kind, answer, expected) in cases {
        let failure = ask(kind, answer, None).await.unwrap_err();
        assert!(failure.kind == expected && !failure.message.contains(KEY), "{kind}: {failure:?}");
    }
    let waits =
        [Answer::error(429, "", "wait").header("retry-after", 7), gemini(429, "", "wait", json!({"retryDelay": "7s"}))];
    for answer in waits {
        assert_eq!(ask("gemini", answer, None).await.unwrap_err().retry_after, Some(Duration::from_secs(7)));
    }
}

#[tokio::test]
async fn the_callers_own_words_in_an_error_prove_nothing() {
    let unsupported = "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.";
    let fake = FakeHost::scripted([Answer::error(400, "", unsupported)]);
    for (text, kind) in [("hi", FailureKind::SchemaUnsupported), (unsupported, FailureKind::Other)] {
        assert_eq!(ask_host(&fake, "openai-chat", text, None).await.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn gemini_carries_an_unfinished_reply_on_and_bills_each_hop() {
    let candidate =
        json!({"content": {"parts": [{"text": "first, "}]}, "finishReason": "CONTINUATION", "continuationToken": "t1"});
    let first = json!({"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 2}});
    let fake = FakeHost::scripted([Answer::raw(200, first), Answer::text("second")]);
    let reply = ask_host(&fake, "gemini", "hi", None).await.unwrap();
    assert_eq!(
        (reply.text.as_str(), reply.stop, reply.usage.unwrap().input_tokens),
        ("first, second", Stop::Finished, 105)
    );
    assert_eq!(fake.received()[1].body["continuationToken"], "t1");
}
