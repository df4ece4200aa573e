use std::future::Future;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;
use breaker_runtime::{Breaker, circuit_breaker};

use crate::support::{Error, assert_guarded, block_on, dependency, remote, send};

#[derive(Default)]
struct Client {
    last: u32,
}

/// The same method in its sync and its async form, and a test of both.
macro_rules! receiver {
    ($test:ident, $client:expr, $this:ident, $($receiver:tt)*) => {
        #[test]
        fn $test() {
            struct Service {
                extra: u32,
            }
            impl Service {
                #[circuit_breaker]
                fn now($($receiver)*, up: bool) -> Result<u32, Error> {
                    Ok(dependency(up)? + $this.extra)
                }
                #[circuit_breaker]
                async fn later($($receiver)*, up: bool) -> Result<u32, Error> {
                    Ok(remote(up).await? + $this.extra)
                }
            }
            assert_guarded(|up| $client(Service { extra: 0 }).now(up));
            assert_guarded(|up| block_on($client(Service { extra: 0 }).later(up)));
        }
    };
}

receiver!(self_by_value_is_guarded, std::convert::identity, self, self);
receiver!(a_shared_receiver_is_guarded, std::convert::identity, self, &self);
receiver!(a_mutable_receiver_is_guarded, std::convert::identity, self, &mut self);
receiver!(a_boxed_receiver_is_guarded, Box::new, self, self: Box<Self>);
receiver!(an_rc_receiver_is_guarded, Rc::new, self, self: Rc<Self>);
receiver!(an_arc_receiver_is_guarded, Arc::new, self, self: &Arc<Self>);
receiver!(a_pinned_receiver_is_guarded, Box::pin, self, self: Pin<Box<Self>>);

#[test]
fn a_mutable_receiver_returns_a_borrow() {
    #[derive(Default)]
    struct Client {
        last: u32,
    }
    impl Client {
        #[circuit_breaker]
        fn refresh(&mut self, up: bool) -> Result<&mut u32, Error> {
            self.last = dependency(up)?;
            Ok(&mut self.last)
        }
        #[circuit_breaker]
        async fn refresh_async(&mut self, up: bool) -> Result<&mut u32, Error> {
            self.last = remote(up).await?;
            Ok(&mut self.last)
        }
    }
    let mut client = Client::default();
    assert_guarded(|up| client.refresh(up).copied());
    assert_guarded(|up| send(client.refresh_async(up)).copied());
}

#[test]
fn a_builder_method_changes_self_and_returns_it() {
    #[derive(Default)]
    struct Client {
        last: u32,
    }
    impl Client {
        #[circuit_breaker]
        fn connect(mut self, up: bool) -> Result<Self, Error> {
            self.last = dependency(up)?;
            Ok(self)
        }
        #[circuit_breaker]
        async fn open(up: bool) -> Result<Self, Error> {
            Ok(Self { last: remote(up).await? })
        }
    }
    assert_guarded(|up| Ok(Client::default().connect(up)?.last));
    assert_guarded(|up| Ok(send(Client::open(up))?.last));
}

#[test]
fn trait_impls_and_default_methods_are_guarded() {
    trait Source {
        type Error;
        fn required(&self, up: bool) -> Result<u32, Self::Error>;
        #[circuit_breaker]
        fn provided(&self, up: bool) -> Result<u32, Error> {
            dependency(up)
        }
    }
    impl Source for Client {
        type Error = Error;
        #[circuit_breaker]
        fn required(&self, up: bool) -> Result<u32, Self::Error> {
            dependency(up)
        }
    }
    let source: &dyn Source<Error = Error> = &Client::default();
    assert_guarded(|up| source.required(up));
    assert_guarded(|up| source.provided(up));
}

#[test]
fn native_async_trait_methods_are_guarded_and_send() {
    trait Source {
        fn required(&self, up: bool) -> impl Future<Output = Result<u32, Error>> + Send;
        #[circuit_breaker]
        async fn provided(&self, up: bool) -> Result<u32, Error> {
            remote(up).await
        }
    }
    impl Source for Client {
        #[circuit_breaker]
        async fn required(&self, up: bool) -> Result<u32, Error> {
            Ok(remote(up).await? + self.last)
        }
    }
    assert_guarded(|up| send(Client::default().required(up)));
    assert_guarded(|up| send(Client::default().provided(up)));
}

#[test]
fn async_trait_methods_are_guarded() {
    #[async_trait]
    trait Source: Sync {
        async fn required(&mut self, up: (bool, &str)) -> Result<&u32, Error>;
        #[circuit_breaker]
        async fn provided(&self, up: bool) -> Result<u32, Error> {
            remote(up).await
        }
    }
    #[async_trait]
    impl Source for Client {
        #[circuit_breaker]
        async fn required(&mut self, (up, _): (bool, &str)) -> Result<&u32, Error> {
            self.last = remote(up).await?;
            Ok(&self.last)
        }
    }
    let source: &mut dyn Source = &mut Client::default();
    assert_guarded(|up| send(source.required((up, ""))).copied());
    assert_guarded(|up| send(source.provided(up)));
}

#[test]
fn async_trait_methods_take_options_over_self_and_the_arguments() {
    struct Catalog {
        breaker: Breaker,
        cached: u32,
    }
    #[async_trait]
    trait Source {
        async fn shared(&self, up: bool) -> Result<u32, Error>;
        async fn keyed(&self, host: String, up: bool) -> Result<u32, Error>;
    }
    #[async_trait]
    impl Source for Catalog {
        #[circuit_breaker(breaker = self.breaker, failure_if = |e| matches!(e, Error::Down))]
        async fn shared(&self, up: bool) -> Result<u32, Error> {
            remote(up).await
        }
        #[circuit_breaker(threshold = 1, key = host, fallback = |_| Ok(self.cached + host.len() as u32))]
        async fn keyed(&self, host: String, up: bool) -> Result<u32, Error> {
            drop(host);
            remote(up).await
        }
    }
    let catalog = Catalog { breaker: Breaker::builder("catalog").build().unwrap(), cached: 100 };
    assert_guarded(|up| send(catalog.shared(up)));
    send(catalog.keyed("eu".into(), false)).unwrap_err();
    assert_eq!(send(catalog.keyed("eu".into(), true)).unwrap(), 102);
    assert_eq!(send(catalog.keyed("us".into(), true)).unwrap(), 7);
}

#[test]
fn async_trait_methods_that_are_not_send_are_guarded() {
    #[async_trait(?Send)]
    trait Source {
        #[circuit_breaker]
        async fn get(&self, up: Rc<bool>) -> Result<u32, Error> {
            remote(*up).await
        }
    }
    impl Source for Client {}
    assert_guarded(|up| block_on(Client::default().get(Rc::new(up))));
}
