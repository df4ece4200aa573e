//! Four processes call a flaky HTTP server, and share one breaker through Redis. First one
//! of them fails alone, and then the server fails them all.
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

use crate::service::{Fault, Service};

const WORKERS: usize = 4;
const ROW: Duration = Duration::from_millis(250);

/// One part of the story. It lasts until each process's calls in a row all have the given mark.
struct Act {
    title: &'static str,
    fault: Fault,
    until: [char; WORKERS],
}

const STORY: [Act; 5] = [
    Act { title: "All is well", fault: Fault::None, until: ['o'; WORKERS] },
    Act { title: "Process 1 fails alone", fault: Fault::OneProcess, until: ['-', 'o', 'o', 'o'] },
    Act { title: "It is mended", fault: Fault::None, until: ['o'; WORKERS] },
    Act { title: "The server is down", fault: Fault::Outage, until: ['-'; WORKERS] },
    Act { title: "It is back", fault: Fault::None, until: ['o'; WORKERS] },
];

fn main() -> Result<(), Box<dyn Error>> {
    if let Some((service, process)) = env::args().nth(1).zip(env::args().nth(2)) {
        env_logger::init();
        return worker::run(service.parse()?, &process);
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
    let workers = (1..=WORKERS).map(|number| spawn_worker(number, &service, &redis_url));
    let workers = workers.collect::<io::Result<Vec<_>>>()?;
    tell_story(&service, &workers)?;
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

fn spawn_worker(number: usize, service: &Service, redis_url: &str) -> io::Result<Worker> {
    let mut process = Command::new(env::current_exe()?)
        .args([service.address().to_string(), number.to_string()])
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

fn tell_story(service: &Service, workers: &[Worker]) -> Result<(), &'static str> {
    println!("o succeeded   x failed   - rejected by the breaker   P a probe\n");
    print_row("time", (1..=WORKERS).map(|n| format!("process {n}")));
    let start = Instant::now();
    for act in STORY {
        println!("{}", act.title);
        service.set_fault(act.fault);
        loop {
            thread::sleep(ROW);
            let row = workers.iter().map(new_marks).collect::<Result<Vec<_>, _>>()?;
            print_row(&format!("{:.2}s", start.elapsed().as_secs_f64()), row.iter().cloned());
            let has_only = |(marks, mark): (&String, char)| {
                marks.len() > 2 && marks.chars().all(|it| it == mark)
            };
            if row.iter().zip(act.until).all(has_only) {
                break;
            }
        }
    }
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

fn print_row(time: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!("{cell:<11}")).collect();
    println!("{time:>6}  {}", cells.trim_end());
}
