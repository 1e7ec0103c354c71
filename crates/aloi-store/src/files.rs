//! Files. An account keeps each content once, however many uploads and runs name it.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::sql::{Sql, row};
use crate::{Deleted, Result, Store, new_id};

row! {
    #[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
    pub struct File {
        pub id: String,
        pub name: String,
        pub media_type: String,
        /// In bytes.
        pub size: i64,
        pub sha256: String,
    }
}

/// A file on its way in, with its content unless that is already kept.
#[derive(Clone)]
pub struct NewFile {
    pub file: File,
    pub bytes: Option<Bytes>,
}

impl NewFile {
    pub fn new(name: String, media_type: String, bytes: Bytes) -> Self {
        let (size, sha256) = (bytes.len() as i64, hex::encode(Sha256::digest(&bytes)));
        Self { file: File { id: new_id("file_"), name, media_type, size, sha256 }, bytes: Some(bytes) }
    }

    /// A run's own hold on a file's content, which outlasts the file.
    pub fn like(file: &File) -> Self {
        Self { file: File { id: new_id("file_"), ..file.clone() }, bytes: None }
    }
}

/// The writer must have the account to itself, as for [`erase`].
pub(crate) fn insert(sql: &mut dyn Sql, account: &str, run: Option<&str>, new: &NewFile) -> Result<()> {
    let File { id, name, media_type, size, sha256 } = &new.file;
    if let Some(bytes) = &new.bytes
        && sql
            .one::<String>("SELECT sha256 FROM contents WHERE account = ?1 AND sha256 = ?2", &[&account, sha256])?
            .is_none()
    {
        sql.send("INSERT INTO contents (account, sha256, bytes) VALUES (?1, ?2, ?3)", &[&account, sha256, bytes])?;
    }
    let insert =
        "INSERT INTO files (account, id, run, name, media_type, size, sha256) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    sql.send(insert, &[&account, id, &run, name, media_type, size, sha256])
}

/// Erases the files whose `column` is `value`, and the contents that nothing names any more.
pub(crate) fn erase(sql: &mut dyn Sql, account: &str, column: &str, value: &str) -> Result<()> {
    for sha256 in sql.all::<String>(
        &format!("DELETE FROM files WHERE account = ?1 AND {column} = ?2 RETURNING sha256"),
        &[&account, &value],
    )? {
        let delete = "DELETE FROM contents WHERE account = ?1 AND sha256 = ?2 AND NOT EXISTS (SELECT 1 FROM files WHERE account = ?1 AND sha256 = ?2)";
        sql.send(delete, &[&account, &sha256])?;
    }
    Ok(())
}

impl Store {
    pub async fn create_file(&self, account: &Arc<str>, new: NewFile) -> Result<()> {
        let account = Arc::clone(account);
        self.write_for(Some(Arc::clone(&account)), move |sql| insert(sql, &account, None, &new)).await
    }

    pub async fn file(&self, account: &Arc<str>, id: &str) -> Result<Option<File>> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let query = "SELECT id, name, media_type, size, sha256 FROM files WHERE account = ?1 AND id = ?2";
        self.read(move |sql| sql.one(query, &[&account, &id])).await
    }

    pub async fn content(&self, account: &Arc<str>, file: &File) -> Result<Option<Vec<u8>>> {
        let (account, sha256) = (Arc::clone(account), file.sha256.clone());
        self.read(move |sql| {
            sql.one("SELECT bytes FROM contents WHERE account = ?1 AND sha256 = ?2", &[&account, &sha256])
        })
        .await
    }

    /// A run's own file goes only with the run.
    pub async fn delete_file(&self, account: &Arc<str>, id: &str) -> Result<Deleted> {
        let (account, id) = (Arc::clone(account), id.to_owned());
        let delete = self.write_for(Some(Arc::clone(&account)), move |sql| {
            match sql.one::<Option<String>>("SELECT run FROM files WHERE account = ?1 AND id = ?2", &[&account, &id])? {
                None => Ok(Deleted::Missing),
                Some(Some(_)) => Ok(Deleted::InUse),
                Some(None) => erase(sql, &account, "id", &id).map(|()| Deleted::Erased),
            }
        });
        self.scrubbed(delete.await?).await
    }
}
