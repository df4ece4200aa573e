//! What a key can be, and how it is kept.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use smol_str::SmolStr;

use crate::text;

/// A longer key is kept as its digest, which bounds the memory of each.
const LONGEST_KEPT: usize = 200;

/// A string or an integer that picks one of a breaker's keys. `7` and `"7"` are the same key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a breaker's key",
    label = "a key is a string or an integer",
    note = "borrow its text, as in `url.as_str()`, or make some, as in `addr.to_string()`"
)]
pub trait Key {
    /// Lends the key's text to `with`.
    fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R;
}

impl Key for str {
    #[inline]
    fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
        with(self)
    }
}

macro_rules! through_deref {
    ($([$($generics:tt)*] $pointer:ty),*) => {$(
        impl<$($generics)*> Key for $pointer {
            #[inline]
            fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
                (**self).with_text(with)
            }
        }
    )*};
}

through_deref!(
    [] String,
    [] Cow<'_, str>,
    [K: Key + ?Sized] &K,
    [K: Key + ?Sized] &mut K,
    [K: Key + ?Sized] Box<K>,
    [K: Key + ?Sized] Rc<K>,
    [K: Key + ?Sized] Arc<K>
);

macro_rules! in_decimal {
    ($($integer:ty),*) => {$(
        impl Key for $integer {
            #[inline]
            fn with_text<R>(&self, with: impl FnOnce(&str) -> R) -> R {
                with(itoa::Buffer::new().format(*self))
            }
        }
    )*};
}

in_decimal!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

/// A key as its breaker holds it. It has no `Debug`, as it may hold a secret.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct KeyName {
    /// The whole key, or else `<label>#<digest>`.
    text: SmolStr,
    is_whole: bool,
}

impl KeyName {
    #[inline]
    pub fn can_keep(key: &str) -> bool {
        key.len() <= LONGEST_KEPT
    }

    pub fn new(key: &str) -> Self {
        let is_whole = Self::can_keep(key);
        Self { text: if is_whole { key.into() } else { stored(key).into() }, is_whole }
    }

    /// A key of this key.
    pub fn join(&self, key: &str) -> Self {
        let label = text::cut(format!("{}/{}", self.label(), text::label(key)));
        let digest = text::digest(&format!("{}\n{key}", self.stored()));
        Self { text: text::stored_key(&label, &digest).into(), is_whole: false }
    }

    /// What it is looked up by.
    #[inline]
    pub fn parts(&self) -> (&str, bool) {
        (&self.text, self.is_whole)
    }

    pub fn label(&self) -> String {
        if self.is_whole { text::label(&self.text) } else { self.text.split('#').take(1).collect() }
    }

    /// Its part of an id in a store.
    pub fn stored(&self) -> String {
        if self.is_whole { stored(&self.text) } else { self.text.to_string() }
    }
}

fn stored(key: &str) -> String {
    text::stored_key(&text::label(key), &text::digest(key))
}
