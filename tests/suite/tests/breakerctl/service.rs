//! Two instances of the example service, steered through an incident.

use std::io::{Read, Write};
use std::net::TcpStream;

use test_servers::{PATIENCE, Server, wait_until};

use crate::rig::{Background, RedisRig, isolated};

struct Instance {
    process: Background,
    address: String,
}

impl Instance {
    fn start(rig: &RedisRig) -> Self {
        let mut command = isolated(env!("CARGO_BIN_EXE_service-example"));
        command.env("BREAKER_REDIS_URL", rig.0.url());
        command.env("BREAKER_PRICES_TIMEOUT", "1h");
        let process = Background::start(command.arg("127.0.0.1:0"));
        let line = process.prints("listening on");
        let address = line.rsplit('/').next().unwrap().to_owned();
        Self { process, address }
    }

    fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn status(&self, item: &str) -> u16 {
        self.get(&format!("/price/{item}"))[9..12].parse().unwrap()
    }

    fn retry_after(&self) -> u32 {
        let response = self.get("/price/tea");
        assert_eq!(&response[9..12], "503");
        let mut lines = response.lines();
        let value = lines.find_map(|line| line.strip_prefix("retry-after: "));
        value.unwrap().parse().unwrap()
    }

    /// Unlike a request for a price, this is no call.
    #[track_caller]
    fn reports(&self, series: &str) {
        let line = format!("circuit_breaker_{series}\n");
        wait_until(series, || self.get("/metrics").contains(&line));
    }
}

const OPEN: &str = r#"state{name="prices",state="open"} 1"#;
const CLOSED: &str = r#"state{name="prices",state="closed"} 1"#;

#[test]
fn a_trip_and_each_order_reach_every_instance() {
    let rig = RedisRig::start();
    let (one, two) = (Instance::start(&rig), Instance::start(&rig));
    assert!(one.get("/price/tea").ends_with("2.50\n"));
    assert_eq!(two.status("nothing"), 404);
    one.reports(r#"store_up{name="prices"} 1"#);

    // A success that is still on its way may end the streak, so three failures need not be enough.
    wait_until("the trip", || one.status("broken") == 503);
    assert!((3_000..=3_600).contains(&one.retry_after()));
    rig.lists(&["prices open * 100.0% 3 of 3"]);
    wait_until("the other instance", || two.status("tea") == 503);
    two.reports(OPEN);
    two.reports(r#"calls_total{name="prices",outcome="rejected"} 1"#);

    rig.run("reset prices");
    for instance in [&one, &two] {
        wait_until("the reset", || instance.status("tea") == 200);
        instance.reports(CLOSED);
    }

    rig.run("open prices");
    wait_until("the force", || two.status("tea") == 503);
    two.process.prints("prices: closed -> open (forced by hand, from the fleet)");
    drop((one, two));
    let restarted = Instance::start(&rig);
    restarted.reports(r#"forced{name="prices"} 1"#);
    assert_eq!(restarted.retry_after(), 5);

    rig.run("close prices");
    wait_until("the force", || restarted.status("tea") == 200);
    assert!((0..10).all(|_| restarted.status("broken") == 502));
}

#[test]
fn without_redis_it_starts_and_guards_itself() {
    let mut rig = RedisRig::start();
    rig.0.kill();
    let alone = Instance::start(&rig);
    let statuses = ["tea", "broken", "broken", "broken", "tea"].map(|item| alone.status(item));
    assert_eq!(statuses, [200, 502, 502, 502, 503]);
    alone.reports(r#"store_up{name="prices"} 0"#);
    assert!(!alone.process.output().contains("s3cret"));
}
