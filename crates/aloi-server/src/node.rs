//! What the routes and the workers of one server share.

use std::sync::Arc;
use std::time::Duration;

use aloi_runtime::{Catalog, Outbound, Schemas};
use aloi_store::{Caller, KeyHash, Store};
use anyhow::Context;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use quick_cache::sync::Cache;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cluster::Cluster;
use crate::work::{Lanes, Purses, Watches};

const KNOWN_KEYS: usize = 4096;
/// In hand at once for one account, over all its lanes.
const RUNS_PER_ACCOUNT: usize = 8192;
const WEBHOOKS_PER_ACCOUNT: usize = 1024;

pub(crate) struct Node {
    pub store: Arc<Store>,
    pub catalog: Catalog,
    pub outbound: Outbound,
    pub schemas: Schemas,
    pub limiter: DefaultKeyedRateLimiter<Arc<str>>,
    /// Keys that were good when last seen.
    pub known_keys: Cache<KeyHash, Caller>,
    pub watches: Arc<Watches>,
    pub purses: Purses,
    pub run_lanes: Arc<Lanes>,
    pub webhook_lanes: Arc<Lanes>,
    pub tasks: TaskTracker,
    pub cluster: Cluster,
    pub retention: Option<Duration>,
    /// No new work starts.
    pub stopping: CancellationToken,
    /// Work in hand is put down.
    pub stopped: CancellationToken,
}

impl Node {
    pub fn new(store: Arc<Store>, catalog: Catalog) -> anyhow::Result<Self> {
        let days = |days: f64| Duration::try_from_secs_f64(days * 86_400.0).ok().filter(|age| !age.is_zero());
        let retention = catalog
            .config()
            .retention_days
            .map(|age| days(age).context("`retention_days` must be above 0; leave it out to keep everything"));
        let retention = retention.transpose()?;
        Ok(Self {
            store,
            outbound: Outbound::new(&catalog.config().outbound)?,
            schemas: Schemas::default(),
            limiter: RateLimiter::keyed(Quota::per_second(catalog.config().requests_per_second)),
            known_keys: Cache::new(KNOWN_KEYS),
            watches: Arc::default(),
            purses: Purses::default(),
            run_lanes: Lanes::new(RUNS_PER_ACCOUNT),
            webhook_lanes: Lanes::new(WEBHOOKS_PER_ACCOUNT),
            tasks: TaskTracker::new(),
            cluster: Cluster::default(),
            retention,
            stopping: CancellationToken::new(),
            stopped: CancellationToken::new(),
            catalog,
        })
    }
}
