//! The same as workload.c.

use std::env;

#[repr(C)]
#[derive(Default)]
struct Timespec {
    seconds: i64,
    nanoseconds: i64,
}

extern "C" {
    fn clock_gettime(clock: i32, time: &mut Timespec) -> i32;
}

fn cpu_ns() -> f64 {
    const CLOCK_THREAD_CPUTIME_ID: i32 = 3;
    let mut now = Timespec::default();
    // SAFETY: `Timespec` has the layout of a 64-bit system's.
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.seconds as f64 * 1e9 + now.nanoseconds as f64
}

fn main() {
    let arguments: Vec<String> = env::args().collect();
    let (kind, count) = (arguments[1].as_str(), arguments[2].parse::<i32>().unwrap());
    let start_ns = cpu_ns();
    match kind {
        "integers" => (0..count).for_each(|index| weft::event!(bench, integers, index, count)),
        "strings" => (0..count).for_each(|index| weft::event!(bench, strings, index, text = kind)),
        _ => (0..count).for_each(|index| {
            let _span = weft::span!(bench, spans, index);
        }),
    }
    println!("{}", (cpu_ns() - start_ns) / f64::from(count));
}
