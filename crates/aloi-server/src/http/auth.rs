//! From a key to its account, within the account's rate limit.

use std::sync::Arc;

use aloi_store::{Caller, KeyHash};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};

use super::{ApiError, Code};
use crate::node::Node;

/// An account whose key is good at this moment.
pub(crate) struct Authorised(pub Arc<str>);

/// A caller whose key was good when last seen. It spares a read for a route whose own transaction checks the key.
pub(crate) struct LastSeen(pub Caller);

pub(crate) fn bearer(headers: &HeaderMap) -> Result<KeyHash, ApiError> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let key = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    key.map(|(_, key)| KeyHash::of(key.trim())).ok_or_else(ApiError::unauthorized)
}

impl Node {
    pub async fn authenticate(&self, key: KeyHash) -> Result<Caller, ApiError> {
        self.store.authenticate(key.clone()).await?.ok_or_else(|| {
            self.known_keys.remove(&key);
            ApiError::unauthorized()
        })
    }

    fn within_rate(&self, caller: Caller) -> Result<Caller, ApiError> {
        let limit = self.catalog.config().requests_per_second;
        let refusal = |_| ApiError::new(Code::RateLimited, format!("an account may send {limit} requests a second"));
        self.limiter.check_key(&caller.account).map(|()| caller).map_err(refusal)
    }
}

impl FromRequestParts<Arc<Node>> for Authorised {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ApiError> {
        Ok(Self(node.within_rate(node.authenticate(bearer(&parts.headers)?).await?)?.account))
    }
}

impl FromRequestParts<Arc<Node>> for LastSeen {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ApiError> {
        let key = bearer(&parts.headers)?;
        let caller = match node.known_keys.get(&key) {
            Some(caller) => caller,
            None => {
                node.authenticate(key.clone()).await.inspect(|caller| node.known_keys.insert(key, caller.clone()))?
            }
        };
        node.within_rate(caller).map(Self)
    }
}
