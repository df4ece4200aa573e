//! The attribute beside other crates' macros and traits.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use breaker_runtime::{Breaker, circuit_breaker};
use tower_service::Service;
use tracing::{Span, instrument};

use crate::support::{Error, assert_guarded, dependency, remote, send};

#[track_caller]
fn assert_in_span(name: &str) {
    assert_eq!(Span::current().metadata().map(|span| span.name()), Some(name));
}

#[test]
fn instrument_works_above_and_below() {
    #[circuit_breaker]
    #[instrument]
    fn below(up: bool) -> Result<u32, Error> {
        assert_in_span("below");
        dependency(up)
    }
    #[instrument(err(Debug))]
    #[circuit_breaker]
    fn above(up: bool) -> Result<u32, Error> {
        assert_in_span("above");
        dependency(up)
    }
    #[circuit_breaker]
    #[instrument(err(Debug))]
    async fn async_below(up: bool) -> Result<u32, Error> {
        remote(up).await.inspect(|_| assert_in_span("async_below"))
    }
    #[instrument]
    #[circuit_breaker]
    async fn async_above(up: bool) -> Result<u32, Error> {
        remote(up).await.inspect(|_| assert_in_span("async_above"))
    }
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    assert_guarded(below);
    assert_guarded(above);
    assert_guarded(|up| send(async_below(up)));
    assert_guarded(|up| send(async_above(up)));
}

#[test]
fn instrument_below_the_attribute_covers_rejections_too() {
    #[circuit_breaker(fallback = |error| { assert_in_span("get"); Err(error.into()) })]
    #[instrument]
    async fn get(up: bool) -> Result<u32, Error> {
        remote(up).await
    }
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    assert_guarded(|up| send(get(up)));
}

#[test]
fn instrument_and_async_trait_work_together_in_either_order() {
    #[async_trait::async_trait]
    trait Source {
        #[circuit_breaker]
        #[instrument(skip(self))]
        async fn below(&self, up: bool) -> Result<u32, Error> {
            remote(up).await.inspect(|_| assert_in_span("below"))
        }
        #[instrument(skip(self))]
        #[circuit_breaker]
        async fn above(&self, up: bool) -> Result<u32, Error> {
            remote(up).await.inspect(|_| assert_in_span("above"))
        }
    }
    impl Source for () {}
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    assert_guarded(|up| send(().below(up)));
    assert_guarded(|up| send(().above(up)));
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        match self {
            Self::Down => StatusCode::BAD_GATEWAY.into_response(),
            Self::Breaker(_) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        }
    }
}

#[test]
fn an_axum_handler_answers_503_once_open() {
    #[circuit_breaker(breaker = breaker, key = tenant)]
    async fn handler(
        State(breaker): State<Breaker>,
        Path((tenant, up)): Path<(String, bool)>,
    ) -> Result<impl IntoResponse, Error> {
        Ok(format!("{tenant}: {}", remote(up).await?))
    }
    let mut app = axum::Router::new()
        .route("/{tenant}/{up}", axum::routing::get(handler))
        .with_state(Breaker::builder("handler").threshold(1).build().unwrap());
    let statuses = ["/a/true", "/a/false", "/a/true", "/b/true"].map(|path| {
        let request = Request::get(path).body(Body::empty()).unwrap();
        send(app.call(request)).unwrap().status().as_u16()
    });
    assert_eq!(statuses, [200, 502, 503, 200]);
}
