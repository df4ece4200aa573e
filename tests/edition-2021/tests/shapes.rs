//! The suite's shapes of annotated functions, compiled as edition 2021.

extern crate fuse as breaker_runtime;

#[path = "../../suite/tests/attribute/shapes/mod.rs"]
#[rustfmt::skip]
mod shapes;
#[path = "../../suite/tests/attribute/support.rs"]
#[rustfmt::skip]
mod support;

#[test]
fn an_unsafe_function_needs_no_unsafe_block_in_this_edition() {
    #[fuse::circuit_breaker]
    unsafe fn get(up: *const bool) -> Result<u32, support::Error> {
        support::dependency(*up)
    }
    // SAFETY: the pointer comes from a reference.
    support::assert_guarded(|up| unsafe { get(&up) });
}
