//! Uses `tracing`, with weft's layer beside one that counts. It prints the count.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fmt, thread};

use tracing::{field, info, info_span, warn, Event, Instrument, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use weft_test_programs::{poll_once, run_all, Task, Turns};

static COUNT: AtomicUsize = AtomicUsize::new(0);

struct Counting;

impl<S: Subscriber> Layer<S> for Counting {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        COUNT.fetch_add(1, Ordering::Relaxed);
    }
}

struct Broken;

impl fmt::Debug for Broken {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Err(fmt::Error)
    }
}

#[inline(never)]
fn nap() {
    info_span!("nap").in_scope(|| thread::sleep(Duration::from_millis(100)));
}

#[rustfmt::skip]
fn with_many_fields() {
    info!(a = 0, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7, i = 8, j = 9, k = 10, l = 11,
          m = 12, n = 13, o = 14, p = 15, q = "last");
}

fn main() {
    let registry = tracing_subscriber::registry();
    registry.with(weft_tracing::layer()).with(Counting).init();

    let checkout = info_span!("checkout", id = 7, early = field::Empty, late = field::Empty);
    checkout.record("early", true);
    let moved = move || {
        let _entered = checkout.enter();
        warn!(target: "shop::db", rows = 3_u64, share = 0.5, table.name = "t", "slow {}", "query");
        checkout.record("late", "ok");
    };
    thread::spawn(moved).join().unwrap();
    info!(list = ?[1, 2], broken = ?Broken);
    with_many_fields();
    tracing::debug_span!("too_detailed").in_scope(|| ());
    let _never_entered = info_span!("unused");

    let mut cancelled: Task = Box::pin(Turns(1).instrument(info_span!("shop:waiting", id = 2)));
    assert!(poll_once(&mut cancelled).is_pending());
    let tasks: Vec<Task> = vec![
        Box::pin(Turns(2).instrument(info_span!("shop:waiting", id = 0))),
        Box::pin(Turns(1).instrument(info_span!("shop:waiting", id = 1))),
        Box::pin(async { nap() }),
    ];
    run_all(tasks);
    drop(cancelled);
    println!("{}", COUNT.load(Ordering::Relaxed));
}
