//! Lets only as many calls be in flight as some credits cover by estimate, and always at least one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::Halt;

/// Credits may be granted by another process, which wakes nobody.
const POLL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Purse {
    line: tokio::sync::Mutex<()>,
    /// The calls in flight, and their estimates.
    held: watch::Sender<(usize, i128)>,
}

/// Kept until its call's cost has been taken from the credits.
pub struct Hold {
    purse: Arc<Purse>,
    estimate: i128,
}

impl Purse {
    /// `credits` tells how many are left, if there is a limit. With none left, the call is refused with `spent`.
    pub async fn reserve<F>(
        self: &Arc<Self>,
        estimate: u64,
        credits: impl Fn() -> F,
        spent: Halt,
    ) -> Result<Option<Hold>, Halt>
    where
        F: Future<Output = Result<Option<i64>, Halt>>,
    {
        let (_turn, mut changes, estimate) = (self.line.lock().await, self.held.subscribe(), i128::from(estimate));
        loop {
            // Read before the credits: a call that ends in between is then counted twice, never not at all.
            let (calls, held) = *changes.borrow_and_update();
            match credits().await? {
                None => return Ok(None),
                Some(..=0) => return Err(spent),
                Some(left) if calls == 0 || held + estimate <= left.into() => {
                    self.held.send_modify(|held| *held = (held.0 + 1, held.1 + estimate));
                    return Ok(Some(Hold { purse: Arc::clone(self), estimate }));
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
