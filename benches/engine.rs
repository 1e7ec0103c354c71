//! The embedded engine beside a running `llama-server`, in turns, on the same prompts. See `docs/benchmarks.md`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use aloi_local::{Hub, LocalModel};
use aloi_model::{Message, Model, Request, Role};
use aloi_runtime::http_client;
use aloi_schema::{Schema, parse_value};
use anyhow::{Context, Result};
use clap::Parser;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

/// A reply that loops would otherwise time the limit, not the engine.
const MAX_TOKENS: u32 = 160;
const ROUNDS: usize = 3;

#[derive(Parser)]
struct Args {
    /// OWNER/REPO or a folder
    model: String,
    /// The origin of a llama-server that has the same model
    peer: String,
    /// JSON Lines of {"input", "schema"} [default: made-up messages about orders, all with one schema]
    tasks: Option<PathBuf>,
    /// Texts in each round
    #[arg(long, default_value_t = 32)]
    count: usize,
    /// Requests at once
    #[arg(long, default_value_t = 1)]
    together: usize,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

type Task = (String, Arc<Schema>);

fn tasks(args: &Args) -> Result<Vec<Task>> {
    let count = ROUNDS * args.count;
    let Some(path) = &args.tasks else {
        let schema = Arc::new(Schema::from_text(include_str!("../examples/order.json"))?);
        return Ok((0..count).map(|_| (message(), Arc::clone(&schema))).collect());
    };
    let lines = std::fs::read_to_string(path)?;
    let task = |line| {
        let task = parse_value(line)?;
        Ok((task["input"].as_str().context("no input")?.to_owned(), Arc::new(Schema::from_value(&task["schema"])?)))
    };
    lines.lines().step_by((lines.lines().count() / count).max(1)).take(count).map(task).collect()
}

fn message() -> String {
    let pick = |choices: &[&'static str]| choices[fastrand::usize(..choices.len())];
    let (name, goods) =
        (pick(&["Ana", "Bruno", "Chloé", "Dmitri", "Eve"]), pick(&["chairs", "lamps", "oak shelves", "cables"]));
    let news = pick(&["is still pending", "was shipped yesterday", "was delivered this morning", "has been cancelled"]);
    let (order, total) = (fastrand::u32(1000..9999), fastrand::u32(20..90_000));
    format!(
        "{name}, your order CMD-{order} for the {goods} {news}. The total comes to {total} euros. Thank you for your trust."
    )
}

fn request((text, schema): &Task) -> Request<'_> {
    let messages = vec![Message { role: Role::User, text: text.into() }];
    Request {
        messages,
        schema: Some(schema),
        temperature: Some(0.0),
        max_output_tokens: Some(MAX_TOKENS),
        ..Request::default()
    }
}

/// `call` gives the tokens that it wrote.
async fn time(name: &str, tasks: &[Task], together: usize, call: impl AsyncFn(&Task) -> Result<u64>) -> Result<()> {
    let started = Instant::now();
    let tokens: Vec<u64> = stream::iter(tasks).map(|task| call(task)).buffer_unordered(together).try_collect().await?;
    let seconds = started.elapsed().as_secs_f64() / tasks.len() as f64;
    println!("{name:12} {seconds:.3} s a text, {} output tokens", tokens.iter().sum::<u64>());
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    fastrand::seed(1);
    let (args, client) = (Args::parse(), http_client().build()?);
    let model = LocalModel::new(&args.model, Hub::new(None, http_client, Arc::new(()))?)?;
    model.slot(false).await?;
    let own = async |task: &Task| {
        let _slot = model.slot(false).await?;
        Ok(model.call(&request(task), None).await?.usage.context("no usage")?.output_tokens)
    };
    let peer = async |task: &Task| {
        let turns = aloi_local::conversation(&request(task))
            .into_iter()
            .map(|(role, text)| json!({"role": role, "content": text}));
        let body = json!({
            "messages": turns.collect::<Value>(), "temperature": 0, "max_tokens": MAX_TOKENS,
            "response_format": {"type": "json_schema", "json_schema": {"name": "output", "schema": task.1.value()}},
        });
        let reply = client.post(format!("{}/v1/chat/completions", args.peer)).body(body.to_string()).send().await?;
        parse_value(&reply.error_for_status()?.text().await?)?["usage"]["completion_tokens"]
            .as_u64()
            .context("no usage")
    };
    for round in tasks(&args)?.chunks(args.count) {
        time("aloi", round, args.together, own).await?;
        time("llama-server", round, args.together, peer).await?;
    }
    Ok(())
}
