//! The purse of each account and batch that has calls in flight.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aloi_run::{Halt, Hold, Purse};
use aloi_store::Store;

use super::persist;

#[derive(Default)]
pub(crate) struct Purses(Mutex<HashMap<String, Arc<Purse>>>);

impl Purses {
    fn of(&self, owner: &str) -> Arc<Purse> {
        let mut purses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !purses.contains_key(owner) {
            purses.retain(|_, purse| Arc::strong_count(purse) > 1);
            purses.insert(owner.to_owned(), Arc::default());
        }
        Arc::clone(&purses[owner])
    }

    pub(super) async fn reserve(&self, store: &Store, account: &Arc<str>, estimate: u64) -> Result<Option<Hold>, Halt> {
        let balance = || async { Ok(persist(|| store.account(account)).await.balance) };
        self.of(account).reserve(estimate, balance, Halt::InsufficientCredits).await
    }

    pub(super) async fn reserve_in_batch(
        &self,
        store: &Store,
        account: &Arc<str>,
        batch: &str,
        estimate: u64,
    ) -> Result<Option<Hold>, Halt> {
        self.of(batch).reserve(estimate, || persist(|| store.batch_credits(account, batch)), Halt::BudgetExceeded).await
    }
}
