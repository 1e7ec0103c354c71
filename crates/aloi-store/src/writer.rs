//! One thread makes every write. Whatever is waiting shares a transaction, and so one flush of the disk.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

use crate::sql::Sql;
use crate::{Result, StoreError};

const MAX_GROUP: usize = 512;
/// Under load, a group waits this long for company. With the timer's slack, that is within a millisecond.
const FILL: Duration = Duration::from_micros(900);
/// A group of this size shows load.
const BUSY_GROUP: usize = 3;

trait Command: Send {
    fn lock(&self) -> Option<&str>;
    fn apply(&mut self, sql: &mut dyn Sql) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Pending<F, T> {
    lock: Option<Arc<str>>,
    command: F,
    value: Option<T>,
    caller: oneshot::Sender<Result<T>>,
}

impl<F: FnMut(&mut dyn Sql) -> Result<T> + Send, T: Send> Command for Pending<F, T> {
    fn lock(&self) -> Option<&str> {
        self.lock.as_deref()
    }

    fn apply(&mut self, sql: &mut dyn Sql) -> Result<()> {
        self.value = Some((self.command)(sql)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let _ = self.caller.send(committed.and(self.value.ok_or_else(stopped)));
    }
}

enum Job {
    Command(Box<dyn Command>),
    Scrub(oneshot::Sender<Result<()>>),
}

pub(crate) struct Writer {
    jobs: Option<mpsc::Sender<Job>>,
    failing: Arc<AtomicBool>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Writer {
    pub fn start(mut connection: Box<dyn Sql>) -> Self {
        let ((jobs, waiting), failing) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let flag = Arc::clone(&failing);
        let thread = std::thread::spawn(move || serve(connection.as_mut(), &waiting, &flag));
        Self { jobs: Some(jobs), failing, thread: Some(thread) }
    }

    pub fn is_failing(&self) -> bool {
        self.failing.load(Ordering::Relaxed)
    }

    pub async fn submit<T: Send + 'static>(
        &self,
        lock: Option<Arc<str>>,
        command: impl FnMut(&mut dyn Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.ask(|caller| Job::Command(Box::new(Pending { lock, command, value: None, caller }))).await
    }

    pub async fn scrub(&self) -> Result<()> {
        self.ask(Job::Scrub).await
    }

    async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<Result<T>>) -> Job) -> Result<T> {
        let (caller, answer) = oneshot::channel();
        self.jobs.as_ref().and_then(|jobs| jobs.send(job(caller)).ok()).ok_or_else(stopped)?;
        answer.await.map_err(|_| stopped())?
    }
}

/// Closing the last connection folds the log into the database's file.
impl Drop for Writer {
    fn drop(&mut self) {
        self.jobs = None;
        self.thread.take().map(std::thread::JoinHandle::join);
    }
}

fn serve(sql: &mut dyn Sql, waiting: &mpsc::Receiver<Job>, failing: &AtomicBool) {
    let mut was_busy = false;
    loop {
        if was_busy {
            std::thread::sleep(FILL);
        }
        let Ok(first) = waiting.recv() else { return };
        let (mut group, mut scrubs) = (Vec::new(), Vec::new());
        for job in std::iter::once(first).chain(waiting.try_iter()).take(MAX_GROUP) {
            match job {
                Job::Command(command) => group.push(command),
                Job::Scrub(caller) => scrubs.push(caller),
            }
        }
        was_busy = (BUSY_GROUP..MAX_GROUP).contains(&group.len());
        commit(sql, group, failing);
        if !scrubs.is_empty() {
            let scrubbed = sql.scrub();
            scrubs.into_iter().for_each(|caller| drop(caller.send(scrubbed.clone())));
        }
    }
}

fn commit(sql: &mut dyn Sql, mut group: Vec<Box<dyn Command>>, failing: &AtomicBool) {
    let mut began = false;
    // Taken first and in one order, so that no two nodes wait for each other.
    let locks: BTreeSet<String> = group.iter().filter_map(|command| command.lock().map(String::from)).collect();
    let committed = sql.transaction(&locks.iter().map(String::as_str).collect::<Vec<_>>(), |sql| {
        began = true;
        group.iter_mut().try_for_each(|command| command.apply(sql))
    });
    if committed.is_err() && began && !sql.is_lost() && group.len() > 1 {
        // One command's failure must not be its neighbours'.
        return group.into_iter().for_each(|command| commit(sql, vec![command], failing));
    }
    failing.store(committed.is_err(), Ordering::Relaxed);
    group.into_iter().for_each(|command| command.answer(committed.clone()));
}

fn stopped() -> StoreError {
    StoreError("the database's writer has stopped".into())
}
