//! Lets a metered account have only as many calls in flight as its balance covers by estimate, and at least one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use aloi_run::Halt;
use aloi_store::Store;
use tokio::sync::watch;

use super::persist;

/// A grant comes from another process, which wakes nobody.
const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Purses(Mutex<HashMap<Arc<str>, Arc<Purse>>>);

#[derive(Default)]
struct Purse {
    line: tokio::sync::Mutex<()>,
    /// The calls in flight, and their estimates.
    held: watch::Sender<(usize, i128)>,
}

/// Kept until its call's debit is on disk.
pub(super) struct Hold {
    purse: Arc<Purse>,
    estimate: i128,
}

impl Purses {
    /// `None` for an unmetered account.
    pub(super) async fn reserve(&self, store: &Store, account: &Arc<str>, estimate: u64) -> Result<Option<Hold>, Halt> {
        let purse =
            Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(Arc::clone(account)).or_default());
        let (_turn, mut changes, estimate) = (purse.line.lock().await, purse.held.subscribe(), i128::from(estimate));
        loop {
            // Read before the balance: a call that ends in between is then counted twice, never not at all.
            let (calls, held) = *changes.borrow_and_update();
            match persist(|| store.account(account)).await.balance {
                None => return Ok(None),
                Some(..=0) => return Err(Halt::InsufficientCredits),
                Some(balance) if calls == 0 || held + estimate <= balance.into() => {
                    purse.held.send_modify(|held| *held = (held.0 + 1, held.1 + estimate));
                    return Ok(Some(Hold { purse: Arc::clone(&purse), estimate }));
                }
                Some(_) => drop(tokio::time::timeout(POLL, changes.changed()).await),
            }
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.purse.held.send_modify(|held| *held = (held.0 - 1, held.1 - self.estimate));
    }
}
