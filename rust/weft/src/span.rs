use crate::field::Value;
use crate::site::Site;
use crate::sys;

/// A number that pairs the two events of a span.
pub fn new_token() -> u64 {
    // SAFETY: it has no precondition.
    unsafe { sys::weft_new_token() }
}

/// The guard that [`span!`](crate::span!) returns. Dropping it ends the span, on whichever thread.
#[must_use = "the span ends at once unless its guard is kept, as in `let _span = ...`"]
pub struct Span {
    end: &'static Site,
    /// 0 if the beginning was not recorded.
    token: u64,
}

impl Span {
    #[doc(hidden)]
    #[inline(always)]
    pub fn __new(end: &'static Site, token: u64) -> Span {
        Span { end, token }
    }

    /// A guard that is not on the stack is usually in a future, which has been held across an
    /// `.await`. Its thread has then done other work.
    #[inline(never)]
    fn record_end(&self) {
        let mut token = self.token;
        if !sys::is_on_own_stack(self as *const Span as usize) {
            token += sys::TOKEN_WAS_SUSPENDED;
        }
        self.end.emit([Value::scalar(sys::UNSIGNED + 3, token)]);
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if self.token != 0 {
            self.record_end();
        }
    }
}
