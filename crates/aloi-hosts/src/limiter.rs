//! How many calls a provider is sent at once, and how often. Both fall on a 429, and grow back with each success.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const SECOND: Duration = Duration::from_secs(1);
const GIVING_WAY: Duration = Duration::from_millis(10);
/// A provider that has been left alone this long gets a fresh start.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(5);
/// Calls a second: where pacing starts if nothing is known, and where it ends.
const FIRST_RATE: f64 = 10.0;
const UNPACED_RATE: f64 = 2000.0;

pub struct Limiter {
    maximum: usize,
    /// The calls that someone waits for, then those in the background.
    lines: [Line; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct Line {
    turn: tokio::sync::Mutex<()>,
    freed: Notify,
}

/// How many of a provider's slots may go to calls in the background.
pub fn background_share(slots: usize) -> usize {
    (slots * 3 / 4).max(1)
}

struct State {
    in_flight: usize,
    concurrency: Option<Allowance>,
    /// Calls a second, for a host whose refusals concurrency does not explain.
    rate: Option<Allowance>,
    next_start: Instant,
    last_end: Instant,
    last_refusal: Instant,
    /// Refusals with no success in between.
    refusals: u32,
    /// Successes among the calls that started after the last refusal.
    streak: f64,
    /// The most calls that were in flight at two of those successes, lowest first.
    crowds: [usize; 2],
    /// When the last second's successes came.
    served: VecDeque<Instant>,
}

/// Returns quickly to the level that last worked, stays near it, then grows ever faster, as TCP's CUBIC does.
#[derive(Clone, Copy)]
struct Allowance {
    floor: f64,
    level: f64,
}

impl Allowance {
    fn after(self, streak: f64) -> f64 {
        let beyond = streak - (self.level - self.floor);
        if beyond <= 0.0 {
            self.floor + streak
        } else {
            self.level * (1.0 + (beyond / self.level.max(4.0) / 8.0).powi(3))
        }
    }
}

/// Room for one call, given back when it is dropped.
pub struct Permit(Arc<Limiter>);

impl Limiter {
    pub fn new(maximum: usize) -> Arc<Self> {
        let now = Instant::now();
        let state = State {
            in_flight: 0,
            concurrency: None,
            rate: None,
            next_start: now,
            last_end: now,
            last_refusal: now,
            refusals: 0,
            streak: 0.0,
            crowds: [0; 2],
            served: VecDeque::new(),
        };
        Arc::new(Self { maximum, lines: Default::default(), state: Mutex::new(state) })
    }

    /// The callers of each line are let in in the order that they came.
    pub async fn acquire(self: &Arc<Self>, background: bool) -> Permit {
        let line = &self.lines[usize::from(background)];
        let _turn = line.turn.lock().await;
        loop {
            let refused = match background {
                true if self.lines[0].turn.try_lock().is_err() => Err(Some(Instant::now() + GIVING_WAY)),
                true => self.state().start(background_share(self.maximum)),
                false => self.state().start(self.maximum),
            };
            match refused {
                Ok(()) => return Permit(Arc::clone(self)),
                Err(Some(time)) => drop(timeout_at(time, line.freed.notified()).await),
                Err(None) => line.freed.notified().await,
            }
        }
    }

    /// A call that started at this time was served.
    pub fn served(&self, started: Instant) {
        let (mut state, now) = (self.state(), Instant::now());
        state.forget_before(now);
        state.served.push_back(now);
        if started >= state.last_refusal {
            (state.streak, state.refusals) = (state.streak + 1.0, 0);
            state.crowds[0] = state.crowds[0].max(state.in_flight);
            state.crowds.sort_unstable();
        }
    }

    /// A call, whose permit is still held, was refused with a 429.
    pub fn throttled(&self) {
        let (mut state, now) = (self.state(), Instant::now());
        let (others, is_first) = (state.in_flight.saturating_sub(1) as f64, state.refusals == 0);
        // The host has just served this many at once, so it is their rate that it minds.
        let was_too_fast = state.in_flight <= std::mem::take(&mut state.crowds)[0];
        let floor = others + f64::from(was_too_fast || others == 0.0);
        let level = state.concurrency.filter(|_| !is_first).map_or(floor, |known| known.level.max(floor));
        if others == 0.0 || was_too_fast || state.rate.is_some() {
            state.forget_before(now);
            let measured = 0.9 * state.served.len() as f64;
            state.rate = Some(match state.rate {
                None => Allowance { floor: measured.max(FIRST_RATE), level: UNPACED_RATE },
                Some(known) if is_first => {
                    let rate = known.after(state.streak);
                    let level = measured.clamp(rate / 2.0, rate * 0.9).max(1.0);
                    Allowance { floor: level, level }
                }
                Some(known) => known,
            });
        }
        if others == 0.0 {
            // Each attempt at a host that takes nothing uses up one of some run's four.
            state.next_start = now + (Duration::from_millis(20) * (1 << state.refusals.min(6))).min(SECOND);
        }
        state.concurrency = Some(Allowance { floor, level });
        (state.last_refusal, state.streak) = (now, 0.0);
        state.refusals = if others == 0.0 { state.refusals + 1 } else { state.refusals.max(1) };
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// If no call may start, the error says when to ask again; with no time, when another call ends.
    fn start(&mut self, maximum: usize) -> Result<(), Option<Instant>> {
        let now = Instant::now();
        if self.in_flight == 0 && now - self.last_end > FORGOTTEN_AFTER {
            (self.concurrency, self.rate, self.refusals) = (None, None, 0);
        }
        let allowed =
            self.concurrency.map_or(maximum, |allowance| (allowance.after(self.streak) as usize).min(maximum));
        if self.in_flight >= allowed {
            return Err(None);
        }
        if now < self.next_start {
            return Err(Some(self.next_start));
        }
        self.rate.take_if(|rate| rate.after(self.streak) >= UNPACED_RATE);
        if let Some(rate) = self.rate {
            // A timer is always a little late, and the next call makes up for that.
            let gap = SECOND.div_f64(rate.after(self.streak));
            self.next_start = (self.next_start + gap).max(now + gap.saturating_sub(Duration::from_millis(5)));
        }
        self.in_flight += 1;
        Ok(())
    }

    fn forget_before(&mut self, now: Instant) {
        while self.served.pop_front_if(|time| now - *time > SECOND).is_some() {}
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.0.state();
        (state.in_flight, state.last_end) = (state.in_flight - 1, Instant::now());
        self.0.lines.iter().for_each(|line| line.freed.notify_one());
    }
}
