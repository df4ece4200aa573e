//! Breakers on every store at once, over TLS, in a binary in which rustls has two providers.

use std::io;

use breaker_runtime::store::{IntoStore, RedisStore};
use breaker_runtime::{Breaker, State, StoreHealth};
use test_servers::{MongoReplicaSet, Postgres, RedisTls};
use tokio::runtime::Builder;

use super::*;

/// Two breakers that only the store joins.
fn pair<S: IntoStore>(name: &str, store: impl Fn() -> S) -> [Breaker; 2] {
    let builder = || Breaker::builder(name).threshold(1).timeout(KEEP);
    [(); 2].map(|()| builder().store(store()).build().unwrap())
}

fn is_up(breaker: &Breaker) -> bool {
    drop(breaker.try_acquire());
    breaker.snapshot().store == Some(StoreHealth::Up)
}

fn down() -> io::Result<()> {
    Err(io::Error::other("down"))
}

#[test]
fn all_stores_work_together_inside_and_outside_tokio() {
    let certificates = Certificates::generate();
    let redis = RedisTls::start(&certificates, "");
    let mut postgres = Postgres::with_tls(&certificates);
    let mongo = MongoReplicaSet::with_tls(&certificates);
    let ca = path(&certificates, "ca.pem");
    let redis_url = format!("{}?ca={ca}", redis.url());
    let postgres_url = format!("{}?sslmode=verify-full&sslrootcert={ca}", postgres.url());
    let pairs = |name| {
        [
            pair(name, || RedisStore::new(&redis_url)),
            pair(name, || MongoStore::new(&mongo.url())),
            pair(name, || PostgresStore::new(&postgres_url)),
        ]
    };

    // Everything is made, used and dropped inside the runtime.
    let flavours =
        [("one thread", Builder::new_current_thread()), ("a pool", Builder::new_multi_thread())];
    for (name, mut builder) in flavours {
        builder.build().unwrap().block_on(async {
            for [first, second] in pairs(name) {
                wait_until("the store", || is_up(&first) && is_up(&second));
                let result = first.try_call_async(|| async { down() }).await;
                assert!(result.expect("the call is admitted").is_err());
                wait_until("the trip", || second.try_acquire().is_err());
            }
        });
    }

    let pairs = pairs("no runtime");
    wait_until("the stores", || pairs.iter().flatten().all(is_up));
    postgres.freeze();
    let [others @ .., [on_postgres, its_peer]] = &pairs;
    wait_until("the outage", || !is_up(on_postgres));
    for [first, _] in &pairs {
        assert!(first.try_call(down).expect("the call is admitted").is_err());
        assert_eq!(first.state(), State::Open);
    }
    for [_, second] in others {
        wait_until("the trip", || second.try_acquire().is_err());
    }
    assert!(its_peer.try_acquire().is_ok());
    postgres.thaw();
    wait_until("the trip", || its_peer.try_acquire().is_err());
}
