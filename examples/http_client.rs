//! A reqwest client with a breaker for each host, against servers that it starts on loopback.
//!
//! `cargo run --example http_client --features http-client`

use std::collections::HashMap;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use breaker_runtime::{CircuitBreakerError, Outcome, circuit_breaker};
use reqwest::header::RETRY_AFTER;
use reqwest::{StatusCode, Url};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Debug)]
enum Page {
    Fresh(String),
    Cached(String),
    Refused { status: StatusCode, retry_after: Option<Duration> },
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
        classify = outcome,
        fallback = |rejection| self.cached(url, rejection),
    )]
    async fn get(&self, url: &Url) -> Result<Page> {
        let response = self.http.get(url.clone()).send().await?;
        if !response.status().is_success() {
            let header = response.headers().get(RETRY_AFTER);
            let seconds = header.and_then(|value| value.to_str().ok()?.parse().ok());
            let retry_after = seconds.map(Duration::from_secs);
            return Ok(Page::Refused { status: response.status(), retry_after });
        }
        let text = response.text().await?;
        self.cache.lock().unwrap().insert(url.clone(), text.clone());
        Ok(Page::Fresh(text))
    }

    fn cached(&self, url: &Url, rejection: CircuitBreakerError) -> Result<Page> {
        let text = self.cache.lock().unwrap().get(url).cloned();
        Ok(Page::Cached(text.ok_or(rejection)?))
    }
}

/// A 4xx reply other than 429 is about the request, and shows that the host answers.
fn outcome(result: &Result<Page>) -> Outcome {
    match result {
        Ok(Page::Refused { status, retry_after }) if status.is_server_error() || *status == 429 => {
            retry_after.map_or(Outcome::Failure, Outcome::RetryAfter)
        }
        result => Outcome::of(result),
    }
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
    expect(&eu, "fresh").await?;

    println!("One 429 opens it for as long as its Retry-After says.");
    eu.answer(429);
    expect(&eu, "429").await?;
    expect(&eu, "cached").await
}

fn describe(result: Result<Page>) -> String {
    match result {
        Ok(Page::Fresh(text)) => format!("fresh {text:?}"),
        Ok(Page::Cached(text)) => format!("cached {text:?}"),
        Ok(Page::Refused { status, .. }) => status.to_string(),
        Err(error) => error.to_string(),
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
        let wait = if status == 429 { "retry-after: 60\r\n" } else { "" };
        let reply =
            format!("HTTP/1.1 {status} \r\n{wait}connection: close\r\n\r\nhello from {name}");
        Ok(stream.write_all(reply.as_bytes()).await?)
    }
}

#[test]
fn every_step_goes_as_it_says() {
    main().unwrap();
}
