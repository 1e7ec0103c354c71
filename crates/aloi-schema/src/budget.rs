//! Bounds the work of validating one reply.
//!
//! `jsonschema` has no budget and cannot be told to stop. But it reads the value through our accessors, so they
//! count steps, and unwind out of the validator once the budget is spent.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;

/// Steps between two looks at the clock. An operation of unknown cost spends this many.
pub(crate) const PERIOD: u32 = 512;
/// The largest honest replies take about a millisecond.
const PROCESSOR_TIME: Duration = Duration::from_millis(250);
/// The processor clock costs a system call, so it is left alone for this long.
const UNTIMED: Duration = Duration::from_millis(10);
/// What an async thread can spare.
const BRIEF: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
enum Clock {
    Off,
    BriefArmed,
    Brief(Instant),
    Expired,
    Armed,
    Wall(Instant),
    /// Processor time, so that a busy machine does not change a verdict.
    Processor(ThreadTime),
}

thread_local! {
    static METER: Meter = const { Meter(AtomicU32::new(0)) };
    static CLOCK: Cell<Clock> = const { Cell::new(Clock::Off) };
    static ERRORS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The work passed its budget.
pub(crate) struct Spent;

/// Runs `work` under one allowance of processor time.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> Result<T, Spent> {
    if !matches!(CLOCK.get(), Clock::Off) {
        return catch_spent(work);
    }
    CLOCK.set(Clock::Armed);
    let result = catch_spent(work);
    CLOCK.set(Clock::Off);
    result
}

/// Runs `work` under a much smaller allowance, and drops its result if that was not enough.
pub(crate) fn briefly<T>(work: impl FnOnce() -> T) -> Option<T> {
    CLOCK.set(Clock::BriefArmed);
    let result = work();
    matches!(CLOCK.replace(Clock::Off), Clock::BriefArmed | Clock::Brief(_)).then_some(result)
}

/// Runs `work`, stopping it once it has built `limit` errors. This is what bounds memory.
pub(crate) fn with_error_limit<T>(limit: usize, work: impl FnOnce() -> T) -> Result<T, Spent> {
    ERRORS_LEFT.set(limit);
    let result = catch_spent(work);
    ERRORS_LEFT.set(usize::MAX);
    result
}

fn catch_spent<T>(work: impl FnOnce() -> T) -> Result<T, Spent> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| match payload.downcast::<Spent>() {
        Ok(spent) => *spent,
        Err(panic) => {
            CLOCK.set(Clock::Off);
            resume_unwind(panic)
        }
    })
}

/// Steps since the last look at the clock. A document has its own, since a thread's costs a call in a shared library.
#[derive(Debug, Default)]
pub(crate) struct Meter(AtomicU32);

impl Clone for Meter {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Meter {
    #[inline(always)]
    pub fn spend(&self, steps: u32) {
        let total = self.0.load(Relaxed) + steps;
        self.0.store(total, Relaxed);
        if total >= PERIOD {
            self.0.store(0, Relaxed);
            check_clock();
        }
    }

    pub fn spend_error(&self) {
        match ERRORS_LEFT.get().checked_sub(1) {
            Some(left) => ERRORS_LEFT.set(left),
            None => give_up(),
        }
        self.spend(PERIOD / 8);
    }
}

pub(crate) fn spend(steps: u32) {
    METER.with(|meter| meter.spend(steps));
}

/// Leaves the validator. Unlike a panic, this prints nothing.
pub(crate) fn give_up() -> ! {
    resume_unwind(Box::new(Spent))
}

#[cold]
fn check_clock() {
    match CLOCK.get() {
        Clock::Brief(start) if start.elapsed() > BRIEF => {
            CLOCK.set(Clock::Expired);
            give_up()
        }
        Clock::Expired => give_up(),
        Clock::BriefArmed => CLOCK.set(Clock::Brief(Instant::now())),
        Clock::Armed => CLOCK.set(Clock::Wall(Instant::now())),
        Clock::Wall(start) if start.elapsed() > UNTIMED => CLOCK.set(Clock::Processor(ThreadTime::now())),
        Clock::Processor(start) if start.elapsed() > PROCESSOR_TIME => give_up(),
        _ => {}
    }
}
