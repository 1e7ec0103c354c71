//! A turn with tools. A small model cannot keep to a protocol, so the turn is taken in steps, each under a grammar:
//! choose one tool or none, then fill in its arguments or answer.

use std::fmt::Write;
use std::sync::Arc;

use aloi_model::{Failure, Message, Reply, Request, Role, Stop, TextSink, Tool, ToolCall, Usage};
use aloi_schema::{Schema, parse_value};
use serde_json::json;

use crate::prompt::Task;
use crate::{LocalModel, broken};

/// No tool's name has a space.
const NO_TOOL: &str = "no tool";
const CHOOSING: &str = "You choose the one tool to call next, in order to fulfil a request.";
const EXAMPLE: &str =
    "Tools:\n- book_room: Books a hotel room.\n- get_weather: Gives the weather in a city.\n\nRequest: ";
const EXAMPLES: [(&str, &str); 3] = [
    ("Will it rain in Lisbon?", "get_weather"),
    ("Will it rain in Lisbon?\n\nResult of get_weather {\"city\":\"Lisbon\"}: sunny", NO_TOOL),
    ("Get me somewhere to sleep in Porto.", "book_room"),
];

pub(crate) async fn turn(
    model: &LocalModel,
    request: &Request<'_>,
    on_text: Option<TextSink<'_>>,
) -> Result<Reply, Failure> {
    let mut messages = request.messages.clone();
    let mut situation = messages.pop().map(|last| last.text.into_owned()).unwrap_or_default();
    let earlier = || request.rounds.iter().flat_map(|round| &round.calls);
    for answered in earlier() {
        let _ =
            write!(situation, "\n\nResult of {} {}: {}", answered.call.name, answered.call.arguments, answered.result);
    }
    messages.push(Message { role: Role::User, text: situation.as_str().into() });
    let plain = Request { messages, rounds: Vec::new(), tools: Vec::new(), files: Vec::new(), ..*request };
    let choice = model.generate(choosing(request, &situation)?, None).await?;
    let name = parse_value(&choice.text).unwrap_or_default()["tool"].take();
    let mut spent = choice.usage;
    if let Some(tool) = request.tools.iter().find(|tool| name == tool.name) {
        let filled = model.generate(filling(tool, &plain).await?, None).await?;
        spent = spent.into_iter().chain(filled.usage).reduce(Usage::plus);
        let arguments = aloi_schema::compact(&filled.text).unwrap_or(filled.text);
        let call = ToolCall { id: String::new(), name: tool.name.clone(), arguments };
        // Small models ask again for what they have been told.
        if filled.stop != Stop::Finished || earlier().all(|answered| *answered.call != call) {
            return Ok(Reply { stop: filled.stop, usage: spent, tool_calls: vec![call], ..Reply::default() });
        }
    }
    let answer = model.generate(Task::new(&plain), on_text).await?;
    Ok(Reply { usage: spent.into_iter().chain(answer.usage).reduce(Usage::plus), ..answer })
}

fn choosing(request: &Request<'_>, situation: &str) -> Result<Task, Failure> {
    let names: Vec<&str> = request.tools.iter().map(|tool| tool.name.as_str()).chain([NO_TOOL]).collect();
    let schema = json!({"type": "object", "properties": {"tool": {"enum": names}}, "required": ["tool"]});
    let listed: String = request.tools.iter().map(|tool| format!("- {}: {}\n", tool.name, tool.description)).collect();
    let mut messages = vec![("system", CHOOSING.to_owned())];
    for (asked, tool) in EXAMPLES {
        messages.extend([("user", [EXAMPLE, asked].concat()), ("assistant", format!(r#"{{"tool": "{tool}"}}"#))]);
    }
    messages.push((
        "user",
        format!("{}\n\nTools:\n{listed}\nRequest: {situation}", request.instructions).trim_start().to_owned(),
    ));
    let schema = Some(Arc::new(Schema::from_value(&schema).map_err(broken)?));
    Ok(Task {
        messages,
        source: names.join(" "),
        schema,
        temperature: 0.0,
        max_output_tokens: None,
        follows_loop: false,
    })
}

async fn filling(tool: &Tool, request: &Request<'_>) -> Result<Task, Failure> {
    let parameters = tool.parameters.clone();
    let admit = move || Schema::from_text(parameters.text()).or_else(|_| Schema::from_text(r#"{"type":"object"}"#));
    let schema = Arc::new(tokio::task::spawn_blocking(admit).await.map_err(broken)?.map_err(broken)?);
    let messages = request.messages.last().cloned().into_iter().collect();
    Ok(Task::new(&Request { schema: Some(&schema), messages, ..request.clone() }))
}
