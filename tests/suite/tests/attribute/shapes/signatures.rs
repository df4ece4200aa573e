use std::fmt::Display;

use breaker_runtime::{CircuitBreakerError, circuit_breaker};

use crate::support::{Error, assert_guarded, dependency, rejection, remote, send};

#[test]
fn free_functions_are_guarded() {
    #[circuit_breaker]
    pub(crate) fn now(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    #[circuit_breaker()]
    async fn later(up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    assert_guarded(now);
    assert_guarded(|up| send(later(up)));
}

#[test]
fn generic_functions_are_guarded() {
    #[circuit_breaker]
    fn now<'a, T: From<u32>, E, const N: usize>(up: &'a [bool; N]) -> Result<(T, &'a bool), E>
    where
        E: From<Error> + From<CircuitBreakerError>,
    {
        Ok((dependency(up[0])?.into(), &up[0]))
    }
    #[circuit_breaker]
    async fn later<T: Into<bool>>(up: T) -> Result<u32, Error> {
        remote(up.into()).await
    }
    assert_guarded(|up| now(&[up]).map(|(value, _)| value));
    assert_guarded(|up| send(later(up)));
}

#[test]
fn all_instantiations_share_one_breaker() {
    #[circuit_breaker(threshold = 1)]
    fn get<T: From<u32>>(up: bool) -> Result<T, Error> {
        dependency(up).map(T::from)
    }
    get::<u64>(false).unwrap_err();
    rejection(get::<i64>(true));
}

#[test]
fn impl_trait_works_in_arguments_and_at_any_depth_of_the_result() {
    #[circuit_breaker]
    fn now(up: impl Fn() -> bool) -> Result<(impl Iterator<Item = impl Into<u32>>, u8), Error> {
        Ok((std::iter::once(dependency(up())?), 0))
    }
    #[circuit_breaker]
    async fn later(up: impl Into<bool>) -> Result<Vec<impl Fn(u32) -> u32 + Send>, Error> {
        let value = remote(up.into()).await?;
        Ok(vec![move |extra| value + extra])
    }
    assert_guarded(|up| Ok(now(move || up)?.0.map(Into::into).sum()));
    assert_guarded(|up| Ok(send(later(up))?[0](0)));
}

#[test]
fn a_predicate_sees_the_type_behind_an_opaque_error() {
    #[circuit_breaker(threshold = 1, failure_if = |error| error.starts_with("down"))]
    fn get() -> Result<(), impl Display> {
        Err(String::from("down"))
    }
    assert_eq!(get().unwrap_err().to_string(), "down");
    assert!(get().unwrap_err().to_string().contains("circuit is now open"));
}

#[test]
fn parameters_may_be_patterns_or_configured_away() {
    struct Request {
        up: bool,
    }
    #[circuit_breaker]
    fn now(
        Request { up }: Request,
        (mut total, _): (u32, u8),
        #[cfg(any())] absent: Missing,
        #[cfg(test)] &[extra]: &[u32; 1],
        _: String,
    ) -> Result<u32, Error> {
        total += dependency(up)? + extra;
        Ok(total)
    }
    #[circuit_breaker]
    async fn later(Request { up }: Request, #[cfg(any())] absent: Missing) -> Result<u32, Error> {
        remote(up).await
    }
    assert_guarded(|up| now(Request { up }, (0, 0), &[0], String::new()));
    assert_guarded(|up| send(later(Request { up })));
}

#[test]
fn aliases_and_macros_may_stand_for_the_result() {
    type Answer = Result<u32, Error>;
    type Flipped<E, T> = Result<T, E>;
    macro_rules! answer {
        () => { Result<u32, Error> };
    }
    #[circuit_breaker]
    fn alias(up: bool) -> Answer {
        dependency(up)
    }
    #[circuit_breaker]
    async fn flipped(up: bool) -> Flipped<Error, u32> {
        remote(up).await
    }
    #[circuit_breaker]
    fn by_macro(up: bool) -> answer!() {
        dependency(up)
    }
    assert_guarded(alias);
    assert_guarded(|up| send(flipped(up)));
    assert_guarded(by_macro);
}

#[test]
fn elided_lifetimes_reach_the_result() {
    #[circuit_breaker(failure_if = |_| true)]
    fn now(text: &str, up: bool) -> Result<std::str::Chars<'_>, Error> {
        dependency(up).map(|length| text[..length as usize].chars())
    }
    #[circuit_breaker(failure_if = |_| true)]
    async fn later(text: &str, up: bool) -> Result<&str, Error> {
        Ok(&text[..remote(up).await? as usize])
    }
    let text = String::from("borrowed text");
    assert_guarded(|up| Ok(now(&text, up)?.count() as u32));
    assert_guarded(|up| send(async { Ok(later(&text, up).await?.len() as u32) }));
}

#[test]
fn unsafe_functions_are_guarded() {
    #[circuit_breaker]
    unsafe fn now(up: *const bool) -> Result<u32, Error> {
        dependency(unsafe { *up })
    }
    #[circuit_breaker]
    async unsafe fn later(up: &[bool]) -> Result<u32, Error> {
        remote(unsafe { *up.get_unchecked(0) }).await
    }
    // SAFETY: the pointer comes from a reference, and the slice has an element.
    assert_guarded(|up| unsafe { now(&up) });
    assert_guarded(|up| unsafe { send(later(&[up])) });
}

#[test]
fn a_result_that_holds_a_future_is_a_sync_call() {
    #[circuit_breaker]
    fn start(up: bool) -> Result<impl std::future::Future<Output = u32>, Error> {
        let value = dependency(up)?;
        Ok(async move { value })
    }
    assert_guarded(|up| start(up).map(send));
}

#[test]
fn a_mut_argument_of_an_async_function_can_borrow_a_local() {
    #[circuit_breaker]
    async fn get(mut path: &str, (mut parts, ref mut up): (&[u32], bool)) -> Result<u32, Error> {
        let (lower, own) = (path.to_lowercase(), vec![parts[0]]);
        (path, parts) = (&lower, &own);
        *up &= path == "a";
        remote(*up && parts == [1]).await
    }
    assert_guarded(|up| send(get("A", (&[1], up))));
}
