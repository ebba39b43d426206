//! Defining tracepoints, and the static that each macro keeps its own in.

use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use crate::field::Value;
use crate::sys::{self, FieldDefinition, Kind, Tracepoint, MAX_FIELDS};

const LONGEST_NAME: usize = 240;

/// Room for a tracepoint's names as C strings, so that defining one does not allocate.
struct Names {
    bytes: [u8; (1 + MAX_FIELDS) * (LONGEST_NAME + 1)],
    used: usize,
}

impl Names {
    /// Keeps as many whole characters as fit, and returns their offset.
    fn add(&mut self, name: &str) -> usize {
        let name = if name.is_empty() { "_" } else { name };
        let ends = 0..=name.len().min(LONGEST_NAME);
        let length = ends.rev().find(|&end| name.is_char_boundary(end));
        let kept = &name.as_bytes()[..length.unwrap_or(0)];
        let offset = self.used;
        self.bytes[offset..offset + kept.len()].copy_from_slice(kept);
        self.used += kept.len() + 1;
        offset
    }
}

/// `None` if the runtime refuses the definition.
pub(crate) fn define<'a>(
    name: &str,
    kind: Kind,
    fields: impl Iterator<Item = (&'a str, u8)>,
) -> Option<&'static Tracepoint> {
    let mut names = Names {
        bytes: [0; (1 + MAX_FIELDS) * (LONGEST_NAME + 1)],
        used: 0,
    };
    names.add(name);
    let mut places = [(0, 0); MAX_FIELDS];
    let mut count = 0;
    for (name, type_code) in fields {
        let place = places.get_mut(count)?;
        *place = (names.add(name.trim_start_matches("r#")), type_code);
        count += 1;
    }
    let definitions = places.map(|(offset, type_code)| FieldDefinition {
        name: names.bytes[offset..].as_ptr().cast(),
        type_code: type_code.into(),
    });
    // SAFETY: every name ends in a NUL, and the runtime copies them.
    unsafe { sys::weft_define(names.bytes.as_ptr().cast(), kind, definitions.as_ptr(), count) }
}

/// One use of a macro. Its tracepoint is defined when it is first reached under a recorder, since
/// only its values say what types its fields have.
pub struct Site {
    name: &'static str,
    kind: Kind,
    fields: &'static [&'static str],
    /// A hash of the types that `tracepoint` is for, or 0. It is set once. All instances of a
    /// generic function share the site, so those with other types look their tracepoint up.
    signature: AtomicU64,
    tracepoint: AtomicPtr<Tracepoint>,
}

impl Site {
    pub const fn new(name: &'static str, kind: Kind, fields: &'static [&'static str]) -> Site {
        let key_count = matches!(kind, Kind::KeyedBegin | Kind::KeyedEnd) as usize;
        assert!(
            key_count + fields.len() <= MAX_FIELDS,
            "a weft tracepoint has at most 16 fields"
        );
        Site {
            name,
            kind,
            fields,
            signature: AtomicU64::new(0),
            tracepoint: AtomicPtr::new(ptr::null_mut()),
        }
    }

    #[inline(always)]
    fn tracepoint(&self) -> Option<&'static Tracepoint> {
        // SAFETY: it is null, or else from `define`.
        unsafe { self.tracepoint.load(Ordering::Acquire).as_ref() }
    }

    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        sys::is_recorded() && self.tracepoint().map_or(true, Tracepoint::is_enabled)
    }

    /// `values` start with a span's token or key. Their types are constants, so all but the check
    /// of the signature and the call is worked out by the compiler.
    #[inline(always)]
    pub fn emit<const N: usize>(&self, values: [Value<'_>; N]) {
        let (mut signature, mut are_scalars) = (1_u64, true);
        let mut types = [0; N];
        let mut arguments = [Value::scalar(0, 0).argument; N];
        for (index, value) in values.iter().enumerate() {
            signature = signature.wrapping_mul(131).wrapping_add(value.type_code.into());
            are_scalars &= value.is_scalar();
            types[index] = value.type_code;
            arguments[index] = value.argument;
        }
        let known = self.tracepoint();
        let tracepoint = if known.is_some() && self.signature.load(Ordering::Relaxed) == signature {
            known
        } else {
            are_scalars = false;
            self.define(signature, types)
        };
        if let Some(tracepoint) = tracepoint {
            // SAFETY: the tracepoint has these types, and `values` keeps their memory borrowed.
            unsafe { sys::emit(tracepoint, &arguments, are_scalars) }
        }
    }

    #[cold]
    #[inline(never)]
    fn define<const N: usize>(&self, signature: u64, types: [u8; N]) -> Option<&'static Tracepoint> {
        let types = &types[self.kind.leading_arguments()..];
        let fields = self.fields.iter().copied().zip(types.iter().copied());
        let tracepoint = define(self.name, self.kind, fields)?;
        // Once there is no room for definitions, all get one that has no fields. The entry points
        // for a few scalars must never be given that.
        if usize::from(tracepoint.field_count) != N {
            return Some(tracepoint);
        }
        let relaxed = Ordering::Relaxed;
        let claim = self.signature.compare_exchange(0, signature, relaxed, relaxed);
        if claim.is_ok() {
            let pointer = tracepoint as *const Tracepoint as *mut Tracepoint;
            self.tracepoint.store(pointer, Ordering::Release);
        }
        Some(tracepoint)
    }
}
