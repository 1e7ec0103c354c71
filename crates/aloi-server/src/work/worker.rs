//! Drives one claimed run, with the database as its journal.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use aloi_model::FailureKind;
use aloi_run::{Halt, Hold, Journal, Outcome, OutputMode, Spec, Step, TextEvent, drive};
use aloi_runtime::RunTools;
use aloi_store::{Claim, Progress, Recorded, Run};
use futures_util::FutureExt;

use super::lanes::Place;
use super::webhooks::Outgoing;
use super::{Watch, persist};
use crate::node::Node;
use crate::profile::Contacts;
use crate::telemetry;

pub(super) struct Worker {
    pub node: Arc<Node>,
    pub claim: Claim,
    pub run: Run,
    pub watch: Watch,
    pub contacts: Contacts,
    /// False only where the last write showed the account to be unmetered.
    pub metered: bool,
    pub place: Option<Place>,
}

struct Keeper<'a> {
    worker: Worker,
    spec: &'a Spec,
    /// On the batch's budget and on the account's balance.
    holds: [Option<Hold>; 2],
}

/// The run was claimed again, by another worker.
struct Stale;

impl Worker {
    /// With a `halt`, the run ends on it at once.
    pub async fn work(mut self, mut spec: Spec, mut steps: Vec<Step>, mut halt: Option<Halt>) {
        let (node, watch) = (Arc::clone(&self.node), Arc::clone(&self.watch));
        spec.background = self.run.batch.is_some();
        if self.run.started_at.is_some() {
            watch.start(if spec.settings.output_mode == OutputMode::Direct { "" } else { spec.text(&steps) });
        }
        watch.tell_of_tools(&steps, false);
        let (tools, Claim { account, run, .. }) = (std::mem::take(&mut self.contacts.tools), self.claim.clone());
        let secret = if tools.is_empty() {
            String::new()
        } else {
            persist(|| node.store.account(&account)).await.webhook_secret
        };
        let toolbox = RunTools::new(&tools, &node.outbound, &node.schemas, &run, secret);
        let mut keeper = Keeper { worker: self, spec: &spec, holds: [None, None] };
        loop {
            let halted = async {
                match halt {
                    Some(halt) => halt,
                    None => watch.cancelled().map(|()| Halt::Cancelled).await,
                }
            };
            let driving =
                AssertUnwindSafe(drive(&spec, &mut steps, &node.catalog, &toolbox, &mut keeper, halted)).catch_unwind();
            match node.stopped.run_until_cancelled(driving).await {
                Some(Err(_panic)) if halt.is_none() => halt = Some(Halt::Crashed),
                Some(Ok(_)) => return,
                // Left unreleased, it is taken back at the next start all the same.
                _ => return drop(node.store.release(keeper.worker.claim).await),
            }
        }
    }
}

impl Journal for Keeper<'_> {
    type Error = Stale;

    async fn reserve(&mut self, credits: u64) -> Result<(), Halt> {
        let Worker { node, claim, run, metered, .. } = &self.worker;
        if let Some(batch) = &run.batch {
            self.holds[0] = Box::pin(node.purses.reserve_in_batch(&node.store, &claim.account, batch, credits)).await?;
        }
        if *metered {
            self.holds[1] = Box::pin(node.purses.reserve(&node.store, &claim.account, credits)).await?;
        }
        Ok(())
    }

    async fn record(&mut self, steps: &[Step], outcome: Option<&Outcome>) -> Result<(), Stale> {
        let Worker { node, claim, run, watch, contacts, metered, place } = &mut self.worker;
        run.advance(self.spec.text(steps), steps, outcome);
        let webhook = contacts
            .webhook_url
            .as_ref()
            .filter(|_| outcome.is_some() && run.batch.is_none())
            .map(|url| Outgoing::new(node, &claim.account, url));
        if let Some(Step::Failed { cause: FailureKind::SchemaUnsupported, model, .. }) = steps.last() {
            Box::pin(node.share_unstructured(model)).await;
        }
        let progress = Progress::new(claim, steps, run, webhook.as_ref().map(|webhook| webhook.row.clone()));
        match persist(|| node.store.record(Arc::clone(&progress))).await {
            Recorded::Kept { metered: now } => *metered = now,
            Recorded::Stale => return Err(Stale),
        }
        self.holds = [None, None];
        watch.tell_of_tools(steps, outcome.is_some());
        steps.last().into_iter().for_each(telemetry::count_step);
        if outcome.is_some() {
            // Before anyone hears of the end, so that their next run finds the room.
            *place = None;
            telemetry::count_ending(run);
            watch.end(progress.object.clone());
            webhook.into_iter().for_each(|webhook| webhook.go(node, &run.id));
        }
        Ok(())
    }

    fn text(&mut self, event: TextEvent<'_>) {
        self.worker.watch.write(event);
    }
}
