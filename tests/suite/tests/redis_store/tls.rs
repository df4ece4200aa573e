use test_servers::{Certificates, RedisTls};

use super::*;

fn trusting(certificates: &Certificates, url: &str) -> String {
    format!("{url}?ca={}", certificates.path("ca.pem").display())
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "");
    assert_works(&trusting(&certificates, &server.url()));

    assert_fails(store(&server.url()).connect(), "certificate");
    let other = Certificates::generate();
    assert_fails(store(&trusting(&other, &server.url())).connect(), "certificate");
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "bind 127.0.0.1 127.0.0.2");
    let url = server.url().replace("127.0.0.1", "127.0.0.2");
    assert_fails(store(&trusting(&certificates, &url)).connect(), "not valid for name");
}

#[test]
fn a_client_certificate_is_sent() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "tls-auth-clients yes");
    let url = trusting(&certificates, &server.url());
    assert!(store(&url).connect().is_err());
    let [cert, key] = ["client.pem", "client.key"].map(|name| certificates.path(name));
    assert_works(&format!("{url}&cert={}&key={}", cert.display(), key.display()));
}

#[test]
fn an_unfit_file_is_named() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "");
    for name in ["missing.pem", "ca.key"] {
        let url = format!("{}?ca={}", server.url(), certificates.path(name).display());
        assert_fails(store(&url).connect(), name);
    }
}

#[test]
fn a_subscription_outlasts_its_timeouts() {
    let certificates = Certificates::generate();
    let server = RedisTls::start(&certificates, "");
    let url = trusting(&certificates, &server.url());
    let mut subscription = subscribe(&url);
    for _ in 0..3 {
        assert_eq!(subscription.next(), Ok(None));
    }
    run(&mut connect(&url), swap(ID, 0, "1"));
    assert_eq!(wait_for("the news", || subscription.next().unwrap()), ID);
}

#[test]
fn sentinels_and_their_master_are_reached_over_tls() {
    let certificates = Certificates::generate();
    let master = RedisTls::start(&certificates, "");
    let config = format!("tls-replication yes\nsentinel monitor main 127.0.0.1 {} 1", master.port);
    let sentinel = RedisTls::start(&certificates, &config);
    let url = sentinel.url().replace("rediss", "rediss+sentinel") + "/main";
    assert_works(&format!("{}&sentinel_pass={PASSWORD}", trusting(&certificates, &url)));
}

#[test]
fn a_cluster_is_reached_over_tls() {
    let certificates = Certificates::generate();
    let config = "cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1";
    let node = RedisTls::start(&certificates, config);
    node.redis.add_slots(0..16_384);
    node.redis.wait_for_cluster();
    let url = node.url().replace("rediss", "rediss+cluster");
    assert_works(&trusting(&certificates, &url));
}
