//! `breaker = expression`.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use breaker_runtime::{Breaker, BreakerFactory, ManualClock, State, circuit_breaker};

use crate::support::{Error, assert_down, assert_guarded, dependency, rejection, remote, send};

fn breaker() -> Breaker {
    Breaker::builder("built").build().unwrap()
}

#[test]
fn the_methods_of_one_client_share_settings_read_at_start_up() {
    struct Client {
        breaker: Breaker,
        writes: u32,
    }
    impl Client {
        fn new(file: &str, clock: &ManualClock) -> Self {
            let (threshold, seconds) = file.split_once(' ').unwrap();
            let builder = Breaker::builder("client")
                .threshold(threshold.parse().unwrap())
                .timeout(Duration::from_secs(seconds.parse().unwrap()));
            Self { breaker: builder.clock(clock.clone()).build().unwrap(), writes: 0 }
        }
        #[circuit_breaker(breaker = self.breaker)]
        async fn read(&self, up: bool) -> Result<u32, Error> {
            remote(up).await
        }
        #[circuit_breaker(breaker = self.breaker)]
        fn write(&mut self, up: bool) -> Result<u32, Error> {
            self.count_write();
            dependency(up)
        }
        #[circuit_breaker(breaker = self.breaker, fallback = |_| Ok(self))]
        async fn close(self) -> Result<Self, Error> {
            drop(self);
            Err(Error::Down)
        }
        fn count_write(&mut self) {
            self.writes += 1;
        }
    }
    let clock = ManualClock::new();
    let (mut client, other) = (Client::new("2 30", &clock), Client::new("2 30", &clock));
    assert_down(send(client.read(false)));
    assert_down(client.write(false));
    rejection(client.write(true));
    assert_eq!(send(other.read(true)).unwrap(), 7);

    let mut client = send(client.close()).unwrap();
    clock.advance(Duration::from_secs(30));
    assert_eq!(client.write(true).unwrap(), 7);
    assert_eq!((client.breaker.state(), client.writes), (State::Closed, 2));
}

#[test]
fn a_breaker_may_be_owned_borrowed_shared_or_static() {
    static LAZY: LazyLock<Breaker> = LazyLock::new(breaker);
    #[circuit_breaker(breaker = owned)]
    fn by_value(owned: Breaker, up: bool) -> Result<u32, Error> {
        drop(owned);
        dependency(up)
    }
    #[circuit_breaker(breaker = borrowed)]
    async fn by_reference(borrowed: &Breaker, up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    #[circuit_breaker(breaker = &shared)]
    async fn in_arc(shared: Arc<Breaker>, up: bool) -> Result<u32, Error> {
        drop(shared);
        remote(up).await
    }
    #[circuit_breaker(breaker = LAZY)]
    fn in_static(up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let (owned, borrowed, shared) = (breaker(), breaker(), Arc::new(breaker()));
    assert_guarded(|up| by_value(owned.clone(), up));
    assert_guarded(|up| send(by_reference(&borrowed, up)));
    assert_guarded(|up| send(in_arc(shared.clone(), up)));
    assert_guarded(in_static);
}

#[test]
fn a_lock_taken_to_find_the_breaker_is_released_before_the_body() {
    type Table = Mutex<HashMap<u8, Breaker>>;
    #[circuit_breaker(breaker = table.lock().unwrap()[&1])]
    async fn get(table: &Table, up: bool) -> Result<u32, Error> {
        assert!(table.try_lock().is_ok());
        remote(up).await
    }
    let table = Mutex::new(HashMap::from([(1, breaker())]));
    assert_guarded(|up| send(get(&table, up)));
}

#[test]
fn a_key_parts_a_built_breaker() {
    #[circuit_breaker(breaker = hosts, key = host)]
    fn get(hosts: &Breaker, host: &str, up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let hosts = breaker();
    assert_guarded(|up| get(&hosts, "eu", up));
    assert_eq!(get(&hosts, "us", true).unwrap(), 7);
}

#[test]
fn a_factory_may_supply_the_breaker() {
    #[circuit_breaker(breaker = factory.create(url, 5, 0.5).map_err(|_| Error::Down)?)]
    async fn get(factory: &BreakerFactory, url: &str, up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    let factory = Breaker::builder("urls").factory().unwrap();
    assert_guarded(|up| send(get(&factory, "/a", up)));
    assert_eq!(send(get(&factory, "/b", true)).unwrap(), 7);
}
