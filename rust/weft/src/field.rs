//! The types that a field can have.

use std::borrow::Cow;
use std::ffi::{CStr, OsStr};
use std::marker::PhantomData;
use std::mem::{size_of, size_of_val, MaybeUninit};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use crate::sys::{self, Argument};

/// A field's value, ready to be recorded. It borrows any text, blob or array.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(crate) argument: Argument,
    pub(crate) type_code: u8,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn scalar(type_code: u8, value: u64) -> Self {
        let size = MaybeUninit::uninit();
        Value {
            argument: Argument { value, size },
            type_code,
            borrowed: PhantomData,
        }
    }

    #[inline(always)]
    fn memory<T>(type_code: u8, elements: &'a [T]) -> Self {
        let mut value = Value::scalar(type_code, elements.as_ptr() as usize as u64);
        value.argument.size.write(size_of_val(elements) as u64);
        value
    }

    #[inline(always)]
    pub(crate) fn is_scalar(&self) -> bool {
        self.type_code <= sys::ADDRESS
    }
}

/// What a tracepoint can record. Implement it for a type of your own by way of another's:
///
/// ```
/// struct OrderId(u32);
/// impl weft::Field for OrderId {
///     fn value(&self) -> weft::Value<'_> {
///         weft::Field::value(&self.0)
///     }
/// }
/// ```
pub trait Field {
    /// The value to record.
    fn value(&self) -> Value<'_>;
}

/// What `counter!` can record.
pub trait Number: Field {
    #[doc(hidden)]
    #[inline(always)]
    fn reading(&self) -> Value<'_> {
        self.value()
    }
}

/// What can pair a `begin!` with its `end!`: an integer or a pointer.
pub trait Key {
    /// A number that is equal for equal keys.
    fn key(&self) -> u64;
}

const fn number_type<T>(class: u8) -> u8 {
    class + size_of::<T>().trailing_zeros() as u8
}

macro_rules! fields {
    ($(impl$(<$parameter:ident>)? for $type:ty = |$this:ident| $value:expr;)*) => {$(
        impl$(<$parameter>)? Field for $type {
            #[inline(always)]
            fn value(&self) -> Value<'_> {
                let $this = self;
                $value
            }
        }
    )*};
}

macro_rules! integers {
    ($class:expr => $($type:ty),*) => {$(
        fields! {
            impl for $type = |number| Value::scalar(number_type::<$type>($class), number.key());
        }
        impl Number for $type {}
        impl Key for $type {
            #[inline(always)]
            fn key(&self) -> u64 {
                *self as u64
            }
        }
    )*};
}
integers!(sys::UNSIGNED => u8, u16, u32, u64, usize);
integers!(sys::SIGNED => i8, i16, i32, i64, isize);
impl Number for f32 {}
impl Number for f64 {}
impl<T: Number> Number for &T {}

macro_rules! arrays {
    ($class:expr => $($type:ty),*) => {
        fields! {$(
            impl for [$type] = |all| Value::memory(sys::ARRAY + number_type::<$type>($class), all);
        )*}
    };
}
arrays!(sys::UNSIGNED => u16, u32, u64, usize);
arrays!(sys::SIGNED => i8, i16, i32, i64, isize);
arrays!(sys::FLOATING => f32, f64);

fields! {
    impl for f32 = |real| Value::scalar(number_type::<f32>(sys::FLOATING), real.to_bits().into());
    impl for f64 = |real| Value::scalar(number_type::<f64>(sys::FLOATING), real.to_bits());
    impl for bool = |truth| Value::scalar(sys::BOOL, u64::from(*truth));
    impl for [u8] = |bytes| Value::memory(sys::BYTES, bytes);
    impl for str = |text| Value::memory(sys::TEXT, text.as_bytes());
    impl for String = |text| text.as_str().value();
    impl for CStr = |text| Value::memory(sys::TEXT, text.to_bytes());
    impl for Path = |path| path.as_os_str().value();
    impl for PathBuf = |path| path.as_os_str().value();
    impl<T> for *const T = |pointer| Value::scalar(sys::ADDRESS, pointer.key());
    impl<T> for *mut T = |pointer| Value::scalar(sys::ADDRESS, pointer.key());
}

impl Field for OsStr {
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        #[cfg(unix)]
        let bytes = std::os::unix::ffi::OsStrExt::as_bytes(self);
        // Only the feature `disable` builds there.
        #[cfg(not(unix))]
        let bytes: &[u8] = &[];
        Value::memory(sys::TEXT, bytes)
    }
}

impl<T, const N: usize> Field for [T; N]
where
    [T]: Field,
{
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        self[..].value()
    }
}

impl<T> Field for Vec<T>
where
    [T]: Field,
{
    #[inline(always)]
    fn value(&self) -> Value<'_> {
        self[..].value()
    }
}

macro_rules! by_target {
    ($($type:ty $(where $bound:path)?),*) => {$(
        impl<T: Field + ?Sized $(+ $bound)?> Field for $type {
            #[inline(always)]
            fn value(&self) -> Value<'_> {
                (**self).value()
            }
        }
    )*};
}
by_target!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T> where ToOwned);

impl<T> Key for *const T {
    #[inline(always)]
    fn key(&self) -> u64 {
        *self as usize as u64
    }
}

impl<T> Key for *mut T {
    #[inline(always)]
    fn key(&self) -> u64 {
        *self as usize as u64
    }
}
