//! The layer in an axum server and around a hyper client, over loopback.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::body::Body;
use axum::error_handling::HandleErrorLayer;
use axum::extract::Path;
use axum::http::{Request, Response, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use breaker_runtime::tower::BreakerLayer;
use breaker_runtime::{CircuitBreakerError, Outcome, State};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use test_servers::Port;
use tokio::net::TcpListener;
use tower::{BoxError, Layer, ServiceBuilder, ServiceExt};

use crate::{BREAK, breaker, totals};

/// Answers `/503` with 503, and counts its requests.
fn echo_status() -> (Router, Arc<AtomicU32>) {
    let requests = Arc::new(AtomicU32::new(0));
    let counter = Arc::clone(&requests);
    let handler = async move |Path(status): Path<u16>| {
        counter.fetch_add(1, SeqCst);
        StatusCode::from_u16(status).unwrap()
    };
    (Router::new().route("/{status}", get(handler)), requests)
}

async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

fn client() -> Client<HttpConnector, Body> {
    Client::builder(TokioExecutor::new()).build_http()
}

fn request(server: SocketAddr, status: u16) -> Request<Body> {
    let request = Request::get(format!("http://{server}/{status}"));
    request.body(Body::empty()).unwrap()
}

fn by_status<B, E>(result: &Result<Response<B>, E>) -> Outcome {
    match result.as_ref().map(|response| response.status().as_u16()) {
        Ok(..400) => Outcome::Success,
        Ok(400..500) => Outcome::Ignored,
        _ => Outcome::Failure,
    }
}

#[tokio::test]
async fn an_axum_server_sheds_requests_with_retry_after_and_recovers() {
    let ((breaker, clock), (router, requests)) = (breaker("http-server"), echo_status());
    let layer = BreakerLayer::new(breaker.clone()).classify(by_status).fallback(|rejection| {
        let wait = [(header::RETRY_AFTER, rejection.retry_after().unwrap().as_secs())];
        Ok((StatusCode::SERVICE_UNAVAILABLE, wait).into_response())
    });
    let (server, client) = (serve(router.layer(layer)).await, client());
    let ask = async |status| client.request(request(server, status)).await.unwrap();

    for status in [200, 500, 404, 502] {
        assert_eq!(ask(status).await.status(), status);
    }
    let shed = ask(200).await;
    assert_eq!(shed.status(), 503);
    assert_eq!(shed.headers()[header::RETRY_AFTER], "30");
    assert_eq!(requests.load(SeqCst), 4);

    clock.advance(BREAK);
    assert_eq!(ask(200).await.status(), 200);
    assert_eq!(breaker.state(), State::Closed);
    assert_eq!(totals(&breaker), [2, 2, 1, 1]);
}

#[tokio::test]
async fn boxed_rejections_reach_axums_error_handler() {
    let (breaker, _) = breaker("http-handler");
    let stack = ServiceBuilder::new()
        .layer(HandleErrorLayer::new(async |error: BoxError| {
            assert!(error.is::<CircuitBreakerError>());
            StatusCode::TOO_MANY_REQUESTS
        }))
        .layer(BreakerLayer::new(breaker.clone()))
        .concurrency_limit(1);
    let server = serve(echo_status().0.layer(stack)).await;
    let ask = async || client().request(request(server, 200)).await.unwrap();
    assert_eq!(ask().await.status(), 200);
    breaker.force_open();
    assert_eq!(ask().await.status(), 429);
}

#[tokio::test]
async fn a_hyper_client_stops_calling_the_hosts_that_fail_and_no_other() {
    let (breaker, clock) = breaker("http-client");
    let client = BreakerLayer::new(breaker)
        .key(|request: &Request<Body>| request.uri().authority().map_or("", |it| it.as_str()))
        .classify(by_status)
        .layer(client());
    let ask = async |server, status| {
        let result = client.clone().oneshot(request(server, status)).await;
        let result = result.map(|response| response.status().as_u16());
        result.map_err(|error| CircuitBreakerError::find(&*error).is_some())
    };
    let ((router, requests), unused) = (echo_status(), Port::reserve());
    let (sick, well) = (serve(router).await, serve(echo_status().0).await);
    let dead = SocketAddr::from(([127, 0, 0, 1], unused.number()));

    for _ in 0..2 {
        assert_eq!(ask(sick, 500).await, Ok(500));
        assert_eq!(ask(dead, 200).await, Err(false));
    }
    assert_eq!(ask(sick, 200).await, Err(true));
    assert_eq!(ask(dead, 200).await, Err(true));
    assert_eq!(ask(well, 200).await, Ok(200));
    assert_eq!(requests.load(SeqCst), 2);

    clock.advance(BREAK);
    assert_eq!(ask(sick, 200).await, Ok(200));
}
