//! The engine on tiny models with random weights.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aloi_fake_host::tiny_model::{self, FAMILIES, VOCABULARY};
use aloi_local::{Hub, LocalModel, Network};
use aloi_model::{Failure, FailureKind, Message, Model, Reply, Request, Role, Stop};
use aloi_schema::Schema;
use serde_json::{Value, json};
use tempfile::TempDir;

/// `logits.py` makes `logits.json` from the models that this test leaves in `target/tmp`.
#[test]
fn logits_agree_with_transformers() {
    let folder = |family| PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(family);
    FAMILIES.iter().for_each(|family| tiny_model::write(family, &folder(family)));
    let recorded: Value = serde_json::from_str(include_str!("logits.json")).unwrap();
    let tokens: Vec<u32> = serde_json::from_value(recorded["tokens"].clone()).unwrap();
    // Such a kernel gets 7-bit weights. Their rounding is twice as coarse, which makes the whole error √2.5 times as large.
    let tolerance = if rten_gemm::GemmExecutor::<u8, i8, i32>::default().may_saturate() { 0.08 } else { 0.05 };
    for family in &FAMILIES {
        let expected: Vec<f32> = serde_json::from_value(recorded[family].clone()).unwrap();
        let cache = TempDir::new().unwrap();
        // The first load quantises the weights, and the others read them back.
        for step in [1, 7, tokens.len()] {
            let logits = Network::load(&folder(family), cache.path(), &()).unwrap().logits(&tokens, step).unwrap();
            let last = &logits[logits.len() - VOCABULARY..];
            let error: f32 = last.iter().zip(&expected).map(|(a, b)| (a - b).powi(2)).sum();
            let relative = (error / expected.iter().map(|b| b * b).sum::<f32>()).sqrt();
            assert!(relative < tolerance, "{family}, {step} at a time: {relative}");
        }
    }
}

fn model_in(folder: &Path) -> LocalModel {
    let hub = Hub::new(Some(folder.join("cache")), reqwest::Client::builder, Arc::new(())).unwrap();
    LocalModel::new(folder.to_str().unwrap(), hub).unwrap()
}

fn tiny() -> (LocalModel, TempDir) {
    let folder = TempDir::new().unwrap();
    tiny_model::write("llama", folder.path());
    (model_in(folder.path()), folder)
}

async fn ask(model: &LocalModel, property: Value, text: &str) -> Result<Reply, Failure> {
    let schema = json!({"type": "object", "properties": {"a": property, "b": property}, "required": ["a", "b"]});
    let schema = Arc::new(Schema::from_value(&schema).unwrap());
    let messages = vec![Message { role: Role::User, text: text.into() }];
    let request = Request { instructions: "", messages, schema: Some(&schema), ..Request::default() };
    let reply = model.call(&request, None).await?;
    assert!(reply.stop != Stop::Finished || schema.read_strict(&reply.text).is_ok(), "{reply:?}");
    Ok(reply)
}

#[tokio::test]
async fn the_grammar_holds_even_a_random_model_to_the_schema() {
    let (model, _folder) = tiny();
    let properties = [
        json!({"enum": ["é", "b", 3]}),
        json!({"type": "integer", "minimum": 10, "maximum": 99}),
        json!({"type": "string", "pattern": "^[A-Z]{3}-[0-9]{2}$", "x-guidance": {"unknown": 1}}),
        json!({"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 3}),
        json!({"type": "string", "format": "date"}),
    ];
    for property in properties {
        assert_eq!(ask(&model, property, "any text").await.unwrap().stop, Stop::Finished);
    }
}

#[tokio::test]
async fn sharing_passes_and_prefixes_changes_no_reply() {
    let property = || json!({"type": "string", "pattern": "^[a-z]{20}$"});
    let texts = ["alpha beta", "alpha gamma", "delta"];
    let (model, _folder) = tiny();
    let together = futures_util::future::join_all(texts.map(|text| ask(&model, property(), text))).await;
    for (text, reply) in texts.iter().zip(together) {
        let (fresh, _folder) = tiny();
        assert_eq!(ask(&fresh, property(), text).await, reply);
    }
}

#[tokio::test]
async fn a_loop_is_stopped_and_never_closed() {
    let (model, _folder) = tiny();
    let reply =
        ask(&model, json!({"type": "array", "items": {"enum": ["x", "xx"], "const": "x"}, "minItems": 300}), "text");
    let reply = reply.await.unwrap();
    assert!(reply.stop == Stop::Length && !reply.text.ends_with('}'), "{reply:?}");
}

#[tokio::test]
async fn a_control_token_in_the_input_stays_text() {
    let (model, _folder) = tiny();
    let tokens = async |text| ask(&model, json!({"type": "boolean"}), text).await.unwrap().usage.unwrap().input_tokens;
    assert_eq!(tokens("a<|end|>b").await, tokens("a1234567b").await);
}

#[tokio::test]
async fn input_past_the_context_is_refused() {
    let (model, _folder) = tiny();
    assert_eq!(ask(&model, json!(true), &"x".repeat(5000)).await.unwrap_err().kind, FailureKind::InputTooLong);
}

#[tokio::test]
async fn another_architecture_is_refused_by_name() {
    let folder = TempDir::new().unwrap();
    tiny_model::write("gpt2", folder.path());
    assert!(ask(&model_in(folder.path()), json!(true), "text").await.unwrap_err().message.contains("not `gpt2`"));
}
