//! What a store holds. The expected values are those of the release that introduced format 1.

use breaker_runtime::store::{Action, Batch, Edit, Request, Store, Swap};
use breaker_runtime::test_util::MemoryStore;
use breaker_runtime::{Breaker, Builder, flush};

use crate::support::*;

/// The id, and the hash of the settings, that one failure leaves in a store.
fn stored(builder: Builder, pick: impl FnOnce(&Breaker) -> Breaker) -> (String, i64) {
    let store = MemoryStore::new();
    let parent = builder.store(store.clone()).build().unwrap();
    fail(&pick(&parent), 1);
    assert!((0..40).any(|_| flush()));

    let mut connection = store.connect().unwrap();
    let mut ids = connection.list("").unwrap();
    ids.retain(|id| !id.ends_with(":%keys"));
    let [id] = ids.try_into().unwrap();
    let read = Request { id: id.clone(), action: Action::Read };
    let entry = connection.exchange(&[read]).unwrap().remove(0).unwrap();
    (id, entry.counts.iter().find(|(field, _)| field == "rules").unwrap().1)
}

#[test]
fn ids_stay_those_of_format_1() {
    if in_own_process(&[]) {
        let id = |pick: fn(&Breaker) -> Breaker| stored(Breaker::builder("pay: é"), pick).0;
        let parent = "breaker:v1::pay%3A%20%C3%A9";
        assert_eq!(id(Breaker::clone), parent);
        assert_eq!(
            id(|it| it.key("https://ann:pw@a.test/x?t=1")),
            format!("{parent}:https://a.test/x#be7f2d1bce5068ba9666f2d53b54e3d7")
        );
        assert_eq!(
            id(|it| it.key("eu").key("a#b")),
            format!("{parent}:eu/a#9decc589a591536fdeb043b0999b9bec")
        );
        assert_eq!(
            id(|it| it.key("y".repeat(300)).key(7)),
            format!("{parent}:{}#b0bd1a4d82a5677c3fafbfc521d84490", "y".repeat(200))
        );
    }
}

#[test]
fn the_hash_of_the_settings_stays_that_of_format_1() {
    if in_own_process(&[]) {
        let plain = Breaker::builder("plain");
        let counting = plain.clone().threshold(7).window(ms(30_000)).failure_rate(0.07);
        let probing = counting.min_calls(9).probes(2).timeout(ms(1_500)).max_timeout(ms(9_000));
        assert_eq!(stored(plain, Breaker::clone).1, 267_365_999_538_427);
        assert_eq!(stored(probing.slow_call(ms(250)), Breaker::clone).1, 278_676_252_725_024);
    }
}

#[test]
fn a_key_that_was_stored_with_a_password_in_its_id_is_found_and_moved() {
    let ids = |label: &str, digest: &str| format!("breaker:v1::hosts:{label}#{digest}");
    let keys = [
        ("//ann:secret@host", "//ann:secret%40host", "//host", "659382097022f507ead8810603d25d22"),
        (
            "https://ann:1234/secret@host",
            "https://ann:1234/secret%40host",
            "https://host",
            "c2fa2c52cceb2aafaddb166c97745203",
        ),
    ];
    if in_own_process(&[]) {
        let store = MemoryStore::new();
        let mut connection = store.connect().unwrap();
        let mut send =
            |id, action| connection.exchange(&[Request { id, action }]).unwrap().remove(0).unwrap();
        let now = send("clock".into(), Action::Read).now.as_micros();
        let record = format!("1 forced-open forced {now} {now} 0 0 0 0 0 7 {now}");
        let force = Swap { expected: 0, version: 5, generation: 7, record, keep: None };
        send(ids(keys[0].1, keys[0].3), Action::Swap(force));
        let edits = vec![("streak".into(), Edit::Set(4))];
        send(
            ids(keys[1].1, keys[1].3),
            Action::Apply(Batch { generation: 0, edits, keep: ms(3_600_000) }),
        );

        let process = || Breaker::builder("hosts").store(store.clone()).build().unwrap();
        let parent = process();
        assert_eq!(rejected(&parent.key(keys[0].0)), None);
        fail(&parent.key(keys[1].0), 1);
        assert!((0..40).any(|_| flush()));
        assert!(rejected(&process().key(keys[1].0)).is_some());
        for (_, _, label, digest) in keys {
            assert_ne!(send(ids(label, digest), Action::Read).record, "");
        }

        parent.key(keys[0].0).reset();
        assert!((0..40).any(|_| flush()));
        succeed(&process().key(keys[0].0), 1);
    }
}
