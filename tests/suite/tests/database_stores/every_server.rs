//! What holds for PostgreSQL, a standalone MongoDB and a replica set alike.

use breaker_runtime::test_util::conformance;
use test_servers::Relay;

use super::*;

macro_rules! on {
    ($module:ident, $server:ty, pushes: $pushes:expr) => {
        mod $module {
            use super::*;

            #[test]
            fn passes_the_conformance_suite() {
                let server = <$server>::start();
                assert_works(&server.url(), $pushes);
                conformance::check(store(&server.url())).unwrap();
            }

            #[test]
            fn every_wait_for_a_frozen_or_absent_server_ends() {
                waits_end(<$server>::start());
            }

            #[test]
            fn a_write_whose_reply_is_lost_is_made_once() {
                let server = <$server>::start();
                lost_reply(&server.url(), Relay::to(server.port()));
            }

            #[test]
            fn many_connections_set_up_an_empty_database_together() {
                set_up_together(<$server>::start());
            }

            #[test]
            fn ten_thousand_entries_are_written_read_and_listed() {
                many_entries(<$server>::start());
            }

            #[test]
            fn a_wrong_password_is_named_but_not_shown() {
                let server = <$server>::start();
                let store = store(&server.url_with_wrong_password());
                assert_fails(store.connect(), "uthentication failed");
                assert_fails(store.subscribe(), "uthentication failed");
            }
        }
    };
}

#[cfg(feature = "postgres")]
on!(postgres, test_servers::Postgres, pushes: true);
#[cfg(feature = "mongodb")]
on!(standalone, test_servers::Mongo, pushes: false);
#[cfg(feature = "mongodb")]
on!(replica_set, test_servers::MongoReplicaSet, pushes: true);

/// A wait that did not end would hang this test.
fn waits_end(mut server: impl Server) {
    let store = store(&server.url());
    let (mut writer, mut lister) = (store.connect().unwrap(), store.connect().unwrap());
    let mut subscription = store.subscribe().unwrap();
    server.freeze();
    assert_fails(writer.exchange(&[add(ID, KEEP)]), "no answer");
    assert_fails(lister.list(ID), "no answer");
    if let Some(subscription) = &mut subscription {
        assert_fails(wait_for("an error", || subscription.next().transpose()), "no answer");
    }
    drop((writer, lister, subscription));
    assert!(store.connect().is_err());
    assert!(store.subscribe().is_err());

    server.thaw();
    let mut connection = store.connect().unwrap();
    server.kill();
    assert!(connection.exchange(&[read(ID)]).is_err());
    assert_fails(store.connect(), "refused");
}

fn lost_reply(url: &str, relay: Relay) {
    let mut direct = connect(url);
    let mut relayed = connect(&relay.url(url));
    relay.lose_replies();
    assert!(relayed.exchange(&[add(ID, KEEP)]).is_err());
    drop(relayed);
    wait_until("the write", || n(&run(&mut direct, read(ID))) > 0);
    assert_eq!(n(&run(&mut connect(&relay.url(url)), add(ID, KEEP))), 2);
}

fn set_up_together(mut server: impl Server) {
    const CONNECTIONS: usize = 8;
    let url = server.url();
    for _ in 0..3 {
        server.wipe();
        let start = Barrier::new(CONNECTIONS);
        thread::scope(|scope| {
            for _ in 0..CONNECTIONS {
                scope.spawn(|| {
                    start.wait();
                    run(&mut connect(&url), add(ID, KEEP));
                });
            }
        });
        assert_eq!(n(&run(&mut connect(&url), read(ID))), CONNECTIONS as i64);
    }
}

fn many_entries(server: impl Server) {
    let ids: Vec<_> = (0..10_000).map(|n| format!("{ID}:{n:05}")).collect();
    let mut connection = connect(&server.url());
    for request in [|id: &String| add(id, KEEP), |id: &String| read(id)] {
        for round in ids.chunks(256) {
            let replies = connection.exchange(&Vec::from_iter(round.iter().map(request)));
            assert!(replies.unwrap().into_iter().all(|reply| n(&reply.unwrap()) == 1));
        }
    }
    let mut listed = connection.list(ID).unwrap();
    listed.sort();
    assert!(listed == ids, "{} ids are listed", listed.len());
}
