//! One process of the fleet.

use std::error::Error;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread::sleep;
use std::time::Duration;

use breaker_runtime::{CircuitBreakerError, State, circuit_breaker};

/// Asks the server for a page, and says whether this call was a probe.
#[circuit_breaker(name = "flaky", threshold = 5, timeout = "2s", store = "redis")]
fn fetch(server: SocketAddr, process: &str) -> Result<bool, Box<dyn Error>> {
    let is_probe = breaker_runtime::get("flaky").is_some_and(|it| it.state() == State::HalfOpen);
    let mut socket = TcpStream::connect(server)?;
    socket.write_all(format!("GET /{process} HTTP/1.0\r\n\r\n").as_bytes())?;
    let mut response = String::new();
    socket.read_to_string(&mut response)?;
    if !response.starts_with("HTTP/1.0 200") {
        return Err(response.into());
    }
    Ok(is_probe)
}

/// Calls the server 20 times a second, and prints a mark for each call.
pub fn run(server: SocketAddr, process: &str) -> Result<(), Box<dyn Error>> {
    breaker_runtime::check().map_err(|error| error.to_string())?;
    let mut output = io::stdout();
    loop {
        let mark = match fetch(server, process) {
            Ok(true) => 'P',
            Ok(false) => 'o',
            Err(error) if error.is::<CircuitBreakerError>() => '-',
            Err(_) => 'x',
        };
        write!(output, "{mark}")?;
        output.flush()?;
        sleep(Duration::from_millis(50));
    }
}
