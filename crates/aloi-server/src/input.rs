//! A run's input as it is stored: its texts, and the names of its files' contents.

use std::collections::HashMap;
use std::sync::Arc;

use aloi_source::{Input, Part, SentPart};
use aloi_store::{File, NewFile, Store, StoreError, is_id};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::http::{ApiError, FileId};

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub(crate) enum StoredInput {
    Text(String),
    Parts(Vec<StoredPart>),
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum StoredPart {
    Text { text: String },
    File(File),
}

impl Default for StoredInput {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

/// Text, or a list of parts.
#[derive(ToSchema)]
#[serde(untagged)]
#[schema(as = Input)]
#[expect(dead_code, reason = "describes what `SentPart` reads")]
pub(crate) enum SentInput {
    Text(String),
    Parts(Vec<InputPart>),
}

/// `text`; or a `file` with a `name` and its `data` in base64, or with the `id` of an upload.
#[derive(ToSchema)]
#[expect(dead_code, reason = "describes what `SentPart` reads")]
pub(crate) struct InputPart {
    #[schema(pattern = "^(text|file)$")]
    r#type: String,
    text: Option<String>,
    name: Option<String>,
    data: Option<String>,
    id: Option<String>,
}

pub(crate) fn new_file(name: String, bytes: Bytes) -> NewFile {
    tokio::task::block_in_place(|| {
        NewFile::new(name.clone(), Part::from_file(name, bytes.clone()).media_type().into(), bytes)
    })
}

/// Reads the inputs of one request.
pub(crate) struct InputReader<'a> {
    store: &'a Store,
    account: &'a Arc<str>,
    uploads: HashMap<String, File>,
}

impl<'a> InputReader<'a> {
    pub fn new(store: &'a Store, account: &'a Arc<str>) -> Self {
        Self { store, account, uploads: HashMap::new() }
    }

    /// `name` is the input's own, in messages.
    pub async fn read(
        &mut self,
        name: impl Fn() -> String,
        json: &RawValue,
    ) -> Result<(StoredInput, Vec<NewFile>), ApiError> {
        let (mut parts, mut files) = (Vec::new(), Vec::new());
        for sent in SentPart::read_all(json.get()).map_err(|problem| ApiError::invalid(&name(), problem))? {
            let new = match sent {
                SentPart::Text(text) => {
                    parts.push(StoredPart::Text { text });
                    continue;
                }
                SentPart::Inline { name, bytes } => new_file(name, bytes),
                SentPart::Stored { id } => NewFile::like(self.upload(id).await?),
            };
            parts.push(StoredPart::File(new.file.clone()));
            files.push(new);
        }
        match &mut parts[..] {
            parts if parts.iter().all(|part| matches!(part, StoredPart::Text { text } if text.trim().is_empty())) => {
                Err(ApiError::invalid(&name(), "is empty"))
            }
            [StoredPart::Text { text }] if json.get().starts_with('"') => {
                Ok((StoredInput::Text(std::mem::take(text)), files))
            }
            _ => Ok((StoredInput::Parts(parts), files)),
        }
    }

    async fn upload(&mut self, id: String) -> Result<&File, ApiError> {
        if !self.uploads.contains_key(&id) && is_id(FileId::PREFIX, &id) {
            self.uploads.extend(self.store.file(self.account, &id).await?.map(|file| (id.clone(), file)));
        }
        self.uploads.get(&id).ok_or_else(FileId::missing)
    }
}

impl StoredInput {
    /// For another run of the same input: has it hold the files for itself.
    pub fn hold_again(&mut self) -> Vec<NewFile> {
        let Self::Parts(parts) = self else { return Vec::new() };
        let files =
            parts.iter_mut().filter_map(|part| if let StoredPart::File(file) = part { Some(file) } else { None });
        let hold = |file: &mut File| {
            let new = NewFile::like(file);
            file.id.clone_from(&new.file.id);
            new
        };
        files.map(hold).collect()
    }

    pub async fn load(&self, store: &Store, account: &Arc<str>) -> Result<Input, StoreError> {
        let parts = match self {
            Self::Text(text) => return Ok(text.clone().into()),
            Self::Parts(parts) => parts,
        };
        let mut input = Input::default();
        for part in parts {
            input.0.push(match part {
                StoredPart::Text { text } => Part::Text { name: None, text: text.clone() },
                // An upload that was deleted while the run was being created fails the run, as an empty file.
                StoredPart::File(file) => {
                    let bytes = store.content(account, file).await?.unwrap_or_default().into();
                    tokio::task::block_in_place(|| Part::from_file(file.name.clone(), bytes))
                }
            });
        }
        Ok(input)
    }
}
