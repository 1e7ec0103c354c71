//! The files that runs make.

use std::sync::Arc;

use aloi_run::Artifact;

use crate::sql::{Sql, row};
use crate::{Result, Store};

row! {
    pub struct File {
        pub name: String,
        pub media_type: String,
        pub content: Vec<u8>,
    }
}

pub(crate) fn insert(sql: &mut dyn Sql, account: &str, run: &str, artifact: &Artifact) -> Result<()> {
    let Artifact { id, name, media_type, content, .. } = artifact;
    let insert = "INSERT INTO files (account, id, run, name, media_type, content) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
    sql.send(insert, &[&account, id, &run, name, media_type, content])
}

impl Store {
    pub async fn file(&self, account: &Arc<str>, id: &str) -> Result<Option<File>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let query = "SELECT name, media_type, content FROM files WHERE account = ?1 AND id = ?2";
        self.read(move |sql| sql.one(query, &[&account, &id])).await
    }
}
