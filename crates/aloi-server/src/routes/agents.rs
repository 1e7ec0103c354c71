use std::sync::Arc;

use aloi_store::{new_id, now};
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::{
    AgentId, Answer, ApiError, Authorised, Body, Data, ErrorBody, Gone, List, Members, PageQuery, Query, Shared,
};
use crate::http::{data, list};
use crate::node::Node;
use crate::profile::Profile;

const MAX_NAME_CHARS: usize = 200;

#[derive(Serialize, ToSchema)]
pub(super) struct Agent {
    id: String,
    #[serde(flatten)]
    pub fields: AgentFields,
    created_at: String,
    updated_at: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AgentFields {
    #[schema(required = false, max_length = 200)]
    name: String,
    #[serde(flatten)]
    pub profile: Profile,
}

impl Agent {
    fn shown(self) -> Self {
        Self { fields: AgentFields { profile: self.fields.profile.shown(), ..self.fields }, ..self }
    }

    fn parse(stored: &str) -> Result<Self, ApiError> {
        let mut members = Members::parse(stored.as_bytes())?;
        let (id, name) = (members.require("id")?, members.require("name")?);
        let (created_at, updated_at) = (members.require("created_at")?, members.require("updated_at")?);
        Ok(Self { id, fields: AgentFields { name, profile: members.into_struct()? }, created_at, updated_at })
    }

    /// The fields of the agent that a request names, if it names one.
    pub async fn profile(node: &Node, account: &Arc<str>, id: Option<&str>) -> Result<Option<Profile>, ApiError> {
        let Some(id) = id else { return Ok(None) };
        Ok(Some(Self::load(node, account, &AgentId::parse(id.into())?).await?.fields.profile))
    }

    async fn load(node: &Node, account: &Arc<str>, id: &AgentId) -> Result<Self, ApiError> {
        Self::parse(&node.store.agent(account, &id.0).await?.ok_or_else(AgentId::missing)?)
    }
}

impl AgentFields {
    async fn changed(node: &Node, before: Option<&Self>, mut changes: Members<'_>) -> Result<Self, ApiError> {
        let kept = before.filter(|_| !changes.has("name")).map(|before| before.name.clone());
        let name: String = changes.take("name")?.or(kept).unwrap_or_default();
        if name.chars().count() > MAX_NAME_CHARS {
            return Err(ApiError::invalid("name", format!("is over {MAX_NAME_CHARS} characters")));
        }
        let touches_model = changes.has("model") || changes.has("output_schema");
        let touches_fallbacks = changes.has("fallback_models") || changes.has("output_schema");
        let mut profile = Profile::merged(before.map(|before| &before.profile), changes)?;
        profile.admit(node).await?;
        if touches_model && profile.model.is_some() {
            profile.choose_model(node)?;
        }
        if touches_fallbacks {
            profile.choose_fallbacks(node)?;
        }
        Ok(Self { name, profile })
    }
}

/// Create an agent
#[utoipa::path(post, path = "/v1/agents", tag = "agents", request_body = AgentFields,
    responses((status = 201, body = Data<Agent>), (status = 422, body = ErrorBody)))]
pub(super) async fn create_agent(State(node): Shared, Authorised(account): Authorised, Body(body): Body) -> Answer {
    let (fields, time) = (AgentFields::changed(&node, None, Members::parse(&body)?).await?, now());
    let agent = Agent { id: new_id(AgentId::PREFIX), fields, created_at: time.clone(), updated_at: time };
    node.store.create_agent(&account, &agent.id, serde_json::to_string(&agent)?).await?;
    Ok((StatusCode::CREATED, data(agent.shown())).into_response())
}

/// List agents, newest first
#[utoipa::path(get, path = "/v1/agents", tag = "agents", params(PageQuery), responses((status = 200, body = List<Agent>)))]
pub(super) async fn list_agents(
    State(node): Shared,
    Authorised(account): Authorised,
    Query(query): Query<PageQuery>,
) -> Answer {
    let (agents, cursor) = node.store.agents(&account, query.page(AgentId::PREFIX)?).await?;
    Ok(list(agents.iter().map(|agent| Agent::parse(agent).map(Agent::shown)).collect::<Result<_, _>>()?, cursor))
}

/// Read an agent
#[utoipa::path(get, path = "/v1/agents/{agent}", tag = "agents", params(AgentId), responses((status = 200, body = Data<Agent>)))]
pub(super) async fn get_agent(State(node): Shared, Authorised(account): Authorised, id: AgentId) -> Answer {
    Ok(data(Agent::load(&node, &account, &id).await?.shown()))
}

/// Change an agent; its existing runs are untouched
#[utoipa::path(patch, path = "/v1/agents/{agent}", tag = "agents", params(AgentId), request_body = AgentFields,
    responses((status = 200, body = Data<Agent>), (status = 422, body = ErrorBody)))]
pub(super) async fn update_agent(
    State(node): Shared,
    Authorised(account): Authorised,
    id: AgentId,
    Body(body): Body,
) -> Answer {
    // Another change may land in between, and this one then goes on top of it.
    loop {
        let stored = node.store.agent(&account, &id.0).await?.ok_or_else(AgentId::missing)?;
        let before = Agent::parse(&stored)?;
        let fields = AgentFields::changed(&node, Some(&before.fields), Members::parse(&body)?).await?;
        let agent = Agent { fields, updated_at: now(), ..before };
        if node.store.replace_agent(&account, &id.0, stored, serde_json::to_string(&agent)?).await? {
            return Ok(data(agent.shown()));
        }
    }
}

/// Delete an agent; its runs stay
#[utoipa::path(delete, path = "/v1/agents/{agent}", tag = "agents", params(AgentId), responses((status = 200, body = Data<Gone>)))]
pub(super) async fn delete_agent(State(node): Shared, Authorised(account): Authorised, AgentId(id): AgentId) -> Answer {
    let deleted = node.store.delete_agent(&account, &id).await?;
    deleted.then(|| data(Gone { id, deleted })).ok_or_else(AgentId::missing)
}
