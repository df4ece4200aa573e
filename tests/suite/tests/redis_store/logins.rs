use breaker_runtime::test_util::conformance;
use test_servers::{Redis, Server};

use super::*;

#[test]
fn a_bare_host_and_port_reach_a_server_with_no_password() {
    let redis = Redis::start();
    let address = format!("127.0.0.1:{}", redis.port());
    assert_fails(store(&address).connect(), "NOAUTH");
    redis.run::<()>(&["CONFIG", "SET", "requirepass", ""]);
    assert_works(&address);
}

#[test]
fn a_wrong_password_is_named_and_not_shown() {
    let redis = Redis::start();
    let store = store(&redis.url_with_wrong_password());
    assert_fails(store.connect(), "authentication failed: WRONGPASS");
    assert_fails(store.subscribe(), "authentication failed: WRONGPASS");
}

#[test]
fn a_server_without_auth_does_not_get_to_echo_the_password() {
    let echoing = Redis::with_config("requirepass \"\"\nrename-command AUTH \"\"");
    assert_fails(store(&echoing.url()).connect(), "no AUTH command");
}

#[test]
fn a_password_set_in_code_may_hold_any_character() {
    let redis = Redis::start();
    let password = "a/b?c@d%e #ü";
    redis.run::<()>(&["ACL", "SETUSER", "app", "on", "+@all", &format!(">{password}")]);
    let store = store(&format!("app@127.0.0.1:{}", redis.port()));
    assert_fails(store.connect(), "WRONGPASS");
    assert!(store.password(password).connect().is_ok());
}

#[test]
fn the_documented_acl_is_enough() {
    let redis = Redis::start();
    let url = redis.add_documented_user();
    assert_works(&format!("{url}/1"));
    conformance::check(store(&url)).unwrap();
}

#[test]
fn a_denied_channel_is_reported_and_does_not_stop_a_swap() {
    let redis = Redis::start();
    let url = redis.add_documented_user();
    redis.run::<()>(&["ACL", "SETUSER", "breaker", "resetchannels"]);
    assert_fails(store(&url).subscribe(), "cannot subscribe to breaker:changes: NOPERM");
    assert_eq!(run(&mut connect(&url), swap(ID, 0, "1")).version, 1);
}

#[test]
fn databases_are_apart() {
    let redis = Redis::start();
    assert_works(&format!("{}/3", redis.url()));
    assert!(redis.info("keyspace", "db3").is_some());
    assert_eq!(redis.info("keyspace", "db0"), None);
    assert_fails(store(&format!("{}/99", redis.url())).connect(), "out of range");
}

#[test]
fn a_unix_socket_works() {
    let redis = Redis::with_config("unixsocket redis.sock");
    let socket = redis.folder().join("redis.sock");
    assert_works(&format!("unix://{}?pass={PASSWORD}&db=2", socket.display()));
    let wrong = format!("{}?pass={WRONG_PASSWORD}", socket.display());
    assert_fails(store(&wrong).connect(), "WRONGPASS");
}
