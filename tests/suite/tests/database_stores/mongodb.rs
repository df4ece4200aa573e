use test_servers::{Mongo, MongoReplicaSet, doc};

use super::*;

#[test]
fn expired_documents_are_removed_and_no_others() {
    let server = Mongo::start();
    let mut connection = connect(&server.url());
    let brief = Duration::from_millis(100);
    run(&mut connection, add("idle alone", brief));
    run(&mut connection, force("forced alone"));
    let round = [add("idle", brief), add("busy", KEEP), force("forced")];
    connection.exchange(&round).unwrap();
    let collection = server.collection();
    let ids = || collection.distinct("_id", doc! {}).run().unwrap();
    wait_until("the removal", || ids().len() <= 3);
    assert_eq!(ids(), ["busy", "forced", "forced alone"].map(Into::into));
}

#[test]
fn an_expired_document_is_missing_before_it_is_removed() {
    let server = Mongo::start();
    server.administer(doc! { "setParameter": 1, "ttlMonitorEnabled": false });
    let mut connection = connect(&server.url());
    for id in ["a", "b", "c"] {
        run(&mut connection, add(id, Duration::from_millis(50)));
    }
    wait_until("the expiry", || connection.list("").unwrap().is_empty());
    assert_eq!(server.collection().count_documents(doc! {}).run().unwrap(), 3);
    assert_eq!(n(&run(&mut connection, read("a"))), 0);
    assert_eq!(n(&run(&mut connection, add("a", KEEP))), 1);
    let replies = connection.exchange(&[add("b", KEEP), add("c", KEEP)]).unwrap();
    assert!(replies.into_iter().all(|reply| n(&reply.unwrap()) == 1));
}

#[test]
fn an_uncontested_round_is_one_read_and_one_write() {
    let server = Mongo::start();
    let commands = || {
        let status = server.administer(doc! { "serverStatus": 1 });
        ["aggregate", "update", "findAndModify"].map(|name| {
            let totals =
                status["metrics"].as_document().unwrap()["commands"].as_document().unwrap();
            totals.get_document(name).unwrap().get_i64("total").unwrap()
        })
    };
    let mut connection = connect(&server.url());
    let round: Vec<_> = (0..256).map(|n| add(&n.to_string(), KEEP)).collect();
    connection.exchange(&round).unwrap();
    let [reads, writes, single_writes] = commands();
    connection.exchange(&round).unwrap();
    assert_eq!(commands(), [reads + 1, writes + 1, single_writes]);
}

#[test]
fn a_foreign_document_is_left_alone_and_spoils_only_its_own_reply() {
    let server = Mongo::start();
    let foreign = doc! { "_id": "bad", "owner": "another program" };
    server.collection().insert_one(&foreign).run().unwrap();
    let mut connection = connect(&server.url());
    for other in [read(ID), add(ID, KEEP)] {
        for request in [read("bad"), add("bad", KEEP), force("bad")] {
            let mut replies = connection.exchange(&[request, other.clone()]).unwrap();
            assert!(replies.pop().unwrap().is_ok());
            assert_fails(replies.remove(0), "not a breaker's");
        }
    }
    let found = server.collection().find_one(doc! { "_id": "bad" }).run();
    assert_eq!(found.unwrap(), Some(foreign));
}

#[test]
fn a_refused_write_makes_the_store_unfit() {
    let server = Mongo::start();
    let nothing_fits = doc! { "create": "breaker_v1", "validator": { "absent": 1 } };
    server.database().run_command(nothing_fits).run().unwrap();
    for round in [&[add("a", KEEP)][..], &[add("a", KEEP), add("b", KEEP)]] {
        assert_fails(connect(&server.url()).exchange(round), "validation");
    }
}

#[test]
fn a_user_needs_only_the_documented_privileges() {
    let server = MongoReplicaSet::start();
    let user = |name: &str, actions: &[&str]| {
        let resource = doc! { "db": "breaker", "collection": "breaker_v1" };
        let privilege = doc! { "resource": resource, "actions": actions };
        server.administer(doc! { "createRole": name, "privileges": [privilege], "roles": [] });
        server.administer(doc! { "createUser": name, "pwd": PASSWORD, "roles": [name] });
        server.url().replace("admin:", &format!("{name}:"))
    };
    assert_works(&user("least", &["find", "insert", "update"]), false);
    let all = ["find", "insert", "update", "createIndex", "changeStream"];
    assert!(documented("js").contains(&format!("{all:?}")));
    assert_works(&user("all", &all), true);
    let collection = server.collection();
    assert_eq!(collection.list_index_names().run().unwrap(), ["_id_", "expires_1"]);
}

#[test]
fn a_discovered_set_pushes_until_its_collection_is_dropped() {
    let mut server = MongoReplicaSet::start();
    let options = "replicaSet=set&w=majority&readConcernLevel=local&readPreference=secondary";
    let url = server.url().replace("directConnection=true", options);
    assert_works(&url, true);
    let mut subscription = store(&url).subscribe().unwrap().unwrap();
    server.wipe();
    assert_fails(wait_for("an error", || subscription.next().transpose()), "ended");
}

#[test]
fn a_private_authority_is_trusted_only_when_it_is_named() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let server = MongoReplicaSet::with_tls(&ours);
    assert_works(&server.url(), true);
    let ca = format!("tlsCAFile={}", path(&ours, "ca.pem"));
    for other in ["tls=true".to_owned(), format!("tlsCAFile={}", path(&theirs, "ca.pem"))] {
        assert_fails(store(&server.url().replace(&ca, &other)).connect(), "certificate");
    }
}

#[test]
fn a_connection_outlasts_idle_spells_longer_than_its_monitors_wait() {
    let server = Mongo::start();
    let url = server.url() + "&heartbeatFrequencyMS=500&connectTimeoutMS=2000";
    // Whether a neglected monitor sees its reply or its timeout first is a matter of chance.
    let mut connections: Vec<_> = (0..8).map(|_| connect(&url)).collect();
    thread::sleep(Duration::from_secs(3));
    for (connection, total) in connections.iter_mut().zip(1..) {
        assert_eq!(n(&run(connection, add(ID, KEEP))), total);
    }
}
