//! Admitted schemas, shared by the runs that use them.

use std::sync::Arc;

use aloi_schema::{MAX_SCHEMA_BYTES, Schema, SchemaError};
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

const CACHED: usize = 256;
/// The largest schema, generously indented.
const MAX_KEY_BYTES: usize = 8 * MAX_SCHEMA_BYTES;

pub struct Schemas {
    admitted: Cache<String, Arc<Schema>>,
    /// Callers choose what a schema costs, so they get no more threads than there are cores.
    pub cores: Semaphore,
}

impl Default for Schemas {
    fn default() -> Self {
        Self {
            admitted: Cache::new(CACHED),
            cores: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
        }
    }
}

impl Schemas {
    pub async fn admit(&self, text: &str) -> Result<Arc<Schema>, SchemaError> {
        let compile = async {
            let (_core, text) = (self.cores.acquire().await, text.to_owned());
            let admitted = tokio::task::spawn_blocking(move || Schema::from_text(&text).map(Arc::new)).await;
            admitted.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
        };
        if text.len() > MAX_KEY_BYTES { compile.await } else { self.admitted.get_or_insert_async(text, compile).await }
    }
}
