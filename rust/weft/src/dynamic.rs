//! Tracepoints whose names and fields are known only at run time. Each call looks its tracepoint
//! up, so these are slower than the macros.
//!
//! A name is "provider:name"; one without a colon records nothing. Fields beyond
//! [`MAX_FIELDS`] are left out.

use crate::field::Value;
use crate::site::define;
use crate::span::new_token;
use crate::sys::{self, Kind};

/// How many fields an event can have.
pub const MAX_FIELDS: usize = sys::MAX_FIELDS;

fn emit(name: &str, kind: Kind, token: u64, fields: &[(&str, Value<'_>)]) {
    if !sys::is_recorded() {
        return;
    }
    let fields = &fields[..fields.len().min(MAX_FIELDS)];
    let types = fields.iter().map(|(name, value)| (*name, value.type_code));
    if let Some(tracepoint) = define(name, kind, types) {
        let mut arguments = [Value::scalar(0, token).argument; 1 + MAX_FIELDS];
        for (argument, (_, value)) in arguments[1..].iter_mut().zip(fields) {
            *argument = value.argument;
        }
        let arguments = &arguments[1 - kind.leading_arguments()..=fields.len()];
        // SAFETY: the tracepoint has these types, and `fields` keeps their memory borrowed.
        unsafe { sys::emit(tracepoint, arguments, false) }
    }
}

/// Records an instant.
pub fn event(name: &str, fields: &[(&str, Value<'_>)]) {
    emit(name, Kind::Event, 0, fields);
}

/// A span that has begun. Unlike the guard of `span!`, it does not end when it is dropped.
#[must_use = "the span never ends unless `end` is called"]
pub struct OpenSpan {
    token: u64,
}

impl OpenSpan {
    /// Records a span's beginning.
    pub fn begin(name: &str, fields: &[(&str, Value<'_>)]) -> OpenSpan {
        let token = if sys::is_recorded() { new_token() } else { 0 };
        let span = OpenSpan { token };
        span.emit(name, Kind::SpanBegin, 0, fields);
        span
    }

    /// Records its end, under the same name. `was_suspended` says that its thread did other work
    /// meanwhile, which `weft explain` then does not blame on it.
    pub fn end(self, name: &str, fields: &[(&str, Value<'_>)], was_suspended: bool) {
        let flags = u64::from(was_suspended) * sys::TOKEN_WAS_SUSPENDED;
        self.emit(name, Kind::SpanEnd, flags, fields);
    }

    fn emit(&self, name: &str, kind: Kind, flags: u64, fields: &[(&str, Value<'_>)]) {
        if self.token != 0 {
            emit(name, kind, self.token + flags, fields);
        }
    }
}
