//! Accounts and their keys.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::sql::{Sql, row};
use crate::{Result, Store, StoreError, new_id, now};

const FIRST_ACCOUNT: &str = "default";
const KEY_PREFIX: &str = "aloi_";

/// All that is kept of a key. Keys are random, so a fast hash is enough.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct KeyHash(pub(crate) Arc<str>);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        Self(hex::encode(Sha256::digest(key)).into())
    }
}

/// Who made a request.
#[derive(Debug, Clone)]
pub struct Caller {
    pub account: Arc<str>,
    pub key: KeyHash,
}

row! {
    #[derive(Serialize, utoipa::ToSchema)]
    pub struct Account {
        pub name: String,
        /// Null for an account that was never given credits, which is unmetered.
        pub balance: Option<i64>,
        /// Signs the account's webhooks, as Standard Webhooks says.
        pub webhook_secret: String,
    }
}

row! {
    pub struct Key {
        pub id: String,
        pub account: String,
        /// The key's first characters.
        pub hint: String,
        pub created_at: String,
        pub revoked_at: Option<String>,
    }
}

impl Store {
    /// Gives a new key, creating its account if need be.
    pub async fn create_key(&self, account: &str) -> Result<String> {
        let is_plain = |c: char| c.is_alphanumeric() || "-_.@+ ".contains(c);
        if account.is_empty() || account.len() > 100 || account != account.trim() || !account.chars().all(is_plain) {
            return Err(StoreError("an account's name takes 1 to 100 letters, digits, inner spaces and -_.@+".into()));
        }
        let account = account.to_owned();
        self.write(move |sql| create_key(sql, &account)).await
    }

    /// On a database with no account, creates the first and gives its key.
    pub async fn create_first_key(&self) -> Result<Option<String>> {
        self.write_for(Some(FIRST_ACCOUNT.into()), |sql| {
            match sql.one::<String>("SELECT id FROM accounts LIMIT 1", &[])? {
                Some(_) => Ok(None),
                None => create_key(sql, FIRST_ACCOUNT).map(Some),
            }
        })
        .await
    }

    pub async fn keys(&self) -> Result<Vec<Key>> {
        let query = "SELECT keys.id, name, hint, created_at, revoked_at FROM keys
            JOIN accounts ON accounts.id = account ORDER BY keys.id";
        self.read(|sql| sql.all(query, &[])).await
    }

    /// Takes a key or its id, and tells whether there is one.
    pub async fn revoke_key(&self, key_or_id: &str) -> Result<bool> {
        let (hash, id) = (KeyHash::of(key_or_id), key_or_id.to_owned());
        let update = "UPDATE keys SET revoked_at = COALESCE(revoked_at, ?3) WHERE hash = ?1 OR id = ?2";
        self.write(move |sql| Ok(sql.execute(update, &[&hash.0, &id, &now()])? > 0)).await
    }

    pub async fn authenticate(&self, key: KeyHash) -> Result<Option<Caller>> {
        self.read(move |sql| {
            let account =
                sql.one::<String>("SELECT account FROM keys WHERE hash = ?1 AND revoked_at IS NULL", &[&key.0])?;
            Ok(account.map(|account| Caller { account: account.into(), key }))
        })
        .await
    }

    pub async fn account(&self, id: &Arc<str>) -> Result<Account> {
        let id = Arc::clone(id);
        let account =
            self.read(move |sql| sql.one("SELECT name, balance, webhook_secret FROM accounts WHERE id = ?1", &[&id]));
        account.await?.ok_or_else(|| StoreError("an account is missing".into()))
    }
}

fn create_key(sql: &mut dyn Sql, account: &str) -> Result<String> {
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(random::<32>()?));
    let insert = "INSERT INTO accounts (id, name, webhook_secret) VALUES (?1, ?2, ?3) ON CONFLICT (name) DO NOTHING";
    sql.execute(insert, &[&new_id("acc_"), &account, &secret])?;
    let key = format!("{KEY_PREFIX}{}", hex::encode(random::<24>()?));
    let insert = "INSERT INTO keys (hash, id, account, hint, created_at) SELECT ?1, ?2, id, ?3, ?4 FROM accounts WHERE name = ?5";
    sql.execute(insert, &[&KeyHash::of(&key).0, &new_id("key_"), &&key[..KEY_PREFIX.len() + 4], &now(), &account])?;
    Ok(key)
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| StoreError(format!("the system gives no random bytes: {error}")))?;
    Ok(bytes)
}
