//! The flaky HTTP server.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

/// Which processes get a 503.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The first one, as if its route or its credentials were broken.
    OneProcess,
    Outage,
}

pub struct Service {
    address: SocketAddr,
    fault: Arc<Mutex<Fault>>,
}

impl Service {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let fault = Arc::new(Mutex::new(Fault::None));
        let current = Arc::clone(&fault);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let fault = *current.lock().unwrap();
                // A client that hangs up needs no answer.
                let _ = answer(&client, fault);
            }
        });
        Ok(Self { address, fault })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn set_fault(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }
}

fn answer(mut client: &TcpStream, fault: Fault) -> io::Result<()> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let is_first = request.first().is_some_and(|line| line.starts_with("GET /1 "));
    let fails = fault == Fault::Outage || (fault == Fault::OneProcess && is_first);
    let status = if fails { "503 Service Unavailable" } else { "200 OK" };
    write!(client, "HTTP/1.0 {status}\r\n\r\n")
}
