use std::thread::sleep;

use breaker_runtime::test_util::conformance;
use test_servers::{RedisSentinel, Server};

use super::*;

#[test]
fn a_master_behind_sentinels_passes_the_conformance_suite() {
    let servers = RedisSentinel::start();
    conformance::check(store(&servers.url())).unwrap();
}

#[test]
fn a_replaced_master_is_left_although_it_still_accepts_writes() {
    let servers = RedisSentinel::start();
    let (mut connection, mut subscription) = (connect(&servers.url()), subscribe(&servers.url()));
    servers.order_failover();
    let error = wait_for("an error", || connection.exchange(&[add("old")]).err());
    assert_fails(Err::<(), _>(error), "the master moved");
    wait_for("an error", || subscription.next().err());

    assert_works_on_the_replica(&servers);
}

fn assert_works_on_the_replica(servers: &RedisSentinel) {
    assert_works(&servers.url());
    assert!(servers.replica.run::<bool>(&["EXISTS", ID]));
}

#[test]
fn sentinels_that_are_down_are_passed_over_and_do_not_end_a_connection() {
    let mut servers = RedisSentinel::start();
    servers.sentinels[0].freeze();
    servers.sentinels[1].kill();
    let mut connection = connect(&servers.url());

    servers.sentinels[2].freeze();
    for count in 1..=3 {
        sleep(Duration::from_millis(1050));
        assert_eq!(n(&run(&mut connection, add(ID))), count);
    }
    let last = format!("{}: timed out", servers.sentinels[2].port());
    assert_fails(store(&servers.url()).connect(), &last);
}

#[test]
fn a_wrong_name_or_sentinel_password_is_reported() {
    let servers = RedisSentinel::start();
    let url = servers.url();
    assert_fails(store(&url.replace("/main", "/other")).connect(), "no master \"other\"");
    let wrong = url.replace(&format!("={PASSWORD}"), &format!("={WRONG_PASSWORD}"));
    assert_fails(store(&wrong).connect(), "WRONGPASS");
}

#[test]
fn a_sentinel_user_needs_only_two_commands() {
    let servers = RedisSentinel::start();
    let user = "ACL SETUSER asker on >theirs +ping +sentinel|get-master-addr-by-name";
    for sentinel in &servers.sentinels {
        sentinel.run::<()>(&Vec::from_iter(user.split(' ')));
    }
    let login = "=theirs&sentinel_user=asker";
    assert_works(&servers.url().replace(&format!("={PASSWORD}"), login));
}
