//! Four processes call a flaky HTTP server, and share one breaker through Redis.
//!
//!     cargo run --example fleet --features redis
//!
//! It uses the Redis at `BREAKER_REDIS_URL`, or else starts a `redis-server` of its own.

mod service;
mod worker;

use std::error::Error;
use std::io::{self, Read};
use std::process::{self, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{env, thread};

use test_servers::{Redis, Server};

use crate::service::Service;

const WORKERS: usize = 4;
const ROW: Duration = Duration::from_millis(250);

/// How far the story has come.
#[derive(Clone, Copy)]
enum Phase {
    Healthy,
    Failing,
    Mended,
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(service) = env::args().nth(1) {
        env_logger::init();
        return worker::run(service.parse()?);
    }

    let own_redis;
    let redis_url = match env::var("BREAKER_REDIS_URL") {
        Ok(url) if !url.trim().is_empty() => url,
        _ => {
            own_redis = Redis::start();
            own_redis.url()
        }
    };
    let service = Service::start()?;
    let workers = (0..WORKERS).map(|_| spawn_worker(&service, &redis_url));
    let workers = workers.collect::<io::Result<Vec<_>>>()?;
    print_timeline(&service, &workers)?;
    Ok(())
}

/// A worker's process, and the mark that it prints for each call.
struct Worker {
    process: process::Child,
    marks: Receiver<char>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn spawn_worker(service: &Service, redis_url: &str) -> io::Result<Worker> {
    let mut process = Command::new(env::current_exe()?)
        .arg(service.address().to_string())
        .env("BREAKER_REDIS_URL", redis_url)
        // Keeps this run apart from earlier ones, and from anything else in that Redis.
        .env("BREAKER_NAMESPACE", format!("example-{}", process::id()))
        .stdout(Stdio::piped())
        .spawn()?;
    let output = io::BufReader::new(process.stdout.take().expect("it is piped"));
    let (sender, marks) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = output.bytes().map_while(Result::ok);
        bytes.try_for_each(|mark| sender.send(char::from(mark)))
    });
    Ok(Worker { process, marks })
}

/// Takes the server down once all workers succeed, and mends it once all are rejected.
fn print_timeline(service: &Service, workers: &[Worker]) -> Result<(), &'static str> {
    println!("o succeeded   x failed   - rejected by the breaker   P the probe\n");
    print_row("time", "server", (1..=WORKERS).map(|n| format!("process {n}")));
    let start = Instant::now();
    let mut phase = Phase::Healthy;
    let mut history = String::new();
    loop {
        thread::sleep(ROW);
        let row = workers.iter().map(new_marks).collect::<Result<Vec<_>, _>>()?;
        let time = format!("{:.2}s", start.elapsed().as_secs_f64());
        print_row(&time, if service.is_up() { "up" } else { "DOWN" }, row.iter().cloned());
        history.extend(row.iter().map(String::as_str));

        let all =
            |mark| row.iter().all(|marks| !marks.is_empty() && marks.chars().all(|it| it == mark));
        match phase {
            Phase::Healthy if all('o') && start.elapsed() > 2 * ROW => {
                service.set_up(false);
                phase = Phase::Failing;
            }
            Phase::Failing if all('-') => {
                service.set_up(true);
                phase = Phase::Mended;
            }
            Phase::Mended if all('o') => break,
            _ => {}
        }
    }
    let [failed, rejected, probes] = ['x', '-', 'P'].map(|mark| history.matches(mark).count());
    println!("\nfailed calls: {failed}   rejected calls: {rejected}   probes: {probes}");
    Ok(())
}

fn new_marks(worker: &Worker) -> Result<String, &'static str> {
    let mut marks = String::new();
    loop {
        match worker.marks.try_recv() {
            Ok(mark) => marks.push(mark),
            Err(mpsc::TryRecvError::Empty) => return Ok(marks),
            Err(mpsc::TryRecvError::Disconnected) => return Err("a worker has ended"),
        }
    }
}

fn print_row(time: &str, server: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!("{cell:<11}")).collect();
    println!("{time:>6}  {server:<8}{}", cells.trim_end());
}
