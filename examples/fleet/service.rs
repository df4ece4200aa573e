//! The flaky HTTP server.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

/// Answers 200 while it is up, and 503 while it is down.
pub struct Service {
    address: SocketAddr,
    up: Arc<AtomicBool>,
}

impl Service {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = listener.local_addr()?;
        let up = Arc::new(AtomicBool::new(true));
        let is_up = Arc::clone(&up);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // A client that hangs up needs no answer.
                let _ = answer(&client, is_up.load(Relaxed));
            }
        });
        Ok(Self { address, up })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn is_up(&self) -> bool {
        self.up.load(Relaxed)
    }

    pub fn set_up(&self, up: bool) {
        self.up.store(up, Relaxed);
    }
}

fn answer(mut client: &TcpStream, up: bool) -> io::Result<()> {
    for header in BufReader::new(client).lines() {
        if header?.is_empty() {
            break;
        }
    }
    let status = if up { "200 OK" } else { "503 Service Unavailable" };
    write!(client, "HTTP/1.0 {status}\r\n\r\n")
}
