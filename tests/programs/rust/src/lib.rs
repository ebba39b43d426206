//! Enough of an executor for futures to take turns on one thread.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Ignored;

impl Wake for Ignored {
    fn wake(self: Arc<Self>) {}
}

pub fn poll_once(task: &mut Task) -> Poll<()> {
    let waker = Arc::new(Ignored).into();
    task.as_mut().poll(&mut Context::from_waker(&waker))
}

/// Polls each in turn until all are done.
pub fn run_all(mut tasks: Vec<Task>) {
    while !tasks.is_empty() {
        tasks.retain_mut(|task| poll_once(task).is_pending());
    }
}

/// Is pending so many times.
pub struct Turns(pub u32);

impl Future for Turns {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if self.0 == 0 {
            return Poll::Ready(());
        }
        self.0 -= 1;
        Poll::Pending
    }
}
