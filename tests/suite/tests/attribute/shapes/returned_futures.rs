//! Functions that are not `async` and return a future.
#![allow(clippy::manual_async_fn)]

use std::cell::Cell;
use std::future::{Future, ready};
use std::pin::Pin;

use breaker_runtime::{Breaker, circuit_breaker};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either};

use crate::support::{
    Error, assert_down, assert_guarded, block_on, dependency, rejection, remote, send,
};

type Answer = Result<u32, Error>;

#[test]
fn an_async_block_at_the_end_is_guarded() {
    #[circuit_breaker]
    fn moving(up: bool) -> impl Future<Output = Result<impl Into<u32>, Error>> + Send {
        async move { remote(up).await }
    }
    #[circuit_breaker]
    fn borrowing(up: &bool) -> impl Future<Output = Answer> + '_ {
        async { remote(*up).await }
    }
    assert_guarded(|up| send(moving(up)).map(Into::into));
    assert_guarded(|up| send(borrowing(&up)));
}

#[test]
fn a_boxed_async_block_is_guarded() {
    #[circuit_breaker(failure_if = |error| matches!(error, Error::Down))]
    fn pinned(up: bool) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
        std::boxed::Box::pin(async move { Ok(remote(up).await?.min(7)) })
    }
    #[circuit_breaker(classify = |result| breaker_runtime::Outcome::of(&result.as_ref()))]
    fn aliased(up: &bool) -> BoxFuture<'_, Answer> {
        async move { remote(*up).await }.boxed()
    }
    assert_guarded(|up| send(pinned(up)));
    assert_guarded(|up| send(aliased(&up)));
}

#[test]
fn a_rejected_call_runs_no_statement_before_the_block() {
    #[circuit_breaker(threshold = 1)]
    fn get<'a>(
        before: &Cell<u32>,
        inside: &'a Cell<u32>,
    ) -> Pin<Box<dyn Future<Output = Answer> + 'a>> {
        const STEP: u32 = 1;
        before.set(before.get() + STEP);
        Box::pin(async move {
            inside.set(inside.get() + STEP);
            remote(false).await
        })
    }
    let (before, inside) = (Cell::new(0), Cell::new(0));
    assert_down(block_on(get(&before, &inside)));
    rejection(block_on(get(&before, &inside)));
    assert_eq!((before.get(), inside.get()), (1, 1));
}

#[test]
fn a_static_future_does_not_borrow_the_breaker_or_the_key() {
    struct Client {
        breaker: Breaker,
        reachable: bool,
    }
    trait Service {
        type Future;
        fn call(&self, up: bool) -> Self::Future;
        fn call_host(&mut self, host: &str, up: bool) -> Self::Future;
    }
    impl Service for Client {
        type Future = BoxFuture<'static, Answer>;
        #[circuit_breaker(breaker = self.breaker)]
        fn call(&self, up: bool) -> Self::Future {
            let up = up && self.reachable;
            Box::pin(async move { remote(up).await })
        }
        #[circuit_breaker(key = host)]
        fn call_host(&mut self, host: &str, up: bool) -> Self::Future {
            Box::pin(remote(up))
        }
    }
    let breaker = Breaker::builder("service").build().unwrap();
    let client = || Client { breaker: breaker.clone(), reachable: true };
    assert_guarded(|up| {
        let future = client().call(up);
        send(future)
    });
    assert_guarded(|up| {
        let future = client().call_host(&String::from("eu"), up);
        send(future)
    });
}

#[test]
fn a_future_from_anywhere_else_is_guarded() {
    #[circuit_breaker]
    fn forwarded(up: bool) -> impl Future<Output = Answer> + Send {
        remote(up)
    }
    #[circuit_breaker]
    fn combined(up: bool) -> impl Future<Output = Answer> {
        async move { up }.map(dependency)
    }
    #[circuit_breaker]
    fn returned_early(up: bool) -> impl Future<Output = Answer> {
        if !up {
            return Either::Left(ready(Err(Error::Down)));
        }
        Either::Right(remote(up))
    }
    #[circuit_breaker]
    fn branched(up: bool) -> BoxFuture<'static, Answer> {
        if up { Box::pin(remote(up)) } else { Box::pin(ready(Err(Error::Down))) }
    }
    #[circuit_breaker]
    fn movable(up: bool) -> impl Future<Output = Answer> + Unpin {
        ready(dependency(up))
    }
    #[circuit_breaker]
    fn with_return(up: bool) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
        return Box::pin(async move { remote(up).await });
    }
    assert_guarded(|up| send(movable(up)));
    assert_guarded(|up| send(with_return(up)));
    assert_guarded(|up| send(forwarded(up)));
    assert_guarded(|up| send(combined(up)));
    assert_guarded(|up| send(returned_early(up)));
    assert_guarded(|up| send(branched(up)));
}

#[test]
fn a_returned_future_is_admitted_when_it_is_first_polled() {
    #[circuit_breaker(threshold = 1)]
    fn get(up: bool) -> impl Future<Output = Answer> {
        async move { remote(up).await }
    }
    let made_while_closed = get(true);
    assert_down(send(get(false)));
    rejection(send(made_while_closed));
}

#[test]
fn two_attributes_stack_on_a_returned_future() {
    #[circuit_breaker(name = "returned-inner", threshold = 9, key = 1)]
    #[circuit_breaker(name = "returned-outer")]
    fn get(up: bool) -> impl Future<Output = Answer> {
        async move { remote(up).await }
    }
    assert_guarded(|up| send(get(up)));
}

#[test]
fn a_rejected_call_starts_no_work_for_the_future_that_it_would_return() {
    #[circuit_breaker(threshold = 1)]
    fn boxed(started: &Cell<u32>) -> BoxFuture<'static, Answer> {
        ready(started.replace(started.get() + 1)).map(|_| Err(Error::Down)).boxed()
    }
    #[circuit_breaker(threshold = 1)]
    fn opaque(started: &Cell<u32>) -> impl Future<Output = Answer> {
        started.set(started.get() + 1);
        async { remote(false).await }
    }
    let started = Cell::new(0);
    assert_down(send(boxed(&started)));
    rejection(send(boxed(&started)));
    assert_down(block_on(opaque(&started)));
    rejection(block_on(opaque(&started)));
    assert_eq!(started.get(), 2);
}

#[test]
fn a_future_that_is_returned_before_the_block_is_guarded_like_it() {
    #[circuit_breaker]
    fn failing_early(up: bool) -> BoxFuture<'static, Answer> {
        if !up {
            return Box::pin(remote(up));
        }
        Box::pin(async move { remote(up).await })
    }
    #[circuit_breaker]
    fn succeeding_early(up: bool) -> BoxFuture<'static, Answer> {
        if up {
            return remote(up).boxed();
        }
        async move { remote(up).await }.boxed()
    }
    assert_guarded(|up| send(failing_early(up)));
    assert_guarded(|up| send(succeeding_early(up)));
}

#[test]
fn the_options_of_a_future_that_outlives_its_arguments_can_read_them() {
    struct Client(Vec<u32>);
    impl Client {
        #[circuit_breaker(
            threshold = 1,
            failure_if = |_| counts,
            fallback = |_| Ok(self.0[id.len()]),
        )]
        fn get(&self, id: &str, counts: bool) -> BoxFuture<'static, Answer> {
            let id = id.to_owned();
            Box::pin(async move { remote(id.is_empty()).await })
        }
    }
    let get = |counts| Client(vec![0, 3]).get(&String::from("a"), counts);
    [false, false, true].into_iter().for_each(|counts| assert_down(send(get(counts))));
    assert_eq!(send(get(true)).unwrap(), 3);
}

#[test]
fn two_attributes_stack_on_a_body_that_makes_its_future() {
    type Boxed = BoxFuture<'static, Answer>;
    #[circuit_breaker(threshold = 9, fallback = async |_| remote(up).await)]
    #[circuit_breaker]
    fn get(up: bool) -> Boxed {
        let future = remote(up);
        Box::pin(async move { Ok(future.await?.min(7)) })
    }
    assert_guarded(|up| send(get(up)));
}
