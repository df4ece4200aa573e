//! The attribute on an `impl` block.

use std::future::{Future, pending};

use async_trait::async_trait;
use breaker_runtime::{Breaker, Outcome, State, circuit_breaker};
use futures_util::future::BoxFuture;

use crate::support::{Error, assert_down, assert_guarded, dependency, rejection, remote, send};

type ApiResult<T> = Result<T, Error>;
type Reply = Result<u32, Error>;

#[test]
fn all_methods_that_take_self_and_return_a_result_share_one_breaker() {
    struct Client;
    #[circuit_breaker(threshold = 7)]
    impl Client {
        fn by_reference(&self) -> Result<u32, Error> {
            dependency(false)
        }
        fn by_value(self) -> ApiResult<u32> {
            dependency(false)
        }
        async fn asynchronous(&mut self) -> ApiResult<u32> {
            remote(false).await
        }
        fn opaque(&self) -> impl Future<Output = ApiResult<u32>> + Send {
            remote(false)
        }
        fn boxed(&self) -> BoxFuture<'static, ApiResult<u32>> {
            Box::pin(remote(false))
        }
        #[circuit_breaker]
        fn without_self() -> ApiResult<u32> {
            dependency(false)
        }
        #[breaker_runtime::circuit_breaker()]
        fn under_another_alias(&self) -> Reply {
            dependency(false)
        }
    }
    let calls: [fn() -> Reply; 7] = [
        || Client.by_reference(),
        || Client.by_value(),
        || send(Client.asynchronous()),
        || send(Client.opaque()),
        || send(Client.boxed()),
        Client::without_self,
        || Client.under_another_alias(),
    ];
    calls.iter().for_each(|call| assert_down(call()));
    for call in calls {
        assert_eq!(rejection(call()).name(), "attribute::impl_blocks::Client");
    }
}

#[test]
fn every_other_item_is_left_alone() {
    struct Sized<const N: usize>;
    struct Client {
        port: u16,
    }
    #[circuit_breaker(name = "impl-others")]
    impl Client {
        #![allow(clippy::unused_self)]

        fn first(&self) -> ApiResult<Sized<{ 1 + 1 }>> {
            Ok(Sized)
        }
        const LOCAL: Self = Self { port: 80 };
        fn connect() -> ApiResult<Self> {
            Ok(Self::LOCAL)
        }
        fn port(&self) -> Option<u16> {
            Some(self.port)
        }
        #[circuit_breaker(skip)]
        fn health(&self) -> ApiResult<u32> {
            dependency(true)
        }
        #[cfg(any())]
        fn absent(&self) -> ApiResult<NoSuchType> {}
    }
    breaker_runtime::get("impl-others").unwrap().force_open();
    let client = Client::connect().unwrap();
    assert_eq!((client.port(), client.health().unwrap()), (Some(80), 7));
    rejection(client.first().map(drop));
}

#[test]
fn the_blocks_options_reach_each_method_and_its_own_replace_them() {
    struct Client;
    #[circuit_breaker(name = "impl-options", threshold = 1, failure_if = |_| false)]
    impl Client {
        fn inherits(&self) -> ApiResult<u32> {
            dependency(false)
        }
        #[circuit_breaker(fallback = |_| Ok(id))]
        fn adds(&self, id: u32) -> ApiResult<u32> {
            dependency(false)
        }
        #[circuit_breaker(classify = |_| Outcome::Failure)]
        fn replaces(&self) -> ApiResult<u32> {
            dependency(true)
        }
    }
    for _ in 0..3 {
        assert_down(Client.inherits());
        assert_down(Client.adds(1));
    }
    assert_eq!(Client.replaces().unwrap(), 7);
    rejection(Client.inherits());
    assert_eq!(Client.adds(3).unwrap(), 3);
}

#[test]
fn a_traits_impl_is_guarded_with_async_trait_above_or_below() {
    #[async_trait]
    trait Api {
        async fn get(&self, up: bool) -> Result<u32, Error>;
        async fn health(&self) -> Result<u32, Error>;
    }
    macro_rules! check {
        ($client:ident, $(#[$attribute:meta])*) => {
            struct $client;
            $(#[$attribute])*
            impl Api for $client {
                async fn get(&self, up: bool) -> Result<u32, Error> {
                    self.health().await?;
                    remote(up).await
                }
                #[circuit_breaker(skip)]
                async fn health(&self) -> Result<u32, Error> {
                    remote(true).await
                }
            }
            let api: &dyn Api = &$client;
            assert_guarded(|up| send(api.get(up)));
            assert_eq!(send(api.health()).unwrap(), 7);
            let name = concat!("<attribute::impl_blocks::", stringify!($client), " as Api>");
            assert_eq!(rejection(send(api.get(true))).name(), name);
        };
    }
    check!(Above, #[async_trait] #[circuit_breaker]);
    check!(Below, #[circuit_breaker] #[async_trait]);
}

#[test]
fn a_method_that_calls_another_makes_one_call() {
    struct Generic<T>(T);
    #[circuit_breaker]
    impl<T> Generic<T>
    where
        T: Fn(bool) -> Reply,
    {
        fn outer(&self, up: bool) -> ApiResult<u32> {
            self.inner(up)
        }
        fn inner(&self, up: bool) -> ApiResult<u32> {
            self.0(up)
        }
    }
    assert_guarded(|up| Generic(dependency).outer(up));
}

#[test]
fn two_blocks_of_one_type_share_only_by_name() {
    struct Twice;
    macro_rules! block {
        ($($option:meta)?; $method:item) => {
            #[circuit_breaker($($option)?)]
            impl Twice { $method }
        };
    }
    block!(; fn a(&self, up: bool) -> ApiResult<u32> { dependency(up) });
    block!(; fn b(&self, up: bool) -> ApiResult<u32> { dependency(up) });
    block!(name = "impl-twice"; fn c(&self, up: bool) -> ApiResult<u32> { dependency(up) });
    block!(name = "impl-twice"; fn d(&self, up: bool) -> ApiResult<u32> { dependency(up) });
    assert_guarded(|up| Twice.a(up));
    assert_guarded(|up| Twice.b(up));
    assert_guarded(|up| Twice.c(up));
    rejection(Twice.d(true));
}

#[test]
fn a_key_may_be_another_argument_in_each_method() {
    struct Hosts;
    #[circuit_breaker(threshold = 1, key = host, max_keys = 10)]
    impl Hosts {
        fn get(&self, host: &str, up: bool) -> ApiResult<u32> {
            dependency(up)
        }
        #[circuit_breaker(key = target)]
        fn put(&self, target: &str) -> ApiResult<u32> {
            dependency(true)
        }
    }
    assert_down(Hosts.get("eu", false));
    rejection(Hosts.put("eu"));
    assert_eq!(Hosts.put("us").unwrap(), 7);
}

#[test]
fn a_breaker_of_ones_own_serves_the_block_or_one_method() {
    struct Own(Breaker);
    #[circuit_breaker(breaker = self.0)]
    impl Own {
        fn read(&mut self, up: bool) -> ApiResult<u32> {
            dependency(up)
        }
    }
    #[circuit_breaker(threshold = 1)]
    impl Own {
        #[circuit_breaker(breaker = self.0)]
        fn write(&self) -> ApiResult<u32> {
            dependency(true)
        }
        fn audit(&self) -> ApiResult<u32> {
            dependency(true)
        }
    }
    let mut own = Own(Breaker::builder("impl-own").build().unwrap());
    assert_guarded(|up| own.read(up));
    assert_eq!(own.0.state(), State::Open);
    rejection(own.write());
    assert_eq!(own.audit().unwrap(), 7);
}

#[tokio::test(start_paused = true)]
async fn the_blocks_call_timeout_applies_to_its_async_methods() {
    struct Mixed;
    #[circuit_breaker(threshold = 1, call_timeout = "1s")]
    impl Mixed {
        async fn hang(&self) -> ApiResult<u32> {
            pending().await
        }
        fn peek(&self) -> ApiResult<u32> {
            dependency(true)
        }
    }
    assert_eq!(Mixed.peek().unwrap(), 7);
    assert!(rejection(Mixed.hang().await).is_timeout());
    assert!(rejection(Mixed.peek()).is_rejection());
}
