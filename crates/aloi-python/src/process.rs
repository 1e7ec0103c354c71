//! What the calls of one process share: a runtime, and the models with their connections.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use aloi_runtime::{Catalog, Config};
use pyo3::prelude::*;
use tokio::runtime::{Builder, Handle, Runtime};

use crate::objects::value_error;

/// Locked only under the GIL, so never at the moment of a `fork`.
static SHARED: Mutex<Option<Shared>> = Mutex::new(None);

struct Shared {
    process: u32,
    runtime: Runtime,
    catalog: Option<(Surroundings, Arc<Catalog>)>,
}

/// All that a catalog was made from. A notebook may set a key, or edit the file, between two calls.
#[derive(PartialEq)]
struct Surroundings {
    file: Option<Vec<u8>>,
    variables: Vec<(OsString, OsString)>,
}

impl Surroundings {
    fn now(file: Option<&Path>, config: &Config) -> Self {
        let is_read = |name: &str| {
            name.starts_with("ALOI_")
                || name.starts_with("HF_")
                || Catalog::presets()
                    .any(|preset| preset.api_key_env.contains(&name) || preset.base_url_env == Some(name))
                || config.providers.values().any(|provider| provider.api_key_env.as_deref() == Some(name))
        };
        let variables = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_read)).collect();
        Self { file: std::fs::read(file.unwrap_or(Path::new(Config::DEFAULT_FILE))).ok(), variables }
    }
}

pub(crate) fn shared(_: Python<'_>) -> PyResult<(Handle, Arc<Catalog>)> {
    let (mut slot, process) = (SHARED.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    // A child has none of its parent's threads, and must not close its parent's connections.
    std::mem::forget(slot.take_if(|shared| shared.process != process));
    let shared = match &mut *slot {
        Some(shared) => shared,
        // One worker is enough: whatever is slow goes to a thread of its own.
        none => {
            let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("aloi").enable_all().build()?;
            none.insert(Shared { process, runtime, catalog: None })
        }
    };
    let file = std::env::var_os("ALOI_CONFIG").map(PathBuf::from);
    let catalog = match &shared.catalog {
        Some((seen, catalog)) if *seen == Surroundings::now(file.as_deref(), catalog.config()) => catalog,
        _ => {
            let config = Config::load(file.as_deref()).map_err(value_error)?;
            let seen = Surroundings::now(file.as_deref(), &config);
            let catalog = Catalog::new(config, Arc::new(aloi::Bar::default())).map_err(value_error)?;
            &shared.catalog.insert((seen, Arc::new(catalog))).1
        }
    };
    Ok((shared.runtime.handle().clone(), Arc::clone(catalog)))
}
