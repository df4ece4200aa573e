use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::Port;

/// A faulty network between some clients and a loopback server.
#[derive(Debug)]
pub struct Relay {
    port: Port,
    target: u16,
    network: Arc<Network>,
}

#[derive(Debug, Default)]
struct Network {
    cut: AtomicBool,
    dropped: AtomicBool,
    pipes: Mutex<Vec<Arc<Pipe>>>,
}

#[derive(Debug)]
struct Pipe {
    client: TcpStream,
    server: TcpStream,
    subscribed: AtomicBool,
    /// What the server sends is lost.
    deaf: AtomicBool,
    delay: Mutex<Duration>,
}

impl Relay {
    /// Starts to relay to this port of 127.0.0.1.
    pub fn to(target: u16) -> Self {
        let port = Port::reserve();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.number())).expect("it is free");
        let network = Arc::new(Network::default());
        let shared = Arc::clone(&network);
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !shared.dropped.load(SeqCst)) {
                shared.admit(client, target);
            }
        });
        Self { port, target, network }
    }

    /// The server's `url`, changed to lead through the relay.
    pub fn url(&self, url: &str) -> String {
        url.replace(&format!(":{}", self.target), &format!(":{}", self.port))
    }

    /// Closes all connections, and each new one until [`mend`](Self::mend).
    pub fn cut(&self) {
        self.network.cut.store(true, SeqCst);
        self.each_pipe(Pipe::close);
    }

    /// Lets new connections through again.
    pub fn mend(&self) {
        self.network.cut.store(false, SeqCst);
    }

    /// On the present connections, requests still arrive, but no reply does.
    pub fn lose_replies(&self) {
        self.each_pipe(|pipe| pipe.deaf.store(true, SeqCst));
    }

    /// On the present connections, replies take this much longer.
    pub fn delay_replies(&self, delay: Duration) {
        self.each_pipe(|pipe| *pipe.delay.lock().unwrap() = delay);
    }

    /// The present Redis subscriptions stay open, but hear nothing more.
    pub fn silence_subscriptions(&self) {
        self.each_pipe(|pipe| pipe.deaf.store(pipe.subscribed.load(SeqCst), SeqCst));
    }

    /// How many connections have ever sent a Redis `SUBSCRIBE`.
    pub fn subscriptions(&self) -> usize {
        let mut count = 0;
        self.each_pipe(|pipe| count += usize::from(pipe.subscribed.load(SeqCst)));
        count
    }

    fn each_pipe(&self, mut act: impl FnMut(&Pipe)) {
        let pipes = self.network.pipes.lock().unwrap();
        pipes.iter().for_each(|pipe| act(pipe));
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.network.dropped.store(true, SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port.number()));
    }
}

impl Network {
    fn admit(&self, client: TcpStream, target: u16) {
        let mut pipes = self.pipes.lock().unwrap();
        if self.cut.load(SeqCst) {
            return;
        }
        let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) else {
            return;
        };
        let pipe = Arc::new(Pipe {
            client,
            server,
            subscribed: false.into(),
            deaf: false.into(),
            delay: Mutex::default(),
        });
        pipes.push(Arc::clone(&pipe));
        let back = Arc::clone(&pipe);
        thread::spawn(move || {
            pipe.pump(&pipe.client, &pipe.server, |request| {
                let subscribes = request.windows(9).any(|word| word == b"SUBSCRIBE");
                pipe.subscribed.fetch_or(subscribes, SeqCst);
                true
            });
        });
        thread::spawn(move || {
            back.pump(&back.server, &back.client, |_| {
                let delay = *back.delay.lock().unwrap();
                thread::sleep(delay);
                !back.deaf.load(SeqCst)
            })
        });
    }
}

impl Pipe {
    fn pump(&self, mut from: &TcpStream, mut to: &TcpStream, passes: impl Fn(&[u8]) -> bool) {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            if passes(bytes) && to.write_all(bytes).is_err() {
                break;
            }
        }
        self.close();
    }

    fn close(&self) {
        // These fail only on a socket that is already closed.
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}
