use breaker_runtime::test_util::conformance;
use test_servers::{Pooler, Postgres};

use super::*;

/// Makes a role that may create nothing, and returns its address.
fn plain_role(server: &Postgres) -> String {
    server.run(&format!(
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'"
    ));
    server.url().replace("admin:", "app:")
}

#[test]
fn a_role_that_may_not_create_the_table_works_after_the_documented_ddl() {
    let server = Postgres::start();
    let url = plain_role(&server);
    assert_fails(store(&url).connect(), "cannot create the table breaker_v1: permission denied");

    let ddl = documented("sql");
    assert!(ddl.contains(PostgresStore::CREATE_TABLE), "{ddl}");
    server.run(ddl);
    conformance::check(store(&url)).unwrap();
}

#[test]
fn a_role_that_may_not_delete_still_writes() {
    let server = Postgres::start();
    let url = plain_role(&server);
    server.run(PostgresStore::CREATE_TABLE);
    server.run("GRANT SELECT, INSERT, UPDATE ON breaker_v1 TO app");
    assert_works(&url, true);
}

#[test]
fn a_pooler_in_transaction_mode_is_polled() {
    let server = Postgres::start();
    let pooler = Pooler::start(&server);
    assert_works(&pooler.url(), false);
    conformance::check(store(&pooler.url())).unwrap();
}

#[test]
fn a_serializable_database_loses_no_write() {
    let server = Postgres::with_config("default_transaction_isolation = serializable");
    conformance::check(store(&server.url())).unwrap();
}

#[test]
fn a_standby_is_read_but_unfit_for_writes() {
    let mut server = Postgres::start();
    run(&mut connect(&server.url()), force(ID));
    server.restart_as_standby();
    assert!(store(&server.url()).subscribe().unwrap().is_none());
    let mut connection = connect(&server.url());
    assert_eq!(run(&mut connection, read(ID)).version, 1);
    assert_fails(connection.exchange(&[add(ID, KEEP)]), "read-only");
}

#[test]
fn expired_rows_are_removed_and_no_others() {
    let server = Postgres::start();
    let mut connection = connect(&server.url());
    server.run(
        "INSERT INTO breaker_v1
         SELECT n, 1, 1, 'idle', '{}', now() - interval '1 second' FROM generate_series(1, 4500) n",
    );
    assert_eq!(run(&mut connection, read("1")).version, 0);
    for request in [force("forced"), add("busy", KEEP), add("busy", KEEP)] {
        run(&mut connection, request);
    }
    assert_eq!(server.run("SELECT id FROM breaker_v1 ORDER BY id"), "busy\nforced");
}

#[test]
fn a_damaged_row_spoils_only_its_own_reply() {
    let server = Postgres::start();
    let mut connection = connect(&server.url());
    server
        .run(r#"INSERT INTO breaker_v1 VALUES ('bad', 0, 0, '', '{"n":"a","m":[]}', 'infinity')"#);
    let replies = connection.exchange(&[add("bad", KEEP), add(ID, KEEP)]).unwrap();
    assert!(replies[0].is_err());
    assert_eq!(n(replies[1].as_ref().unwrap()), 1);
}

#[test]
fn the_table_follows_the_search_path() {
    let server = Postgres::start();
    server.run("CREATE SCHEMA ops");
    assert_works(&format!("{}?options=-csearch_path%3Dops", server.url()), true);
    assert_eq!(server.run("SELECT count(*) FROM ops.breaker_v1"), "1");
}

#[test]
fn a_database_that_cannot_hold_every_id_is_refused() {
    let server = Postgres::start();
    server.run("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0");
    let url = format!("{}?dbname=latin", server.url());
    assert_fails(store(&url).connect(), "LATIN1");
}

#[test]
fn a_subscription_that_is_cut_off_says_so() {
    let server = Postgres::start();
    let mut subscription = store(&server.url()).subscribe().unwrap().unwrap();
    server.run(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'breaker'",
    );
    assert!(wait_for("an error", || subscription.next().transpose()).is_err());
}

#[test]
fn tls_is_verified_as_far_as_sslmode_asks() {
    let (ours, theirs) = (Certificates::generate(), Certificates::generate());
    let server = Postgres::with_tls(&ours);
    let (ca, other_ca) = (path(&ours, "ca.pem"), path(&theirs, "ca.pem"));
    let url = |query: &str| format!("{}?{query}", server.url());
    let misnamed = |mode: &str| {
        let query = format!("hostaddr=127.0.0.1&sslrootcert={ca}&sslmode={mode}");
        url(&query).replace("@127.0.0.1", "@elsewhere.invalid")
    };

    assert_works(&url(""), true);
    assert_works(&url("sslmode=require&channel_binding=require"), true);
    assert_works(&url(&format!("sslmode=verify-full&sslrootcert={ca}")), true);
    assert_works(&misnamed("verify-ca"), true);

    assert_fails(store(&misnamed("verify-full")).connect(), "not valid for name");
    assert_fails(store(&url("sslmode=disable")).connect(), "no encryption");
    for query in ["sslmode=verify-ca", "sslmode=verify-full", "sslrootcert=system"] {
        assert_fails(store(&url(query)).connect(), "certificate");
    }
    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let query = format!("sslmode={mode}&sslrootcert={other_ca}");
        assert_fails(store(&url(&query)).connect(), "certificate");
    }
    for name in ["missing.pem", "ca.key"] {
        let query = format!("sslrootcert={}", path(&ours, name));
        assert_fails(store(&url(&query)).connect(), name);
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let certificates = Certificates::generate();
    let server = Postgres::with_tls(&certificates);
    server.run("CREATE ROLE client LOGIN SUPERUSER");
    let address = format!("host=127.0.0.1 port={} user=client dbname=postgres", server.port());
    assert_fails(store(&address).connect(), "client certificate");
    let [cert, key] = ["client.pem", "client.key"].map(|name| path(&certificates, name));
    assert_works(&format!("{address} sslcert='{cert}' sslkey={key}"), true);
}

#[test]
fn tls_that_was_asked_for_is_never_skipped() {
    let (server, certificates) = (Postgres::start(), Certificates::generate());
    let roots = format!("sslrootcert={}", path(&certificates, "ca.pem"));
    for query in ["sslmode=require", "sslmode=verify-full", &roots] {
        let url = format!("{}?{query}", server.url());
        assert_fails(store(&url).connect(), "does not support TLS");
    }
}
