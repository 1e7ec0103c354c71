//! Downloads a model from Hugging Face into the user's cache. A stopped download goes on where it was.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use aloi_model::Progress;
use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Client, ClientBuilder, Response, StatusCode};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const SMALL_FILES: [&str; 5] =
    ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];
/// Written last: a folder that has it, and the files that it lists, is whole.
const MANIFEST: &str = "manifest.json";

pub(crate) enum Source {
    Repository(String),
    Folder(PathBuf),
}

impl Source {
    pub fn named(name: &str) -> Result<Self> {
        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if Path::new(name).join("config.json").is_file() {
            Ok(Self::Folder(name.into()))
        } else if name.split_once('/').is_some_and(|(owner, repository)| is_word(owner) && is_word(repository)) {
            Ok(Self::Repository(name.into()))
        } else {
            bail!("`{name}` is neither OWNER/REPO on Hugging Face nor a folder with a config.json")
        }
    }
}

#[derive(Clone)]
pub struct Hub {
    pub(crate) cache: PathBuf,
    pub(crate) progress: Arc<dyn Progress>,
    client: fn() -> ClientBuilder,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    path: String,
    size: u64,
    lfs: Option<Checksum>,
}

#[derive(Serialize, Deserialize)]
struct Checksum {
    oid: String,
}

impl Entry {
    fn is_weights(&self) -> bool {
        self.path.starts_with("model") && self.path.ends_with(".safetensors") && !self.path.contains(['/', '\\'])
    }

    fn is_in(&self, folder: &Path) -> bool {
        fs::metadata(folder.join(&self.path)).is_ok_and(|file| file.len() == self.size)
    }
}

impl Hub {
    /// With no `cache`, models go under the user's cache folder.
    pub fn new(cache: Option<PathBuf>, client: fn() -> ClientBuilder, progress: Arc<dyn Progress>) -> Result<Self> {
        let cache = cache.or_else(|| Some(dirs::cache_dir()?.join("aloi")));
        Ok(Self {
            cache: cache.context("there is no home folder to keep models in; set ALOI_CACHE_DIR")?,
            progress,
            client,
        })
    }

    /// The folder that holds the model. The network is used only if something is missing from it.
    pub(crate) async fn fetch(&self, source: &Source) -> Result<PathBuf> {
        let repository = match source {
            Source::Folder(folder) => return Ok(folder.clone()),
            Source::Repository(repository) => repository,
        };
        let folder = self.cache.join("models").join(repository);
        let manifest =
            fs::read(folder.join(MANIFEST)).ok().and_then(|json| serde_json::from_slice::<Vec<Entry>>(&json).ok());
        if !manifest.is_some_and(|entries| entries.iter().all(|entry| entry.is_in(&folder))) {
            let downloaded = self.download(repository, &folder).await;
            self.progress.end();
            downloaded.with_context(|| format!("cannot download {repository}"))?;
        }
        Ok(folder)
    }

    async fn download(&self, repository: &str, folder: &Path) -> Result<()> {
        let endpoint = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let endpoint = endpoint.trim_end_matches('/');
        let client = (self.client)().read_timeout(Duration::from_secs(300)).build()?;
        let listing = get(&client, &format!("{endpoint}/api/models/{repository}/tree/main"), 0).await?;
        let listing = listing.bytes().await.map_err(interrupted)?;
        let mut entries: Vec<Entry> = serde_json::from_slice(&listing).context("the hub sent no list of files")?;
        entries.retain(|entry| SMALL_FILES.contains(&entry.path.as_str()) || entry.is_weights());
        ensure!(entries.iter().any(Entry::is_weights), "it has no model.safetensors, the only weights that aloi reads");

        let unwritable = || format!("cannot write to {}; set ALOI_CACHE_DIR to another folder", folder.display());
        let lock =
            fs::create_dir_all(folder).and_then(|()| File::create(folder.join(".lock"))).with_context(unwritable)?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        let url = |entry: &Entry| format!("{endpoint}/{repository}/resolve/main/{}", entry.path);
        let missing = || entries.iter().filter(|entry| !entry.is_in(folder));
        // The configuration comes first, so that a model that cannot run is refused before its weights are fetched.
        if let Some(entry) = missing().find(|entry| entry.path == "config.json") {
            self.download_file(&client, &url(entry), entry, folder).await?;
        }
        crate::network::Architecture::read(folder)?;
        let bytes: u64 = missing().map(|entry| entry.size).sum();
        let task = format!("Downloading {repository} ({:.1} GB, once) to {}", bytes as f64 / 1e9, folder.display());
        self.progress.begin(&task, bytes);
        for entry in missing() {
            self.download_file(&client, &url(entry), entry, folder).await?;
        }
        fs::write(folder.join(MANIFEST), serde_json::to_vec(&entries)?).with_context(unwritable)
    }

    async fn download_file(&self, client: &Client, url: &str, entry: &Entry, folder: &Path) -> Result<()> {
        let partial = folder.join(format!("{}.partial", entry.path));
        let unwritable = || format!("cannot write {}", partial.display());
        let mut file = File::options().read(true).append(true).create(true).open(&partial).with_context(unwritable)?;
        // Only a checksum can vouch for bytes that an earlier attempt left.
        let kept = Some(file.metadata()?.len()).filter(|&kept| entry.lfs.is_some() && kept < entry.size).unwrap_or(0);
        let mut response = get(client, url, kept).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0)?;
        }
        self.progress.advance(file.metadata()?.len());
        while let Some(chunk) = response.chunk().await.map_err(interrupted)? {
            file.write_all(&chunk).with_context(unwritable)?;
            self.progress.advance(chunk.len() as u64);
        }
        ensure!(file.metadata()?.len() >= entry.size, "{} was cut short; run again to go on from there", entry.path);
        let digest = tokio::task::spawn_blocking(move || file.sync_all().and_then(|()| sha256(&mut file))).await??;
        if entry.lfs.as_ref().is_some_and(|checksum| checksum.oid != digest) {
            fs::remove_file(&partial)?;
            bail!("{} arrived damaged and was removed; run again", entry.path);
        }
        Ok(fs::rename(&partial, folder.join(&entry.path))?)
    }
}

async fn get(client: &Client, url: &str, from: u64) -> Result<Response> {
    let mut request = client.get(url);
    if from > 0 {
        request = request.header("range", format!("bytes={from}-"));
    }
    if let Some(token) = std::env::var("HF_TOKEN").ok().filter(|token| !token.is_empty()) {
        request = request.bearer_auth(token);
    }
    let response = request.send().await.map_err(|error| {
        anyhow!("the hub cannot be reached ({}); check the network and run again", anyhow!(error).root_cause())
    })?;
    match response.status().as_u16() {
        200..300 => Ok(response),
        401 | 403 | 404 => {
            bail!("the hub has no such model open to you; check its name, or set HF_TOKEN if it is gated")
        }
        status => bail!("the hub answered HTTP {status}; run again later"),
    }
}

fn interrupted(error: reqwest::Error) -> anyhow::Error {
    anyhow!("the connection broke ({}); run again to go on from there", anyhow!(error).root_cause())
}

fn sha256(file: &mut File) -> std::io::Result<String> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 20]);
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            read => hasher.update(&buffer[..read]),
        }
    }
}

/// Reads one of a model's JSON files.
pub(crate) fn read_json<T: serde::de::DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let path = folder.join(name);
    let read = || -> Result<T> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
    read().with_context(|| format!("cannot read {}", path.display()))
}
