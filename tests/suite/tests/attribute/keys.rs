use breaker_runtime::{State, circuit_breaker};

use crate::support::{Error, assert_down, dependency, rejection, remote, send};

/// With a threshold of 1.
#[track_caller]
fn assert_keys_are_apart(get: impl Fn(u8, bool) -> Result<u32, Error>) {
    assert_down(get(1, false));
    rejection(get(1, true));
    assert_eq!(get(2, true).unwrap(), 7);
}

#[test]
fn a_key_is_a_string_or_an_integer() {
    #[circuit_breaker(threshold = 1, key = host)]
    fn by_str(host: &str, up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    #[circuit_breaker(threshold = 1, key = tenant)]
    async fn by_integer(tenant: u8, up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    assert_keys_are_apart(|key, up| by_str(&key.to_string(), up));
    assert_keys_are_apart(|key, up| send(by_integer(key, up)));
}

#[test]
fn a_key_is_borrowed_so_the_body_may_still_move_it() {
    struct Request {
        host: String,
    }
    #[circuit_breaker(threshold = 1, key = request.host)]
    async fn get(request: Request, up: bool) -> Result<u32, Error> {
        drop(request);
        remote(up).await
    }
    assert_keys_are_apart(|key, up| send(get(Request { host: key.to_string() }, up)));
}

#[test]
fn a_key_may_be_any_expression_over_self_and_the_arguments() {
    struct Client {
        region: &'static str,
    }
    impl Client {
        #[circuit_breaker(threshold = 1, key = format!("{}/{shard}", self.region))]
        async fn formatted(&mut self, shard: u8, up: bool) -> Result<u32, Error> {
            remote(up).await
        }
        #[circuit_breaker(threshold = 1, key = id % 2)]
        fn computed(id: u8, up: bool) -> Result<u32, Error> {
            dependency(up)
        }
    }
    assert_keys_are_apart(|key, up| send(Client { region: "eu" }.formatted(key, up)));
    assert_keys_are_apart(Client::computed);
    rejection(Client::computed(3, true));
}

#[test]
fn the_parent_reaches_the_breaker_of_each_key() {
    #[circuit_breaker(name = "hosts", threshold = 1, timeout = "1h", key = host)]
    fn get(host: &str, up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let hosts = breaker_runtime::get("hosts").unwrap();
    assert_down(get("eu", false));
    assert_eq!(hosts.key("eu").state(), State::Open);
    hosts.reset();
    assert_eq!(get("eu", true).unwrap(), 7);
}

#[test]
fn past_max_keys_a_closed_key_is_forgotten_and_an_open_one_kept() {
    #[circuit_breaker(threshold = 2, timeout = "1h", key = id, max_keys = 8)]
    fn get(id: u32, up: bool) -> Result<u32, Error> {
        dependency(up)
    }
    let (open, closed) = (0, 1);
    for id in [open, open, closed] {
        assert_down(get(id, false));
    }
    for id in 2..1000 {
        get(id, true).unwrap();
    }
    rejection(get(open, true));
    assert_down(get(closed, false));
    assert_eq!(get(closed, true).unwrap(), 7, "its first failure went with it");
}
