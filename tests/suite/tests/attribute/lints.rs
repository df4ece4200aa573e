//! Generated code raises no lint and hides none. Clippy's lints are checked when it runs.
//!
//! `forbid` would also refuse a generated `#[allow]`.
#![forbid(unsafe_code, unused_braces, unused_parens, unused_qualifications, unused_results)]
#![forbid(non_snake_case, unreachable_patterns, let_underscore_drop, trivial_casts)]
#![deny(warnings, clippy::pedantic)]

use breaker_runtime::circuit_breaker;

use crate::support::{Error, assert_guarded, dependency, remote, send};

mod silent {
    #![forbid(unused)]

    use std::pin::Pin;

    use breaker_runtime::{Breaker, Outcome, circuit_breaker};

    use crate::support::{Error, assert_guarded, dependency, remote, send};

    struct Client {
        breaker: Breaker,
        limit: std::time::Duration,
    }

    impl Client {
        #[circuit_breaker(breaker = &self.breaker, key = 1 + 1, fallback = |e| Err(e.into()))]
        fn keyed(&self, up: bool) -> Result<u32, Error> {
            dependency(up)
        }

        #[circuit_breaker(breaker = self.breaker, call_timeout = self.limit, classify = Outcome::of)]
        async fn timed(&self, up: bool) -> Result<u32, Error> {
            const EXTRA: u32 = 0;
            Ok(remote(up).await? + EXTRA)
        }
    }

    #[circuit_breaker(map_err = Error::Breaker)]
    impl Client {
        fn in_block(&self, up: bool) -> Result<u32, Error> {
            dependency(up && !self.limit.is_zero())
        }
    }

    #[rustfmt::skip]
    #[circuit_breaker(name = "lints", threshold = 5, timeout = "1h", max_timeout = "2h", failure_rate = 0.1, min_calls = 2)]
    fn one_line(up: bool) -> Result<u32, Error> { dependency(up) }

    #[rustfmt::skip]
    #[circuit_breaker(failure_if = |_| true, fallback = async |e| Err(e.into()))]
    async fn one_line_async(up: bool) -> Result<u32, Error> { remote(up).await }

    #[circuit_breaker(key = "one")]
    fn item_first(up: bool) -> Pin<Box<dyn Future<Output = Result<u32, Error>> + Send>> {
        const EXTRA: u32 = 0;
        Box::pin(async move { Ok(remote(up).await? + EXTRA) })
    }

    #[circuit_breaker]
    fn forwarded(up: bool) -> impl Future<Output = Result<u32, Error>> {
        remote(up)
    }

    #[circuit_breaker]
    async fn diverges(up: bool) -> Result<u32, Error> {
        loop {
            if remote(up).await? > 0 {
                return Ok(7);
            }
        }
    }

    #[test]
    fn functions_under_the_strictest_lints_work() {
        let breaker = Breaker::builder("lints").build().unwrap();
        let client = Client { breaker, limit: std::time::Duration::from_secs(59) };
        assert_guarded(|up| client.keyed(up));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        assert_eq!(runtime.block_on(client.timed(true)).unwrap(), 7);
        assert_guarded(|up| client.in_block(up));
        assert_guarded(one_line);
        assert_guarded(|up| send(one_line_async(up)));
        assert_guarded(|up| send(item_first(up)));
        assert_guarded(|up| send(forwarded(up)));
        assert_guarded(|up| send(diverges(up)));
    }
}

/// An `#[expect]` whose warning went missing would fail the build.
#[test]
fn the_users_own_warnings_are_kept() {
    #[deprecated]
    const fn old() {}

    #[expect(unused_variables, unused_mut, unused_must_use, deprecated, unreachable_code)]
    #[circuit_breaker]
    fn now(mut up: bool, unused: u8) -> Result<u32, Error> {
        dependency(up);
        old();
        return dependency(up);
        old();
    }

    #[expect(unused_variables, unused_mut, unused_must_use, deprecated, clippy::bool_comparison)]
    #[circuit_breaker]
    async fn later(mut up: bool, unused: u8) -> Result<u32, Error> {
        dependency(up);
        old();
        remote(up == true).await
    }

    #[expect(dead_code)]
    #[circuit_breaker]
    fn never_called() -> Result<u32, Error> {
        dependency(true)
    }

    assert_guarded(|up| now(up, 0));
    assert_guarded(|up| send(later(up, 0)));
}
