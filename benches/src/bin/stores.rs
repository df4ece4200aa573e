//! Measures fleets of real processes on real servers. It starts both itself.
//!
//! An argument picks a part: a store's name, or `scale`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use breaker_benches::race::{Side, keep, race};
use breaker_benches::work::{Job, Traffic, work};
use breaker_benches::{quantile, resident_kib};
use breaker_runtime::{Breaker, Builder, State};
use test_servers::{Redis, Server};

const SECOND: Duration = Duration::from_secs(1);
const FAILS: Job = Job { dice: 0, fails: true };
const WORKS: Job = Job { dice: 0, fails: false };

/// Both processes are on one host, so their wall clocks agree.
fn micros() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros()
}

/// This process's time on a processor, in hundredths of a second.
fn cpu_ticks() -> f64 {
    let status = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = status.rsplit_once(')').unwrap().1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().unwrap()).sum()
}

/// This program again, in one of the roles of [`play`].
struct Node(Child, Lines<BufReader<ChildStdout>>);

impl Node {
    fn start<S: Server>(server: &S, role: &str, store: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--node", role, store]).env(S::URL_VARIABLE, server.url());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut node = Self(child, lines);
        assert_eq!(node.hear(), "ready");
        node
    }

    fn tell(&mut self) {
        writeln!(self.0.stdin.as_mut().unwrap()).unwrap();
    }

    fn hear(&mut self) -> String {
        self.1.next().unwrap().unwrap()
    }

    fn number(&mut self) -> f64 {
        self.hear().parse().unwrap()
    }

    fn ask(&mut self) -> f64 {
        self.tell();
        self.number()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Does one step of its role for each line of input.
fn play(role: &str, store: &str) {
    let shared = |name: &str| Breaker::builder(name).store(store);
    let start = |builder: Builder| {
        let breaker = builder.build().unwrap();
        breaker_runtime::check().unwrap();
        println!("ready");
        (keep(breaker), std::io::stdin().lines())
    };
    match role {
        "timer" => {
            let (breaker, mut steps) = start(shared("timed").threshold(1_000));
            let window = keep(shared("timed window").failure_rate(0.5).build().unwrap());
            let local = keep(Breaker::builder("local").threshold(1_000).build().unwrap());
            let local_window = keep(Breaker::builder("local").failure_rate(0.5).build().unwrap());
            let all = [breaker, local, window, local_window]
                .map(|b| Side::Ours.sync("", |job| b.call(|| work(job))));
            steps.next();
            race(&all, Traffic::Successes, 1).iter().for_each(|nanos| println!("{nanos}"));
        }
        "tripper" => {
            let (breaker, steps) = start(shared("trips").threshold(1));
            for _ in steps {
                let (now, _) = (micros(), breaker.call(|| work(FAILS)));
                println!("{now}");
                while breaker.state() != State::Closed {
                    sleep(Duration::from_millis(2));
                }
            }
        }
        "watcher" => {
            let (breaker, steps) = start(shared("trips").threshold(1));
            breaker.on_change(|event| {
                _ = (event.to() == State::Open).then(|| println!("{}", micros()))
            });
            steps.for_each(|_| breaker.reset());
        }
        "caller" => {
            let (breaker, mut steps) = start(shared("dead").timeout(SECOND));
            steps.next();
            let end = Instant::now() + 10 * SECOND;
            sleep(Duration::from_micros(fastrand::u64(..10_000)));
            while Instant::now() < end {
                let _ = breaker.call(|| work(FAILS));
                sleep(Duration::from_millis(10));
            }
            println!("{}", breaker.snapshot().totals.failures);
        }
        "healthy" | "failing" => {
            let (breaker, steps) = start(shared(role).threshold(u32::MAX));
            for _ in steps {
                let end = Instant::now() + 5 * SECOND;
                while Instant::now() < end {
                    (0..1_000).for_each(|_| {
                        _ = breaker.call(|| work(if role == "healthy" { WORKS } else { FAILS }))
                    });
                }
                println!("{}", breaker.snapshot().totals.calls());
            }
        }
        "keys" => {
            let (breaker, steps) = start(shared("keys").threshold(u32::MAX).window(10 * SECOND));
            for _ in steps {
                let end = Instant::now() + 12 * SECOND;
                while Instant::now() < end {
                    for key in (0..10_000)
                        .map(|key| breaker.key(format!("https://host-{key}.example/api/v2/items")))
                    {
                        let _ = [WORKS, FAILS].map(|job| key.call(|| work(job)));
                    }
                    sleep(SECOND / 2);
                }
                println!(
                    "{}\n{}",
                    resident_kib(),
                    std::fs::read_dir("/proc/self/task").unwrap().count()
                );
            }
        }
        "new keys" => {
            let (breaker, steps) = start(shared(role).max_keys(100_000));
            for _ in steps {
                (0..100_000).for_each(|key| _ = breaker.key(key).call(|| work(WORKS)));
                sleep(SECOND);
                let before = cpu_ticks();
                sleep(5 * SECOND);
                println!("{}", (cpu_ticks() - before) / 5.0);
            }
        }
        _ => panic!("no role {role}"),
    }
}

fn is_wanted(part: &str) -> bool {
    std::env::args().nth(1).is_none_or(|wanted| part.contains(&wanted))
}

fn each_store<S: Server>(label: &str, trips: usize) {
    if !is_wanted(label) {
        return;
    }
    let server = S::start();
    let mut timer = Node::start(&server, "timer", S::STORE);
    timer.tell();
    let [shared, local, window, local_window] = [(); 4].map(|()| timer.number());
    println!(
        "{label}: a call takes {shared:.1} ns, {:.2}x memory's; with a window {window:.1} ns, {:.2}x",
        shared / local,
        window / local_window
    );
    drop(timer);

    let [mut tripper, mut watcher] =
        ["tripper", "watcher"].map(|role| Node::start(&server, role, S::STORE));
    sleep(SECOND);
    let trip = |_| {
        let tripped = tripper.ask();
        let arrived = watcher.number();
        watcher.tell();
        sleep(Duration::from_millis(fastrand::u64(10..30)));
        (arrived - tripped) / 1_000.0
    };
    let mut millis: Vec<_> = (0..trips).map(trip).collect();
    let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut millis, share));
    println!(
        "{label}: a trip reaches another process in {median:.2} ms, p99 {p99:.2} ms ({trips} trips)"
    );
}

fn scale() {
    let mut redis = Redis::start();
    for store in ["redis", "memory"] {
        let mut nodes: Vec<_> = (0..20).map(|_| Node::start(&redis, "caller", store)).collect();
        nodes.iter_mut().for_each(Node::tell);
        let calls: f64 = nodes.iter_mut().map(Node::number).sum();
        println!(
            "20 processes at 100 calls a second for 10 s, store {store}: a dead dependency gets {calls} calls"
        );
    }

    let exchanges = |redis: &Redis| (redis.calls("evalsha") + redis.calls("eval")) as f64;
    for role in ["healthy", "failing"] {
        let mut node = Node::start(&redis, role, "redis");
        let before = exchanges(&redis);
        let calls = node.ask();
        println!(
            "{role}: {:.0} million calls a second cause {:.0} exchanges a second",
            calls / 5e6,
            (exchanges(&redis) - before) / 5.0
        );
    }

    let before = exchanges(&redis);
    let percent = Node::start(&redis, "new keys", "redis").ask();
    println!(
        "100,000 new healthy keys: {} exchanges in all, and then {percent}% of a core",
        exchanges(&redis) - before
    );

    redis.wipe();
    let figure =
        |redis: &Redis, section, field| redis.info(section, field).unwrap().parse::<f64>().unwrap();
    let cpu = |redis: &Redis| {
        figure(redis, "cpu", "used_cpu_sys") + figure(redis, "cpu", "used_cpu_user")
    };
    let mut node = Node::start(&redis, "keys", "redis");
    let before = (figure(&redis, "memory", "used_memory"), exchanges(&redis), cpu(&redis));
    let (resident, threads) = (node.ask(), node.number());
    let bytes = (figure(&redis, "memory", "used_memory") - before.0) / 1e4;
    let micros = (cpu(&redis) - before.2) * 1e6 / (exchanges(&redis) - before.1);
    println!(
        "10,000 keys with full windows: {bytes:.0} bytes each in Redis; the process has {threads} threads and {resident} KiB"
    );
    println!("an exchange costs Redis {micros:.0} microseconds of CPU");
    sleep(11 * SECOND);
    let start = Instant::now();
    match Command::new("breakerctl").args(["list", "--store", &redis.url()]).output() {
        Ok(listed) => println!(
            "breakerctl lists {} lines in {:.2?}",
            listed.stdout.lines().count(),
            start.elapsed()
        ),
        Err(cause) => println!("breakerctl was not timed: {cause}"),
    }
    let before = exchanges(&redis);
    sleep(3 * SECOND);
    println!("once idle, they cause {} exchanges in 3 s", exchanges(&redis) - before);

    redis.kill();
    let resident: Vec<_> = (0..5).map(|_| (node.ask(), node.number()).0).collect();
    println!("through an outage, every 12 s: {resident:?} KiB");
}

fn main() {
    if let [_, flag, role, store] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--node"
    {
        return play(role, store);
    }
    each_store::<Redis>("Redis", 1_000);
    #[cfg(feature = "postgres")]
    each_store::<test_servers::Postgres>("PostgreSQL", 500);
    #[cfg(feature = "mongodb")]
    {
        each_store::<test_servers::MongoReplicaSet>("MongoDB replica set", 500);
        each_store::<test_servers::Mongo>("MongoDB standalone", 50);
    }
    if is_wanted("scale") {
        scale();
    }
}
