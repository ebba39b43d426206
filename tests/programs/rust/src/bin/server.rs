//! An HTTP server with no tracepoints, whose paths /sleep, /lock, /compute and /waits are slow.
//! It prints its port.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{mpsc, Mutex, Once};
use std::time::{Duration, Instant};
use std::{fs, ptr, thread};

const PLANTED: Duration = Duration::from_millis(200);

static CACHE: Mutex<u64> = Mutex::new(0);

// Each returns something that it computes last, so that no call in it is a tail call.

#[inline(never)]
fn wait_for_supplier() -> u64 {
    let start = Instant::now();
    thread::sleep(PLANTED);
    start.elapsed().as_secs()
}

#[inline(never)]
fn refresh_cache(is_held: mpsc::Sender<()>) -> u64 {
    let mut cache = CACHE.lock().unwrap();
    is_held.send(()).unwrap();
    thread::sleep(2 * PLANTED);
    *cache += 1;
    *cache
}

#[inline(never)]
fn lookup_cache() -> u64 {
    *CACHE.lock().unwrap()
}

#[inline(never)]
fn compute_price() -> u64 {
    let mut price = 1_u64;
    for round in 0..150_000_000_u64 {
        price = (price ^ round).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(7);
    }
    price
}

/// Returns some time after that thread has begun to wait on a futex.
fn outlast(waiter: &Path) {
    while !fs::read_to_string(waiter.join("syscall"))
        .unwrap()
        .starts_with("202 ")
    {
        thread::sleep(PLANTED / 10);
    }
    thread::sleep(PLANTED / 10);
}

#[inline(never)]
fn on_child() -> u64 {
    let output = std::process::Command::new("sleep").arg("0.1").output();
    output.unwrap().stdout.len() as u64
}

#[inline(never)]
fn on_condition() -> u64 {
    let (_sender, receiver) = mpsc::channel();
    receiver.recv_timeout(PLANTED / 10).unwrap_or(0)
}

#[inline(never)]
fn on_join(waiter: &Path) -> u64 {
    let start = Instant::now();
    thread::scope(|scope| drop(scope.spawn(|| outlast(waiter))));
    start.elapsed().as_secs()
}

#[inline(never)]
fn on_lock(waiter: &Path) -> u64 {
    static SET_UP: Once = Once::new();
    let (has_begun, begun) = mpsc::channel();
    let waiter = waiter.to_owned();
    thread::spawn(move || SET_UP.call_once(|| has_begun.send(0).map(|()| outlast(&waiter)).unwrap()));
    while begun.try_recv().is_err() {
        thread::yield_now();
    }
    SET_UP.call_once(|| ());
    begun.try_recv().unwrap_or(0)
}

fn answer(path: &str) -> u64 {
    match path {
        "/sleep" => wait_for_supplier(),
        "/compute" => compute_price(),
        "/lock" => {
            let (is_held, held) = mpsc::channel();
            let refresher = thread::Builder::new().name("refresher".into());
            refresher.spawn(move || refresh_cache(is_held)).unwrap();
            held.recv().unwrap();
            lookup_cache()
        }
        "/waits" => {
            let waiter = fs::canonicalize("/proc/thread-self").unwrap();
            on_child() + on_condition() + on_join(&waiter) + on_lock(&waiter)
        }
        _ => 0,
    }
}

fn serve(connection: &TcpStream) {
    let mut path = String::new();
    for line in BufReader::new(connection).lines().map_while(Result::ok) {
        if let Some(rest) = line.strip_prefix("GET ") {
            path = rest.split(' ').next().unwrap().into();
        } else if line.is_empty() {
            let result = answer(&path);
            // SAFETY: it is a local. The read keeps the compiler from dropping the work.
            unsafe { ptr::read_volatile(&result) };
            let reply = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
            let mut writer = connection;
            writer.write_all(reply).unwrap();
        }
    }
}

fn main() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    for connection in listener.incoming() {
        thread::spawn(move || serve(&connection.unwrap()));
    }
}
