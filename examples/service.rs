//! An axum service whose upstream call has a breaker in Redis.
//!
//! ```text
//! cargo run --example service --features service -- 127.0.0.1:3000
//! curl -i 127.0.0.1:3000/price/tea      # 200
//! curl -i 127.0.0.1:3000/price/broken   # 502; after three, every item gets 503 and Retry-After
//! curl 127.0.0.1:3000/metrics
//! breakerctl open prices --for 1m
//! ```
//!
//! Redis is at `BREAKER_REDIS_URL`. Without it the service runs on a breaker of its own.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use breaker_runtime::{CircuitBreakerError, circuit_breaker};
use metrics_exporter_prometheus::PrometheusBuilder;
use reqwest::Url;
use tokio::net::TcpListener;

/// For a breaker that is forced or half-open, and so cannot say when it will take calls.
const UNKNOWN_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Prices {
    http: reqwest::Client,
    base: Url,
}

impl Prices {
    /// `None` is an unknown item, which is no fault of the upstream's.
    #[circuit_breaker(
        name = "prices",
        threshold = 3,
        timeout = "30s",
        call_timeout = "10s",
        store = "redis"
    )]
    async fn fetch(&self, item: &str) -> Result<Option<String>> {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("it is HTTP").push(item);
        let response = self.http.get(url).send().await?;
        if response.status().is_client_error() {
            return Ok(None);
        }
        Ok(Some(response.error_for_status()?.text().await?))
    }
}

async fn price(State(prices): State<Prices>, Path(item): Path<String>) -> Response {
    match prices.fetch(&item).await {
        Ok(Some(price)) => price.into_response(),
        Ok(None) => StatusCode::NOT_FOUND.into_response(),
        Err(error) => match error.downcast_ref::<CircuitBreakerError>() {
            Some(error) if error.is_timeout() => StatusCode::GATEWAY_TIMEOUT.into_response(),
            Some(rejection) => {
                let wait = rejection.retry_after().unwrap_or(UNKNOWN_WAIT);
                // Rounded up, or the client would be back before the break is over.
                let retry_after = [(header::RETRY_AFTER, wait.as_secs_f64().ceil() as u64)];
                (StatusCode::SERVICE_UNAVAILABLE, retry_after).into_response()
            }
            None => StatusCode::BAD_GATEWAY.into_response(),
        },
    }
}

/// Starts a stand-in for the upstream on a free port.
async fn start_upstream() -> Result<Url> {
    let price = async |Path(item): Path<String>| match item.as_str() {
        "tea" => Ok("2.50\n"),
        "broken" => Err(StatusCode::INTERNAL_SERVER_ERROR),
        _ => Err(StatusCode::NOT_FOUND),
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?).parse()?;
    tokio::spawn(axum::serve(listener, Router::new().route("/{item}", get(price))).into_future());
    Ok(url)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    env_logger::init_from_env(env_logger::Env::new().default_filter_or("info"));
    if let Err(problems) = breaker_runtime::check() {
        log::warn!("starting all the same: {problems}");
    }

    let prometheus = PrometheusBuilder::new().install_recorder()?;
    let metrics = async move || {
        breaker_runtime::metrics::publish();
        prometheus.render()
    };
    let prices = Prices {
        http: reqwest::Client::builder().no_proxy().build()?,
        base: start_upstream().await?,
    };
    let app = Router::new()
        .route("/price/{item}", get(price))
        .route("/metrics", get(metrics))
        .with_state(prices);

    let address = std::env::args().nth(1);
    let address = address.as_deref().unwrap_or("127.0.0.1:3000");
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app).await?)
}
