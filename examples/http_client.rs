//! A reqwest client with a breaker for each host, against servers that it starts on loopback.
//!
//! `cargo run --example http_client --features http-client`

use std::collections::HashMap;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use breaker_runtime::{CircuitBreakerError, circuit_breaker};
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug)]
enum Page {
    Fresh(String),
    Cached(String),
}

struct Client {
    http: reqwest::Client,
    cache: Mutex<HashMap<Url, String>>,
}

impl Client {
    #[circuit_breaker(
        name = "pages",
        key = url.authority(),
        threshold = 3,
        timeout = "2s",
        call_timeout = "1s",
        failure_if = is_the_hosts_fault,
        fallback = |rejection| self.cached(url, rejection),
    )]
    async fn get(&self, url: &Url) -> Result<Page> {
        let response = self.http.get(url.clone()).send().await?;
        let text = response.error_for_status()?.text().await?;
        self.cache.lock().unwrap().insert(url.clone(), text.clone());
        Ok(Page::Fresh(text))
    }

    fn cached(&self, url: &Url, rejection: CircuitBreakerError) -> Result<Page> {
        let text = self.cache.lock().unwrap().get(url).cloned();
        Ok(Page::Cached(text.ok_or(rejection)?))
    }
}

/// A 4xx reply other than 429 is about the request, and shows that the host answers.
fn is_the_hosts_fault(error: &anyhow::Error) -> bool {
    let status = error.downcast_ref().and_then(reqwest::Error::status);
    !status.is_some_and(|status| status.is_client_error() && status != 429)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    env_logger::init();
    let http = reqwest::Client::builder().no_proxy().build()?;
    let client = Client { http, cache: Mutex::default() };
    let (eu, us) = (Host::start("eu").await?, Host::start("us").await?);
    let expect = async |host: &Host, expected: &str| {
        let seen = describe(client.get(&host.url).await);
        println!("  {}: {seen}", host.name);
        ensure!(seen.starts_with(expected), "expected {expected}");
        Ok(())
    };

    println!("A healthy reply fills the cache.");
    expect(&eu, "fresh").await?;

    println!("A 404 is an answer, and no failure.");
    eu.answer(404);
    for _ in 0..4 {
        expect(&eu, "404").await?;
    }

    println!("Two 5xx replies and a hang make three failures in a row.");
    eu.answer(503);
    expect(&eu, "503").await?;
    expect(&eu, "503").await?;
    eu.answer(Host::NEVER);
    expect(&eu, "pages").await?;

    println!("That host's breaker is open, so the cache answers. The other host is unaffected.");
    expect(&eu, "cached").await?;
    expect(&us, "fresh").await?;

    println!("After the break, a probe finds the host well again.");
    eu.answer(200);
    tokio::time::sleep(Duration::from_secs(2)).await;
    expect(&eu, "fresh").await
}

fn describe(result: Result<Page>) -> String {
    match result {
        Ok(Page::Fresh(text)) => format!("fresh {text:?}"),
        Ok(Page::Cached(text)) => format!("cached {text:?}"),
        Err(error) => match error.downcast_ref().and_then(reqwest::Error::status) {
            Some(status) => status.to_string(),
            None => error.to_string(),
        },
    }
}

/// A server that gives every request the status it was last told to.
struct Host {
    name: &'static str,
    url: Url,
    status: Arc<AtomicU16>,
}

impl Host {
    const NEVER: u16 = 0;

    async fn start(name: &'static str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?).parse()?;
        let host = Self { name, url, status: Arc::new(AtomicU16::new(200)) };
        let status = Arc::clone(&host.status);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(Self::reply(stream, name, status.load(Ordering::Relaxed)));
            }
        });
        Ok(host)
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::Relaxed);
    }

    async fn reply(mut stream: TcpStream, name: &str, status: u16) -> Result<()> {
        let mut request = BufReader::new(&mut stream).lines();
        while request.next_line().await?.is_some_and(|line| !line.is_empty()) {}
        if status == Self::NEVER {
            std::future::pending::<()>().await;
        }
        let reply = format!("HTTP/1.1 {status} \r\nconnection: close\r\n\r\nhello from {name}");
        Ok(stream.write_all(reply.as_bytes()).await?)
    }
}

#[test]
fn every_step_goes_as_it_says() {
    main().unwrap();
}
