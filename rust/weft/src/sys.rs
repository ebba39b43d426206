//! The interface of <weft/define.h>.

use std::mem::MaybeUninit;
use std::os::raw::{c_char, c_int};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Event,
    SpanBegin,
    SpanEnd,
    KeyedBegin,
    KeyedEnd,
    Counter,
    Mark,
}

impl Kind {
    /// How many arguments come before the fields: a span's token or key.
    pub(crate) fn leading_arguments(self) -> usize {
        usize::from(!matches!(self, Kind::Event | Kind::Counter | Kind::Mark))
    }
}

pub const MAX_FIELDS: usize = 16;

// A number's type is its class plus the base-2 logarithm of its size.
pub const UNSIGNED: u8 = 0x00;
pub const SIGNED: u8 = 0x04;
pub const FLOATING: u8 = 0x08;
pub const BOOL: u8 = 0x0c;
pub const ADDRESS: u8 = 0x0f;
pub const TEXT: u8 = 0x20;
pub const BYTES: u8 = 0x30;
pub const ARRAY: u8 = 0x40;

pub const TOKEN_WAS_SUSPENDED: u64 = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Argument {
    pub value: u64,
    /// In bytes. A scalar has none.
    pub size: MaybeUninit<u64>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FieldDefinition {
    pub name: *const c_char,
    pub type_code: c_int,
}

/// The start of one.
#[repr(C)]
pub struct Tracepoint {
    enable_word: AtomicU64,
    _runtime_words: [AtomicU32; 3],
    _version_and_kind: [u8; 2],
    pub(crate) field_count: u8,
}

impl Tracepoint {
    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        self.enable_word.load(Ordering::Relaxed) != 0
    }
}

#[cfg(not(feature = "disable"))]
mod runtime {
    use super::*;

    extern "C" {
        static weft_detail_recorders: AtomicU64;
        pub fn weft_define(
            name: *const c_char,
            kind: Kind,
            fields: *const FieldDefinition,
            field_count: usize,
        ) -> Option<&'static Tracepoint>;
        pub fn weft_new_token() -> u64;
        fn weft_detail_emit(tracepoint: &Tracepoint, arguments: *const Argument);
        fn weft_detail_emit_0(tracepoint: &Tracepoint, arguments: *const Argument);
        fn weft_detail_emit_1(tracepoint: &Tracepoint, arguments: *const Argument);
        fn weft_detail_emit_2(tracepoint: &Tracepoint, arguments: *const Argument);
        fn weft_detail_emit_3(tracepoint: &Tracepoint, arguments: *const Argument);
        fn pthread_self() -> usize;
    }

    #[inline(always)]
    pub fn is_recorded() -> bool {
        // SAFETY: the runtime defines it, and it is only read atomically.
        unsafe { weft_detail_recorders.load(Ordering::Relaxed) != 0 }
    }

    /// Calls the entry point that C's macros would, as those for a few scalars are quicker.
    #[inline(always)]
    pub unsafe fn emit(tracepoint: &Tracepoint, arguments: &[Argument], are_scalars: bool) {
        let entry = match arguments.len() {
            0 => weft_detail_emit_0,
            1 if are_scalars => weft_detail_emit_1,
            2 if are_scalars => weft_detail_emit_2,
            3 if are_scalars => weft_detail_emit_3,
            _ => weft_detail_emit,
        };
        entry(tracepoint, arguments.as_ptr());
    }

    /// glibc keeps a thread's descriptor just above its stack, except for the main thread, whose
    /// stack is above all else.
    #[inline(never)]
    pub fn is_on_own_stack(address: usize) -> bool {
        let local = 0_u8;
        let lowest = std::ptr::addr_of!(local) as usize;
        // SAFETY: it has no precondition.
        let descriptor = unsafe { pthread_self() };
        address > lowest && (address < descriptor || descriptor < lowest)
    }
}

#[cfg(feature = "disable")]
mod runtime {
    use super::*;

    pub unsafe fn weft_define(
        _name: *const c_char,
        _kind: Kind,
        _fields: *const FieldDefinition,
        _field_count: usize,
    ) -> Option<&'static Tracepoint> {
        None
    }
    pub unsafe fn weft_new_token() -> u64 {
        0
    }
    #[inline(always)]
    pub fn is_recorded() -> bool {
        false
    }
    pub unsafe fn emit(_tracepoint: &Tracepoint, _arguments: &[Argument], _are_scalars: bool) {}
    pub fn is_on_own_stack(_address: usize) -> bool {
        true
    }
}

pub use runtime::*;
