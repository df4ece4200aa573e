use serde_json::Value;
use test_servers::Server;

use crate::rig::{Background, RedisRig, trip};

fn watch(rig: &RedisRig, words: &str) -> Background {
    let watch = Background::start(&mut rig.ctl(words));
    watch.prints("watching");
    watch
}

#[test]
fn changes_are_printed_when_they_are_announced() {
    let rig = RedisRig::start();
    let watch = watch(&rig, "watch --interval 1h");
    rig.run("open elsewhere --create --namespace other");
    let breaker = rig.breaker("db");
    trip(&breaker.key("eu"));
    let line = watch.prints("db[eu]: closed -> open for ");
    assert!(line.ends_with("(too many failures in a row)"), "{line}");
    rig.run("close db");
    watch.prints("db: closed -> forced-closed (forced by hand)");
    rig.run("reset db");
    watch.prints("db: forced-closed -> closed (reset by hand)");
    assert!(!watch.output().contains("elsewhere"));
}

#[test]
fn what_nothing_announces_is_found_by_listing_and_printed_once() {
    let mut rig = RedisRig::start();
    rig.run("open db --create");
    rig.run("open wiped --create");
    let watch = watch(&rig, "watch --interval 50ms");
    rig.run("open db --for 500ms");
    watch.prints("db: forced-open -> closed (the force ran out)");
    rig.0.wipe();
    watch.prints("wiped: forced-open -> closed (its record is gone)");
    assert_eq!(watch.output().matches("-> closed").count(), 2);
}

#[test]
fn one_key_is_followed_in_json_through_its_parents_orders() {
    let rig = RedisRig::start();
    rig.run("reset db --key eu --create");
    let watch = Background::start(&mut rig.ctl("watch db --key eu --json --interval 1h"));
    watch.prints(r#""state":"closed""#);
    rig.run("open other --create");
    rig.run("close db --key us --create");
    rig.run("open db");
    watch.prints(r#""state":"open","forced":true,"inherited":true"#);
    let output = watch.output();
    let keys =
        output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["key"].take());
    assert_eq!(Vec::from_iter(keys), ["eu", "eu"]);
}

#[test]
fn it_outlasts_an_outage_and_says_so_once() {
    let mut rig = RedisRig::start();
    let watch = watch(&rig, "watch --interval 50ms");
    rig.0.kill();
    watch.prints("trying again");
    rig.0.restart_empty();
    watch.prints("is back");
    rig.run("open db --create");
    watch.prints("db: closed -> forced-open");
    assert_eq!(watch.output().matches("trying again").count(), 1);
}
