//! The embedded engine beside a running `llama-server`, one text at a time, in turns, on the same prompts.
//! See `docs/benchmarks.md`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aloi_local::{Hub, LocalModel};
use aloi_model::{Message, Model, Request, Role};
use aloi_runtime::http_client;
use aloi_schema::{Schema, parse_value};
use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};

/// A reply that loops would otherwise time the limit, not the engine.
const MAX_TOKENS: u32 = 160;

#[derive(Parser)]
struct Args {
    /// OWNER/REPO or a folder
    model: String,
    /// The origin of a llama-server that has the same model
    peer: String,
    /// JSON Lines of {"input", "schema"}
    tasks: PathBuf,
    #[arg(long, default_value_t = 1)]
    every: usize,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let model = LocalModel::new(&args.model, Hub::new(None, http_client, Arc::new(()))?)?;
    model.slot(false).await?;
    let client = http_client().build()?;
    let mut totals = [(Duration::ZERO, 0); 2];
    let tasks = std::fs::read_to_string(&args.tasks)?;
    let tasks: Vec<&str> = tasks.lines().step_by(args.every).collect();
    for task in &tasks {
        let task = parse_value(task)?;
        let schema = Arc::new(Schema::from_value(&task["schema"])?);
        let messages = vec![Message { role: Role::User, text: task["input"].as_str().context("no input")?.into() }];
        let (temperature, max_output_tokens) = (Some(0.0), Some(MAX_TOKENS));
        let request = Request {
            instructions: "",
            messages,
            schema: Some(&schema),
            temperature,
            max_output_tokens,
            ..Request::default()
        };

        let started = Instant::now();
        let tokens = model.call(&request, None).await?.usage.context("no usage")?.output_tokens;
        totals[0] = (totals[0].0 + started.elapsed(), totals[0].1 + tokens);

        let turns =
            aloi_local::conversation(&request).into_iter().map(|(role, text)| json!({"role": role, "content": text}));
        let body = json!({
            "messages": turns.collect::<Value>(), "temperature": 0, "max_tokens": MAX_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": {"name": "output", "schema": schema.value()}},
        });
        let started = Instant::now();
        let reply = client.post(format!("{}/v1/chat/completions", args.peer)).body(body.to_string()).send().await?;
        let reply = parse_value(&reply.error_for_status()?.text().await?)?;
        let tokens = reply["usage"]["completion_tokens"].as_u64().context("no usage")?;
        totals[1] = (totals[1].0 + started.elapsed(), totals[1].1 + tokens);
    }
    for (name, (time, tokens)) in ["aloi", "llama-server"].iter().zip(totals) {
        println!("{name:12} {:.3} s a text, {tokens} output tokens", time.as_secs_f64() / tasks.len() as f64);
    }
    Ok(())
}
