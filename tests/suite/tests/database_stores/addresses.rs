//! Addresses as people type them. Nothing here connects.

use super::*;

#[test]
fn postgres_addresses_are_read_in_every_form() {
    for (address, place) in [
        ("db", "db:5432"),
        (" app:s3cret@db:6432/shop\n", "db:6432/shop"),
        ("POSTGRESQL://app:s3cret%40@a,b:1/shop", "a:5432,b:1/shop"),
        ("postgres://[::1]/shop?sslmode=Verify-Full&password=s3cret", "[::1]:5432/shop"),
        ("postgres:///shop?host=/run/db", "/run/db:5432/shop"),
        ("host=db password='s3cret \\' x' sslmode = verify-ca dbname=shop", "db:5432/shop"),
        ("hostaddr=10.0.0.7 port=1", "10.0.0.7:1"),
    ] {
        let store = PostgresStore::new(address).unwrap();
        assert_eq!(store.describe(), format!("postgres at {place}"));
        assert_eq!(format!("{store:?}"), format!("PostgresStore({place:?})"));
    }
}

#[test]
fn mongodb_addresses_are_read_in_every_form() {
    for (address, place) in [
        ("db", "db:27017/breaker"),
        (" app:s3cret@db:1/shop\n", "db:1/shop"),
        ("MongoDB://app:s3cret%40@a,b:1/?replicaSet=set", "a:27017,b:1/breaker"),
        ("mongodb+srv://app:s3cret@db.example.com/shop", "db.example.com/shop"),
    ] {
        let store = MongoStore::new(address).unwrap();
        assert_eq!(store.describe(), format!("mongodb at {place}"));
        assert_eq!(format!("{store:?}"), format!("MongoStore({place:?})"));
    }
}

#[test]
fn a_bad_address_gets_an_error_with_the_cause_and_no_password() {
    for (address, cause) in [
        (" ", "empty"),
        ("redis://:s3cret@db", "must start with"),
        ("app:s3cret@db:port", "port"),
        ("app:s3cret", "port"),
        ("app:a@s3cret@db", "%40"),
        ("app:1/s3cret@db", "%2F"),
        ("app:1?s3cret@db", "%3F"),
        ("app:s3cret@db/shop?colour=red", "option"),
    ] {
        assert_fails(PostgresStore::new(address), cause);
        assert_fails(MongoStore::new(address), cause);
    }
    for (address, cause) in [
        ("postgres:///shop", "no host"),
        ("db?sslmode=on", "verify-full"),
        ("db?sslcert=a.pem", "sslkey"),
        ("host=db password=my s3cret port=1", "quote a value"),
        ("host=db password='s3cret", "not closed"),
    ] {
        assert_fails(PostgresStore::new(address), cause);
    }
}

#[test]
fn only_equal_addresses_share_connections() {
    for scheme in ["postgres", "mongodb"] {
        let identity = |rest| store(&format!("{scheme}://{rest}")).identity();
        assert_eq!(identity("app:a@db/shop"), identity("app:a@db/shop "));
        assert_ne!(identity("app:a@db/shop"), identity("app:b@db/shop"));
    }
}
