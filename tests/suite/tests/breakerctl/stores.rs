//! One incident on each built-in store.

use breaker_runtime::store::{IntoStore, StoreError};
use breaker_runtime::{Breaker, State};
use test_servers::Server;

use crate::rig::{Background, Rig, assert_refused, becomes, breakerctl, stdout, trip};

fn incident<S: Server, T>(store: fn(&str) -> Result<T, StoreError>)
where
    Result<T, StoreError>: IntoStore,
{
    let rig = Rig::<S>::start();
    let breaker = rig.join(store, Breaker::builder("db"));
    trip(&breaker.key("eu"));
    rig.lists(&["db - closed - - -", "db eu open * 100.0% 2 of 2"]);
    let by_url = stdout(breakerctl().args(["show", "db", "--store", &rig.0.url()]));
    assert!(by_url.contains("too many failures in a row"), "{by_url}");

    let watch = Background::start(&mut rig.ctl(&format!("watch --store {}", S::STORE)));
    watch.prints("watching");
    rig.run("open db --for 1h");
    becomes(&breaker, State::Open, true);
    watch.prints("db: closed -> forced-open");
    rig.run("reset db");
    becomes(&breaker.key("eu"), State::Closed, false);

    assert_refused(&mut rig.ctl("open nothing"), "no breaker \"nothing\"");
    let wrong = rig.0.url_with_wrong_password();
    assert_refused(breakerctl().args(["list", "--store", &wrong]), S::STORE);
}

#[test]
#[cfg(feature = "redis")]
fn on_redis() {
    incident::<test_servers::Redis, _>(breaker_runtime::store::RedisStore::new);
}

#[test]
#[cfg(feature = "postgres")]
fn on_postgres() {
    incident::<test_servers::Postgres, _>(breaker_runtime::store::PostgresStore::new);
}

#[test]
#[cfg(feature = "mongodb")]
fn on_mongodb_which_announces_nothing_without_a_replica_set() {
    incident::<test_servers::Mongo, _>(breaker_runtime::store::MongoStore::new);
}
