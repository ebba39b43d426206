// Reaches getppid through a method, a trait, a generic function and a closure.

use std::sync::atomic::{AtomicU32, Ordering};

static SINK: AtomicU32 = AtomicU32::new(0);

fn keep(value: u32) -> u32 {
    SINK.fetch_add(value, Ordering::Relaxed)
}

struct Cart(u32);

trait Priced {
    fn price(&self) -> u32;
}

impl Cart {
    #[inline(never)]
    fn add(&self) -> u32 {
        keep(std::os::unix::process::parent_id() + self.0)
    }
}

impl Priced for Cart {
    #[inline(never)]
    fn price(&self) -> u32 {
        keep(self.add())
    }
}

#[inline(always)]
fn folded<T: Priced>(item: &T) -> u32 {
    keep(item.price())
}

#[inline(never)]
fn total<T: Priced>(item: &T) -> u32 {
    keep(folded(item))
}

fn main() {
    keep(total(&Cart(keep(1))));
}
