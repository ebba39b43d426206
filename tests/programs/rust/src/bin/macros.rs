//! Uses the macros in the way that its argument names.
#![forbid(unsafe_code)]

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, io, panic, thread};

use weft_test_programs::{run_all, Task, Turns};

fn generic<T: weft::Field>(value: T) {
    weft::event!(test, generic, value);
}

fn each_kind() {
    let (token, r#type, host) = (5_u16, true, "db");
    weft::event!(test, bare);
    weft::event!(test, numbers, low = i8::MIN, high = u64::MAX, single = 0.5_f32);
    weft::event!(test, more, real = -2.25, r#type, address = 16 as *const u8, token,);
    let (shared, borrowed) = (Arc::<str>::from("é\0"), Cow::from("cow"));
    weft::event!(
        test,
        texts,
        host,
        made = "x".repeat(3),
        shared,
        borrowed,
        path = Path::new("/a")
    );
    weft::event!(
        test,
        arrays,
        blob = b"\x01\x02",
        shorts = [-1_i16, 2],
        reals = vec![0.5]
    );
    weft::counter!(test, depth, 42_usize);
    weft::mark!(test, note, "{}% of {host}", 100);
    weft::begin!(test, trip, 9_u8, item = "tea");
    weft::end!(test, trip, 9_i64);
    for _ in 0..2 {
        generic(1_u8);
        generic("one");
    }
    panic::set_hook(Box::new(|_| ()));
    let unwound = panic::catch_unwind(|| {
        let _span = weft::span!(test, scope, token);
        panic!("leaves the span");
    });
    assert!(unwound.is_err());
    weft::snapshot!("done");
}

/// For each line that it reads it has a span, and prints whether the field was evaluated.
fn obey() {
    for line in io::stdin().lines() {
        let mut is_evaluated = false;
        let text = line.unwrap();
        let mut evaluate = || {
            is_evaluated = true;
            text.clone()
        };
        drop(weft::span!(test, order, text = evaluate()));
        println!("{is_evaluated}");
    }
}

async fn waiting(id: u32, turns: u32) {
    let _span = weft::span!(test, waiting, id);
    Turns(turns).await;
    weft::event!(test, leaving, id);
}

#[inline(never)]
fn nap() {
    let _span = weft::span!(test, nap);
    thread::sleep(Duration::from_millis(100));
}

fn take_turns() {
    let tasks: Vec<Task> = vec![
        Box::pin(waiting(0, 1)),
        Box::pin(waiting(1, 3)),
        Box::pin(waiting(2, 2)),
        Box::pin(async { nap() }),
    ];
    run_all(tasks);
}

fn main() {
    match env::args().nth(1).as_deref() {
        Some("kinds") => each_kind(),
        Some("obey") => obey(),
        Some("turns") => take_turns(),
        _ => thread::spawn(take_turns).join().unwrap(),
    }
}
