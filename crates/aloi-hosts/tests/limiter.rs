//! The limiter against models of how hosts refuse, on a simulated clock.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use aloi_hosts::Limiter;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};

/// Makes calls, 64 at a time and with four attempts each. `admits` is given the time and the calls being served.
/// Gives the seconds taken and the most calls served at once.
async fn job(
    limiter: &Arc<Limiter>,
    calls: usize,
    latency: f64,
    admits: impl FnMut(f64, usize) -> bool,
) -> (f64, usize) {
    let (begun, admits, serving, peak) = (Instant::now(), RefCell::new(admits), Cell::new(0), Cell::new(0));
    let random = RefCell::new(fastrand::Rng::with_seed(1));
    let jittered = |seconds: f64| sleep(Duration::from_secs_f64(seconds * (1.0 + random.borrow_mut().f64())));
    let call = async |_| {
        for backoff in [0.25, 0.5, 1.0, 2.0] {
            let (permit, started) = (limiter.acquire(false).await, Instant::now());
            sleep(Duration::from_millis(1)).await;
            if admits.borrow_mut()(begun.elapsed().as_secs_f64(), serving.get()) {
                serving.update(|count| count + 1);
                peak.update(|peak| peak.max(serving.get()));
                jittered(latency).await;
                serving.update(|count| count - 1);
                return limiter.served(started);
            }
            limiter.throttled();
            drop(permit);
            jittered(backoff).await;
        }
        panic!("a call was refused four times, with a latency of {latency}");
    };
    stream::iter(0..calls).for_each_concurrent(64, call).await;
    (begun.elapsed().as_secs_f64(), peak.get())
}

#[tokio::test(start_paused = true)]
async fn it_finds_a_hosts_concurrency_and_recovers() {
    for (slots, latency) in [(1, 0.1), (4, 0.1), (20, 5.0)] {
        let limiter = Limiter::new(50);
        let (seconds, _) = job(&limiter, 500, latency, |_, serving| serving < slots).await;
        assert!(seconds < 500.0 * 1.5 * latency / slots as f64 / 0.8, "{slots} slots took {seconds} s");
        assert_eq!(job(&limiter, 1000, 1.0, |_, _| true).await.1, 50);
    }
}

#[tokio::test(start_paused = true)]
async fn it_keeps_near_a_hosts_rate() {
    let mut slowest = 0.0;
    for latency in [0.0, 0.005, 0.02, 0.06, 0.2, 0.4] {
        let mut window = (0, 0);
        let fixed_window = move |time: f64, _| {
            window = (time as u64, if window.0 == time as u64 { window.1 + 1 } else { 1 });
            window.1 <= 50
        };
        let mut recent = Vec::new();
        let sliding_window = move |time: f64, _| {
            recent.retain(|earlier| time - earlier < 1.0);
            recent.len() < 50 && (recent.push(time), true).1
        };
        let bucket = |size: f64| {
            let (mut tokens, mut filled) = (size, 0.0);
            move |time: f64, _| {
                (tokens, filled) = ((tokens + (time - filled) * 50.0).min(size), time);
                tokens >= 1.0 && (tokens -= 1.0, true).1
            }
        };
        let hosts: [Box<dyn FnMut(f64, usize) -> bool>; 4] =
            [Box::new(fixed_window), Box::new(sliding_window), Box::new(bucket(50.0)), Box::new(bucket(5.0))];
        for (index, host) in hosts.into_iter().enumerate() {
            let (seconds, _) = job(&Limiter::new(256), 2000, latency, host).await;
            println!("host {index} with a latency of {latency}: {:.0}%", 4000.0 / seconds);
            slowest = seconds.max(slowest);
        }
    }
    assert!(slowest < 50.0);
}
