//! The tools of one run.

mod chart;
mod definition;
mod file;
mod http;
mod mcp;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use aloi_model::{Json, Tool};
use aloi_run::{Artifact, ListedTool, Requested, ToolOutput, Toolbox};
use aloi_schema::{Conforming, Schema};
use definition::{ANY_OBJECT, MAX_NAME_CHARS, ToolType, has_plain_root, is_in_name, shown, starts_name};
pub use definition::{ToolDefinition, admit_tools, offered_tools};
use tokio::sync::OnceCell;

use crate::{Outbound, Schemas};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESULT_BYTES: usize = 100_000;
/// The most that every host takes.
const MAX_TOOLS: usize = 128;

pub struct RunTools<'a> {
    definitions: &'a [ToolDefinition],
    /// For each definition, its MCP session once there is one.
    sessions: Vec<OnceCell<mcp::Session>>,
    outbound: &'a Outbound,
    schemas: &'a Schemas,
    run: &'a str,
    /// Signs the calls.
    secret: String,
}

impl<'a> RunTools<'a> {
    pub fn new(
        definitions: &'a [ToolDefinition],
        outbound: &'a Outbound,
        schemas: &'a Schemas,
        run: &'a str,
        secret: String,
    ) -> Self {
        Self {
            definitions,
            sessions: definitions.iter().map(|_| OnceCell::new()).collect(),
            outbound,
            schemas,
            run,
            secret,
        }
    }

    fn defined(&self, name: &str) -> Option<&ToolDefinition> {
        self.definitions.iter().find(|definition| definition.declaration().is_some_and(|(own, ..)| own == name))
    }

    async fn session(&self, source: usize) -> Result<&mcp::Session, String> {
        self.sessions[source].get_or_try_init(|| mcp::connect(&self.definitions[source], self.outbound)).await
    }

    /// A server's tool, under a name that every host takes and no other tool has.
    async fn adopted(&self, source: usize, offered: mcp::Offered, taken: &mut HashSet<String>) -> ListedTool {
        let mcp::Offered { name: own_name, description, parameters } = offered;
        let prefix = (!own_name.starts_with(starts_name)).then_some('_');
        let plain: String =
            prefix.into_iter().chain(own_name.chars().map(|c| if is_in_name(c) { c } else { '_' })).collect();
        let numbered = (2..).map(|number| format!("{plain:.60}_{number}"));
        let name =
            [format!("{plain:.MAX_NAME_CHARS$}")].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
        let own = Json::of(&parameters);
        let (parameters, schema) = match has_plain_root(&parameters) {
            true => (own, None),
            false => (shown(&*self.lenient_schema(own.text()).await), Some(own)),
        };
        ListedTool { tool: Tool { name: name.unwrap_or_default(), description, parameters }, source, own_name, schema }
    }

    /// A server checks arguments itself, so a schema of its own that aloi would refuse only goes unchecked here.
    async fn lenient_schema(&self, text: &str) -> Arc<Schema> {
        match self.schemas.admit(text).await {
            Ok(schema) => schema,
            Err(_) => self.schemas.admit(ANY_OBJECT).await.expect("a valid schema"),
        }
    }
}

async fn in_time<T>(definition: &ToolDefinition, work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| Err(format!("there was no answer within {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, work)
        .await
        .unwrap_or_else(late)
        .map_err(|cause| format!("{:.2000}", definition.redact(cause, true)))
}

fn too_long() -> String {
    format!("the result is over {MAX_RESULT_BYTES} bytes; ask for less")
}

impl Toolbox for RunTools<'_> {
    async fn list(&self) -> Result<Vec<ListedTool>, String> {
        let mut listings = Vec::new();
        for (source, definition) in self.definitions.iter().enumerate().filter(|(_, tool)| tool.r#type == ToolType::Mcp)
        {
            listings.push(async move {
                let listed = in_time(definition, async { mcp::list(self.session(source).await?).await }).await;
                listed
                    .map(|tools| (source, tools))
                    .map_err(|cause| format!("the MCP server of tools[{source}] did not list its tools: {cause}"))
            });
        }
        let mut taken: HashSet<_> =
            self.definitions.iter().filter_map(|tool| Some(tool.declaration()?.0.to_owned())).collect();
        let mut listed = Vec::new();
        for (source, tools) in futures_util::future::try_join_all(listings).await? {
            if taken.len() + tools.len() > MAX_TOOLS {
                return Err(format!("with the MCP server of tools[{source}], the run has over {MAX_TOOLS} tools"));
            }
            for tool in tools {
                listed.push(self.adopted(source, tool, &mut taken).await);
            }
        }
        Ok(listed)
    }

    async fn schema(&self, name: &str, listed: Option<&ListedTool>) -> Option<Arc<Schema>> {
        match listed {
            Some(listed) => {
                Some(self.lenient_schema(listed.schema.as_ref().unwrap_or(&listed.tool.parameters).text()).await)
            }
            None => self.schemas.admit(self.defined(name)?.declaration()?.2).await.ok(),
        }
    }

    async fn call(
        &self,
        call: &Requested,
        listed: Option<&ListedTool>,
        arguments: &Conforming,
    ) -> Result<ToolOutput, String> {
        let definition =
            listed.map(|listed| &self.definitions[listed.source]).or_else(|| self.defined(&call.call.name));
        let definition = definition.ok_or("there is no such tool")?;
        let text = match (definition.r#type, listed) {
            (ToolType::Files, _) => return file::create(arguments).map(made),
            (ToolType::Charts, _) => return chart::create(arguments).map(made),
            (_, Some(ListedTool { source, own_name, .. })) => {
                in_time(definition, async { mcp::call(self.session(*source).await?, own_name, arguments).await })
                    .await?
            }
            (_, None) => in_time(definition, http::call(self, definition, call, arguments)).await?,
        };
        if text.len() > MAX_RESULT_BYTES {
            Err(too_long())
        } else {
            Ok(ToolOutput { text: definition.redact(text, false), artifact: None })
        }
    }
}

fn made(artifact: Artifact) -> ToolOutput {
    ToolOutput { text: format!("{} is attached to your answer.", artifact.name), artifact: Some(artifact) }
}
