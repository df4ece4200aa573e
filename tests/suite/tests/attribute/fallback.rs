use std::fmt::Display;

use breaker_runtime::{CircuitBreakerError, circuit_breaker};

use crate::support::{Error, assert_down, block_on, dependency, rejection, remote, send};

/// Has no `From<CircuitBreakerError>`.
#[derive(Debug, PartialEq)]
struct Foreign;

#[test]
fn a_fallback_runs_only_on_a_rejection_and_needs_no_from() {
    #[circuit_breaker(name = "fallback", threshold = 1, fallback = |error| Ok(error.name().to_owned()))]
    fn now() -> Result<String, Foreign> {
        Err(Foreign)
    }
    #[circuit_breaker(name = "fallback", fallback = |error| Ok(error.name().len()))]
    async fn later() -> Result<usize, Foreign> {
        Err(Foreign)
    }
    assert_eq!(now(), Err(Foreign));
    assert_eq!(now().unwrap(), "fallback");
    assert_eq!(send(later()), Ok(8));
}

#[test]
fn a_fallback_may_return_an_error() {
    #[circuit_breaker(threshold = 1, fallback = |error| Err(Error::Breaker(error)))]
    fn get() -> Result<u32, Error> {
        dependency(false)
    }
    assert_down(get());
    rejection(get());
}

#[test]
fn the_fallback_and_the_body_may_both_move_an_argument() {
    #[circuit_breaker(threshold = 1, fallback = |_| Ok(order))]
    fn now(order: String) -> Result<String, String> {
        Err(order)
    }
    #[circuit_breaker(threshold = 1, fallback = async move |_| Ok(order))]
    async fn later(order: String) -> Result<String, String> {
        Err(order)
    }
    for get in [now, |order| send(later(order))] {
        assert_eq!(get("first".into()).unwrap_err(), "first");
        assert_eq!(get("second".into()).unwrap(), "second");
    }
}

#[test]
fn a_fallback_may_change_self_and_return_a_borrow_of_it() {
    struct Queue(Vec<u32>);
    impl Queue {
        #[circuit_breaker(threshold = 1, fallback = |_| { self.0.push(job); Ok(&self.0) })]
        fn submit(&mut self, job: u32) -> Result<&[u32], Foreign> {
            self.0.clear();
            Err(Foreign)
        }
    }
    let mut queue = Queue(vec![0]);
    assert_eq!(queue.submit(1), Err(Foreign));
    assert_eq!(queue.submit(2).unwrap(), [2]);
}

#[test]
fn a_fallback_gets_the_functions_coercions() {
    #[circuit_breaker(threshold = 1, fallback = |_| { let n = dependency(true)?; Ok(Box::new(n)) })]
    async fn sync_closure() -> Result<Box<dyn Display>, Error> {
        Err(Error::Down)
    }
    #[circuit_breaker(threshold = 1, fallback = async |_| { let n = remote(true).await?; Ok(Box::new(n)) })]
    async fn async_closure() -> Result<Box<dyn Display>, Error> {
        Err(Error::Down)
    }
    assert!(block_on(sync_closure()).is_err() && block_on(async_closure()).is_err());
    assert_eq!(block_on(sync_closure()).unwrap().to_string(), "7");
    assert_eq!(block_on(async_closure()).unwrap().to_string(), "7");
}

#[test]
fn an_async_fallback_may_borrow_self_and_stays_send() {
    struct Client {
        replica_is_up: bool,
    }
    impl Client {
        async fn replica(&self, _: &str) -> Result<u32, Error> {
            remote(self.replica_is_up).await
        }
        #[circuit_breaker(threshold = 1, fallback = async |_| self.replica(id).await)]
        async fn closure(&self, id: &str) -> Result<u32, Error> {
            remote(id.is_empty()).await
        }
        #[circuit_breaker(threshold = 1, fallback = |_| async move { Ok(self.replica(id).await? + 1) })]
        async fn block(&self, id: &str) -> Result<u32, Error> {
            remote(id.is_empty()).await
        }
    }
    let client = Client { replica_is_up: true };
    assert_down(send(client.closure("id")));
    assert_eq!(send(client.closure("id")).unwrap(), 7);
    assert_down(send(client.block("id")));
    assert_eq!(send(client.block("id")).unwrap(), 8);
}

#[test]
fn a_path_serves_as_a_fallback_whether_sync_or_async() {
    fn empty<T: Default, E>(_: CircuitBreakerError) -> Result<T, E> {
        Ok(T::default())
    }
    async fn replica(_: CircuitBreakerError) -> Result<u32, Error> {
        remote(true).await
    }
    #[circuit_breaker(name = "paths", threshold = 1, fallback = empty)]
    fn now() -> Result<u32, Error> {
        dependency(false)
    }
    #[circuit_breaker(name = "paths", fallback = empty)]
    async fn with_sync_path() -> Result<u32, Error> {
        remote(false).await
    }
    #[circuit_breaker(name = "paths", fallback = replica)]
    async fn with_async_path() -> Result<u32, Error> {
        remote(false).await
    }
    assert_down(now());
    assert_eq!(now().unwrap(), 0);
    assert_eq!(send(with_sync_path()).unwrap(), 0);
    assert_eq!(send(with_async_path()).unwrap(), 7);
}
