use breaker_runtime::State;

use crate::rig::{RedisRig, assert_refused, becomes, fail, succeed, trip};

#[test]
fn an_order_for_one_key_leaves_the_others_alone() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    let (eu, us) = (breaker.key("eu"), breaker.key(-7));
    succeed(&eu);
    fail(&us);
    rig.lists(&["db - closed - - -", "db -7 closed - - 1 in a row"]);

    rig.run("open db --key -7");
    becomes(&us, State::Open, true);
    succeed(&eu);
    assert_eq!(rig.json("show db --key -7").len(), 1);
    assert_refused(&mut rig.ctl("open db --key asia"), "no key \"asia\"");
    rig.run("open db --key asia --create");
    becomes(&breaker.key("asia"), State::Open, true);
}

#[test]
fn a_breaker_whose_keys_are_all_healthy_is_listed_and_takes_orders() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    succeed(&breaker.key("eu"));
    rig.lists(&["db closed - - -"]);
    rig.run("open db");
    becomes(&breaker.key("eu"), State::Open, true);
}

#[test]
fn a_key_that_was_forced_rejects_its_first_call_in_a_process_that_starts_later() {
    let rig = RedisRig::start();
    succeed(&rig.breaker("db").key("eu"));
    let index = ["HEXISTS", "breaker:v1::db:%keys", "complete"];
    let earlier = rig.breaker("db");
    test_servers::wait_until("the index", || {
        earlier.key("eu").try_acquire().is_ok() && rig.0.run(&index)
    });
    drop(earlier);
    rig.run("open db --key us --create");
    let later = rig.breaker("db");
    succeed(&later.key("eu"));
    assert!(later.key("us").try_acquire().is_err());
}

#[test]
fn keys_are_listed_as_their_processes_see_them_under_a_parents_order() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    let (eu, us) = (breaker.key("eu"), breaker.key("us"));
    trip(&eu);
    fail(&us);
    rig.lists(&["db - closed - - -", "db eu open * of 2", "db us closed - - 1 in a row"]);
    // With no process to rewrite them, the entries stay as they are.
    drop((breaker, eu, us));

    rig.run("close db");
    rig.lists(&["db - forced-closed *", "db eu forced-closed - - -", "db us forced-closed - - -"]);
    assert_eq!(rig.json("show db --key eu")[0]["inherited"], true);
    rig.run("open db --key us");
    rig.lists(&["db - forced-closed *", "db eu forced-closed *", "db us forced-open *"]);
    let breaker = rig.breaker("db");
    becomes(&breaker.key("eu"), State::Closed, true);
    becomes(&breaker.key("us"), State::Open, true);

    rig.run("reset db");
    rig.lists(&["db - closed - - -", "db eu closed - - -", "db us closed - - -"]);
    becomes(&breaker.key("us"), State::Closed, false);
    becomes(&breaker.key("eu"), State::Closed, false);
    trip(&breaker.key("eu"));
    rig.lists(&["db - closed *", "db eu open * of 2", "db us closed *"]);
}

#[test]
fn a_keys_force_does_not_return_when_the_reset_of_its_parent_expires() {
    let rig = RedisRig::start();
    rig.run("open db --key eu --create");
    rig.run("reset db");
    rig.0.run::<()>(&["DEL", "breaker:v1::db"]);
    rig.lists(&["db - closed - - -", "db eu closed - - -"]);
}

#[test]
fn a_key_is_named_whole_or_as_it_is_listed() {
    let rig = RedisRig::start();
    let breaker = rig.breaker("db");
    let urls = ["http://h/a?t=s3cret1", "http://h/a?t=s3cret2", "http://u:s3cret@h/b"];
    let keys = urls.map(|url| breaker.key(url));
    keys.iter().for_each(fail);
    let twin = "db http://h/a#* closed - - 1 in a row";
    rig.lists(&["db - closed *", twin, twin, "db http://h/b closed *"]);

    assert_refused(&mut rig.ctl("open db --key http://h/a"), "2 keys");
    assert_refused(&mut rig.ctl("open db --key http://h/a?t=s3cret3"), "no key");
    rig.run("open db --key http://h/b");
    becomes(&keys[2], State::Open, true);

    let forced = rig.json(&format!("open db --key {}", urls[0]));
    becomes(&keys[0], State::Open, true);
    let listed = format!("http://h/a#{:.8}", forced[0]["key_digest"].as_str().unwrap());
    let table = rig.run("list");
    assert!(table.contains(&listed) && !table.contains("s3cret"), "{table}");
    rig.run(&format!("reset db --key {listed}"));
    becomes(&keys[0], State::Closed, false);
}

#[test]
fn a_key_that_was_stored_with_its_password_is_shown_without_it_and_takes_orders() {
    const KEY: &str = "//ann:s3cret@host";
    let rig = RedisRig::start();
    let id = "breaker:v1::db://ann:s3cret%40host#a992f7fd424f2db01fa4d0fe2190b0f7";
    rig.plant(id, "1 forced-open forced 1 1 0 0 0 0 0 7 1");
    let forced = ["db - closed - - -", "db //host forced-open - - -"];
    rig.lists(&forced);
    assert_eq!(rig.json(&format!("show db --key {KEY}"))[0]["key"], "//host");

    let key = rig.breaker("db").key(KEY);
    becomes(&key, State::Open, true);
    rig.lists(&forced);
    test_servers::wait_until("the old entry's expiry", || rig.0.run::<i64>(&["PTTL", id]) > 0);
    rig.run("reset db --key //host");
    becomes(&key, State::Closed, false);
}

#[test]
fn a_key_whose_break_is_over_is_listed_as_half_open() {
    let rig = RedisRig::start();
    rig.plant("breaker:v1::db:eu#00", "1 open streak 1 1 2 0 0 0 5 0 0");
    rig.lists(&["db - closed - - -", "db eu half-open - 100.0% 5 of 5"]);
    assert_eq!(rig.json("show db --key eu")[0]["reason"], "the break is over");
}
