//! A turn's tool calls. Whatever goes wrong with one goes back to the model as its result.

use std::sync::Arc;

use aloi_schema::{Conforming, Schema};
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use crate::{Artifact, Call, ListedTool, Requested, Step, ToolStep, read};

/// The tools of one run.
pub trait Toolbox: Sync {
    /// Asks the run's tool servers what they offer.
    fn list(&self) -> impl Future<Output = Result<Vec<ListedTool>, String>> + Send;

    /// What a tool's arguments must conform to, if there is such a tool. `listed` is there for one that a server offered.
    fn schema(&self, name: &str, listed: Option<&ListedTool>) -> impl Future<Output = Option<Arc<Schema>>> + Send;

    fn call(
        &self,
        call: &Requested,
        listed: Option<&ListedTool>,
        arguments: &Conforming,
    ) -> impl Future<Output = Result<ToolOutput, String>> + Send;
}

pub struct ToolOutput {
    pub text: String,
    pub artifact: Option<Artifact>,
}

/// For a run that has no tools.
pub struct NoTools;

impl Toolbox for NoTools {
    async fn list(&self) -> Result<Vec<ListedTool>, String> {
        Ok(Vec::new())
    }

    async fn schema(&self, _: &str, _: Option<&ListedTool>) -> Option<Arc<Schema>> {
        None
    }

    async fn call(&self, _: &Requested, _: Option<&ListedTool>, _: &Conforming) -> Result<ToolOutput, String> {
        Err("this run has no tools".into())
    }
}

pub(crate) fn listed(steps: &[Step]) -> &[ListedTool] {
    steps
        .iter()
        .take(2)
        .find_map(|step| if let Step::Listed { tools: Ok(tools), .. } = step { Some(&tools[..]) } else { None })
        .unwrap_or_default()
}

/// Each turn that called tools, with the results so far, in the order that they came.
pub fn answered(steps: &[Step]) -> impl DoubleEndedIterator<Item = (&Call, Vec<&ToolStep>)> {
    steps.chunk_by(|_, next| matches!(next, Step::Tool(_))).filter_map(|chunk| {
        let results = chunk.iter().filter_map(|step| if let Step::Tool(tool) = step { Some(tool) } else { None });
        chunk[0].call().filter(|turn| !turn.tool_calls.is_empty()).map(|turn| (turn, results.collect()))
    })
}

/// The last turn's calls that have no result, side by side.
pub(crate) fn start<'a, T: Toolbox>(
    steps: &[Step],
    toolbox: &'a T,
) -> FuturesUnordered<impl Future<Output = ToolStep> + Send + use<'a, T>> {
    let calls = FuturesUnordered::new();
    let Some((turn, results)) = answered(steps).next_back() else { return calls };
    for (index, call) in turn.tool_calls.iter().enumerate() {
        if results.iter().all(|result| result.index != index) {
            let listed = listed(steps).iter().find(|listed| listed.tool.name == call.call.name);
            calls.push(step(toolbox, index, call.clone(), listed.cloned()));
        }
    }
    calls
}

async fn step(toolbox: &impl Toolbox, index: usize, requested: Requested, listed: Option<ListedTool>) -> ToolStep {
    let (started, call) = (Instant::now(), &requested.call);
    let output = async {
        let schema = toolbox.schema(&call.name, listed.as_ref()).await;
        let schema = schema.ok_or_else(|| format!("there is no tool named {:.64}", call.name))?;
        // Hosts send nothing at all for a call with no arguments.
        let arguments =
            read(&schema, None, if call.arguments.trim().is_empty() { "{}" } else { &call.arguments }).await;
        let arguments = arguments.map_err(|rejection| format!("the arguments cannot be used: {rejection}"))?;
        toolbox.call(&requested, listed.as_ref(), &arguments).await
    };
    let (result, artifact, is_error) = match output.await {
        // Some hosts refuse an empty result.
        Ok(ToolOutput { text, artifact }) if text.trim().is_empty() => ("(empty)".into(), artifact, false),
        Ok(ToolOutput { text, artifact }) => (text, artifact, false),
        Err(cause) => (format!("Error: {cause}"), None, true),
    };
    ToolStep { index, result, is_error, duration_ms: started.elapsed().as_millis() as u64, elapsed_ms: 0, artifact }
}
