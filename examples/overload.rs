//! A server on loopback gets three times the calls that it can serve. Behind a fixed threshold it
//! is flooded each time that the breaker closes. Behind `adaptive` it serves about all that it can.
//!
//! `cargo run --example overload`

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use breaker_runtime::circuit_breaker;

const WORKERS: u32 = 2;
const WORK: Duration = Duration::from_millis(20);
const CAPACITY: u32 = 100;
const PATIENCE: Duration = Duration::from_millis(300);

/// The calls in each second.
const TRAFFIC: [u32; 7] = [50, 300, 300, 300, 300, 300, 300];

#[circuit_breaker(threshold = 5, timeout = "1s")]
fn with_threshold(server: SocketAddr) -> io::Result<()> {
    ask(server)
}

#[circuit_breaker(adaptive)]
fn with_adaptive(server: SocketAddr) -> io::Result<()> {
    ask(server)
}

fn ask(server: SocketAddr) -> io::Result<()> {
    let mut stream = TcpStream::connect(server)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.read_exact(&mut [0])
}

fn main() -> io::Result<()> {
    run("threshold = 5", with_threshold)?;
    run("adaptive", with_adaptive).map(drop)
}

/// Returns how many calls were served after the first second of overload.
fn run(title: &str, call: fn(SocketAddr) -> io::Result<()>) -> io::Result<usize> {
    println!("{title}, with a server that can serve {CAPACITY} calls a second");
    let (server, start) = (start_server()?, Instant::now());
    let seconds = (0..).zip(TRAFFIC).map(|(second, calls)| {
        let start_call = |number| {
            let due = start + Duration::from_secs(second) + Duration::from_secs(1) * number / calls;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            thread::spawn(move || call(server).map_err(|error| error.kind()))
        };
        Vec::from_iter((0..calls).map(start_call))
    });
    let mut served_in_overload = 0;
    for (second, calls) in Vec::from_iter(seconds).into_iter().enumerate() {
        let results = Vec::from_iter(calls.into_iter().map(|call| call.join().unwrap()));
        let count = |wanted| results.iter().filter(|result| **result == wanted).count();
        let (served, rejected) = (count(Ok(())), count(Err(ErrorKind::Other)));
        let timed_out = results.len() - served - rejected;
        println!(
            "  second {second}: {served:3} served, {timed_out:3} timed out, {rejected:3} rejected"
        );
        served_in_overload += if second >= 2 { served } else { 0 };
    }
    Ok(served_in_overload)
}

/// Like most servers, it does not know that a caller in its queue has left.
fn start_server() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let (queue, waiting) = mpsc::channel::<TcpStream>();
    thread::spawn(move || listener.incoming().flatten().try_for_each(|stream| queue.send(stream)));
    let waiting = Arc::new(Mutex::new(waiting));
    for _ in 0..WORKERS {
        let waiting = Arc::clone(&waiting);
        let next = move || waiting.lock().unwrap().recv().ok();
        thread::spawn(move || {
            for mut stream in std::iter::from_fn(next) {
                thread::sleep(WORK);
                let _ = stream.write_all(b"!");
            }
        });
    }
    Ok(address)
}

#[test]
fn the_server_serves_more_behind_adaptive() {
    let fixed = run("threshold = 5", with_threshold).unwrap();
    assert!(run("adaptive", with_adaptive).unwrap() > fixed);
}
