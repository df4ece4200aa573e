use test_servers::Server;

use crate::rig::{RedisRig, assert_refused, breakerctl};

#[test]
fn a_store_that_is_frozen_or_gone_is_named_in_the_error() {
    let mut rig = RedisRig::start();
    let place = format!("redis at 127.0.0.1:{}: ", rig.0.port());
    rig.0.freeze();
    assert_refused(&mut rig.ctl("list"), &place);
    rig.0.kill();
    for words in ["list", "watch", "show db --json", "open db --create"] {
        assert_refused(&mut rig.ctl(words), &format!("{place}cannot connect"));
    }
}

#[test]
fn a_user_who_may_only_read_can_list_and_is_told_when_an_order_fails() {
    let rig = RedisRig::start();
    rig.run("reset db --create");
    rig.0.run::<()>(&["ACL", "SETUSER", "default", "-hset", "-hdel", "-pexpire", "-persist"]);
    assert_refused(&mut rig.ctl("open db"), "did not confirm the order");
    rig.lists(&["db closed - - -"]);
}

#[test]
fn the_option_comes_before_the_variable() {
    let (rig, other) = (RedisRig::start(), RedisRig::start());
    rig.run(&format!("open db --create --store {}", other.0.url()));
    assert_eq!((rig.json("list").len(), other.json("list").len()), (0, 1));
}

#[test]
fn a_choice_of_store_that_is_unclear_or_malformed_is_refused() {
    let rig = RedisRig::start();
    let url = rig.0.url();
    assert_refused(rig.ctl("list").env("BREAKER_POSTGRES_URL", &url), "both set");
    let malformed = format!("{url}x");
    assert_refused(breakerctl().args(["list", "--store", &malformed]), "not valid");
    assert_refused(rig.ctl("list --store").arg(""), "--store is empty");
}
