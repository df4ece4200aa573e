//! The calls whose bodies this thread is in, so that a call made inside one is known as part of it.

use std::cell::Cell;

use crate::machine::Epoch;
use crate::sync::thread_local;

/// Calls that lie deeper are not remembered, and so those inside them count by themselves.
const MOST_FRAMES: usize = 32;

struct Stack {
    depth: Cell<usize>,
    frames: [Cell<Frame>; MOST_FRAMES],
}

thread_local! {
    static STACK: Stack = const {
        Stack {
            depth: Cell::new(0),
            frames: [const { Cell::new(Frame { breaker: 0, epoch: Epoch(0) }) }; MOST_FRAMES],
        }
    };
}

/// A running call. One from an earlier epoch decides nothing, so calls inside it stand alone.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Frame {
    /// Its breaker's address.
    pub breaker: usize,
    pub epoch: Epoch,
}

impl Frame {
    /// The body starts to run, or to be polled. It has to [`leave`] on this thread.
    #[inline]
    pub fn enter(self) {
        let _ = STACK.try_with(|stack| {
            let depth = stack.depth.replace(stack.depth.get().wrapping_add(1));
            stack.frames.get(depth).inspect(|frame| frame.set(self));
        });
    }

    #[inline]
    pub fn is_entered(self) -> bool {
        let is_in = |it: &Stack| it.frames.iter().take(it.depth.get()).any(|it| it.get() == self);
        STACK.try_with(is_in).unwrap_or(false)
    }
}

#[inline]
pub(super) fn leave() {
    let _ = STACK.try_with(|stack| stack.depth.set(stack.depth.get().wrapping_sub(1)));
}

#[inline]
pub(super) fn is_inside_any_call() -> bool {
    STACK.try_with(|stack| stack.depth.get() != 0).unwrap_or(false)
}
