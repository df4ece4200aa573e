//! These only parse: nothing here connects.

use super::*;
use crate::store::{RedisStore, Store};

fn parse(text: &str) -> Address {
    text.parse().unwrap_or_else(|flaw| panic!("{text}: {flaw}"))
}

#[test]
fn addresses_work_as_people_type_them() {
    for (text, meaning) in [
        ("cache", "redis at cache:6379"),
        (" Cache.Internal:7000\n", "redis at cache.internal:7000"),
        ("REDIS://cache/", "redis at cache:6379"),
        ("valkey://cache/3", "redis at cache:6379, database 3"),
        ("cache?db=3", "redis at cache:6379, database 3"),
        ("[::1]", "redis at [::1]:6379"),
        ("redis://[::1]:7000", "redis at [::1]:7000"),
        #[cfg(unix)]
        ("/run/r.sock", "redis at /run/r.sock"),
        #[cfg(unix)]
        ("unix:///a%20b?db=1", "redis at /a b, database 1"),
        ("redis+cluster://a, b:1", "redis cluster at a:6379,b:1"),
        (
            "redis+sentinel://a,b:1/main/2",
            "redis master \"main\" of the sentinels at a:26379,b:1, database 2",
        ),
    ] {
        assert_eq!(parse(text).to_string(), meaning);
    }
}

#[test]
fn a_login_is_read_from_the_user_info_or_the_options() {
    for (text, user, password) in [
        ("redis://cache", None, None),
        ("redis://:@cache", None, None),
        ("redis://app@cache", Some("app"), None),
        (":pw@cache:7000", None, Some("pw")),
        ("redis://app:p@s:s#+@cache", Some("app"), Some("p@s:s#+")),
        ("redis://:a%2Fb%3F@cache", None, Some("a/b?")),
        ("cache?USER=app&pass=a@b+/", Some("app"), Some("a@b+/")),
        #[cfg(unix)]
        ("unix://app:pw@/r.sock", Some("app"), Some("pw")),
    ] {
        let login = parse(text).login;
        assert_eq!(login.user.as_deref(), user, "{text}");
        assert_eq!(login.password.as_deref(), password, "{text}");
    }
}

#[test]
fn a_malformed_address_gets_its_cause_and_is_never_quoted() {
    for (text, cause) in [
        ("", "host is missing"),
        ("redis://:s3cret@", "host is missing"),
        ("http://:s3cret@cache", "scheme"),
        ("redis://app:s3cret", "port"),
        ("cache:0", "port"),
        ("cache:65536", "port"),
        ("::1", "brackets"),
        ("my cache", "host must be"),
        ("cache:6380,password=s3cret", "several hosts"),
        ("redis://:s3cret@cache/zero", "database must be a number"),
        ("redis://:s3cret@cache/1?db=2", "twice"),
        ("cache?pass=s3cret&pass=s3cret", "twice"),
        ("redis://app:12/s3cret@cache", "%2F"),
        ("redis://app:12?s3cret@cache", "%3F"),
        ("redis+sentinel://app:12/s3cret@cache/main", "%2F"),
        ("redis://:s3cret%ff@cache", "%25"),
        ("cache?s3cret=1", "option is unknown"),
        ("cache?s3cret", "no value"),
        ("redis://cache?ca=ca.pem", "does not go with the scheme"),
        ("redis+sentinel://:s3cret@a,b", "master's name"),
        ("redis+cluster://a,b/1", "only database 0"),
        #[cfg(unix)]
        ("unix://r.sock?pass=s3cret", "absolute path"),
        #[cfg(feature = "redis-tls")]
        ("rediss://cache?cert=client.pem", "go together"),
        #[cfg(not(feature = "redis-tls"))]
        ("rediss://:s3cret@cache", "redis-tls"),
    ] {
        let error = RedisStore::new(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
        assert!(!error.contains("s3cret"), "{error}");
    }
}

#[test]
fn a_store_never_shows_a_password() {
    for text in [
        "redis://app:s3cret@cache",
        "redis://s3cret@cache",
        "redis+sentinel://:s3cret@a/main?sentinel_pass=s3cret",
        #[cfg(unix)]
        "unix:///r.sock?pass=s3cret",
    ] {
        let store = RedisStore::new(text).unwrap();
        let shown = format!("{store:?} {}", store.describe());
        assert!(!shown.contains("s3cret"), "{shown}");
    }
}

#[test]
fn identity_follows_the_meaning_of_an_address_and_not_its_spelling() {
    let identity = |text| RedisStore::new(text).unwrap().identity();
    assert_eq!(identity("cache"), identity("redis://CACHE:6379/0"));
    assert_ne!(identity("cache"), identity("cache/1"));
    assert_ne!(identity(":a@cache"), identity(":b@cache"));
}
