// One thread waits for a lock that another releases.
use std::sync::{Arc, Barrier, Mutex};
use std::{thread, time::Duration};

#[inline(never)]
#[no_mangle]
pub fn wait_for_lock(lock: &Mutex<u32>) {
    *lock.lock().unwrap() += 1;
}

#[inline(never)]
#[no_mangle]
pub fn hold_lock(lock: &Mutex<u32>, is_held: &Barrier) -> u32 {
    let guard = lock.lock().unwrap();
    is_held.wait();
    thread::sleep(Duration::from_millis(200));
    *guard
}

fn main() {
    let shared = Arc::new((Mutex::new(0), Barrier::new(2)));
    let other = Arc::clone(&shared);
    let holder = thread::spawn(move || hold_lock(&other.0, &other.1));
    shared.1.wait();
    wait_for_lock(&shared.0);
    holder.join().unwrap();
}
