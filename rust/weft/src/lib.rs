//! Tracepoints for weft. There is nothing to declare or initialise.
//!
//! ```
//! # let (id, name, key, depth, host) = (7, "tea", 1_u64, 3, "db");
//! weft::event!(shop, order, id, item = name); // an instant
//! let _span = weft::span!(shop, checkout, id); // until the guard is dropped
//! weft::begin!(shop, delivery, key, item = name); // a span that ends elsewhere,
//! weft::end!(shop, delivery, key); // matched by an integer or a pointer
//! weft::counter!(shop, queue_depth, depth); // the field is `value`
//! weft::mark!(shop, note, "retry {} of {host}", 2); // the field is `message`
//! ```
//!
//! A field's value is anything that implements [`Field`]. It is borrowed, and is evaluated only
//! while the program is recorded.

#![warn(missing_docs)]

pub mod dynamic;
mod field;
mod macros;
#[allow(missing_docs)]
mod site;
mod span;
#[allow(missing_docs)]
mod sys;

pub use field::{Field, Key, Number, Value};
pub use span::Span;

/// Whether this process has a recorder.
#[inline(always)]
pub fn is_recorded() -> bool {
    sys::is_recorded()
}

/// What the macros expand to.
#[doc(hidden)]
pub mod __private {
    pub use crate::site::Site;
    pub use crate::span::new_token;
    pub use crate::sys::Kind;
}
