//! `#[circuit_breaker]` at run time. `tests/edition-2021` runs `shapes` in edition 2021 too.
#![allow(unsafe_code, reason = "an unsafe function is one of the shapes")]

mod breaker_option;
mod causes;
mod ecosystem;
mod fallback;
mod futures;
mod impl_blocks;
mod keys;
mod lints;
mod map_err;
mod names;
mod outcomes;
mod settings;
mod shapes;
mod support;
mod tasks;
