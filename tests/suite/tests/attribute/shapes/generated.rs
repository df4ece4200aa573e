//! Functions made by `macro_rules!`.

use std::future::Future;

use breaker_runtime::circuit_breaker;

use crate::support::{Error, assert_down, assert_guarded, dependency, rejection, remote, send};

#[test]
fn every_part_of_the_function_may_be_a_fragment() {
    macro_rules! endpoint {
        ($(#[$meta:meta])* $vis:vis $name:ident($up:ident: $ty:ty) -> $ret:ty $body:block) => {
            #[circuit_breaker(name = concat!("endpoint-", stringify!($name)), key = <$ty>::default() as u8)]
            $(#[$meta])*
            $vis fn $name($up: $ty) -> $ret $body
        };
    }
    endpoint!(#[inline] pub first(up: bool) -> Result<u32, Error> { dependency(up) });
    endpoint!(second(up: bool) -> Result<impl Into<u32>, Error> { dependency(up) });
    endpoint!(third(up: bool) -> impl Future<Output = Result<u32, Error>> {
        async move { Ok(remote(up).await?.min(7)) }
    });
    assert_guarded(first);
    assert_guarded(|up| second(up).map(Into::into));
    assert_guarded(|up| send(third(up)));
    assert_eq!(rejection(first(true)).name(), "endpoint-first");
}

#[test]
fn a_whole_item_may_be_a_fragment() {
    macro_rules! guarded {
        ($($item:item)*) => { $(#[circuit_breaker] $item)* };
    }
    guarded! {
        fn now(up: bool) -> Result<u32, Error> { dependency(up) }
        async fn later(up: bool) -> Result<u32, Error> { remote(up).await }
    }
    assert_guarded(now);
    assert_guarded(|up| send(later(up)));
}

#[test]
fn options_may_be_fragments() {
    macro_rules! endpoint {
        ($threshold:expr, $timeout:literal, $store:expr, $fallback:expr) => {
            #[circuit_breaker(
                threshold = $threshold * 2, timeout = $timeout, store = $store, fallback = $fallback
            )]
            async fn get(up: bool) -> Result<u32, Error> {
                remote(up).await
            }
        };
    }
    endpoint!(1 + 1, "1h", "memory", async |_| Ok(0));
    for _ in 0..4 {
        assert_down(send(get(false)));
    }
    assert_eq!(send(get(true)).unwrap(), 0);
}

#[test]
fn expression_fragments_keep_their_precedence() {
    macro_rules! doubled {
        ($value:expr) => {
            #[circuit_breaker]
            fn now() -> Result<u32, Error> {
                Ok($value * 2)
            }
            #[circuit_breaker]
            fn with_inner_attribute() -> Result<u32, Error> {
                #![deny(unused)]
                let doubled = $value * 2;
                Ok(doubled)
            }
            #[circuit_breaker]
            fn returned() -> impl Future<Output = Result<(u32, u32), Error>> {
                let before = $value * 2;
                async move { Ok((before, $value * 2)) }
            }
        };
    }
    doubled!(1 + 2);
    assert_eq!(now().unwrap(), 6);
    assert_eq!(with_inner_attribute().unwrap(), 6);
    assert_eq!(send(returned()).unwrap(), (6, 6));
}
