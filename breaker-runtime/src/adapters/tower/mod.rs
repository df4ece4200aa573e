//! A breaker around a tower service.
//!
//! ```
//! use breaker_runtime::tower::BreakerLayer;
//! use breaker_runtime::{Breaker, Outcome};
//!
//! struct Request { host: String }
//! struct Response { status: u16 }
//!
//! let layer = BreakerLayer::new(Breaker::builder("upstreams").build()?)
//!     .key(|request: &Request| &request.host)
//!     .classify(|result: &std::io::Result<Response>| match result {
//!         Ok(response) if response.status < 500 => Outcome::Success,
//!         _ => Outcome::Failure,
//!     })
//!     .fallback(|_rejection| std::io::Result::Ok(Response { status: 503 }));
//! # Ok::<(), breaker_runtime::BuildError>(())
//! ```
//!
//! # Readiness
//!
//! The breaker decides in `call`, so a service that is ready and idle holds no probe. A rejection
//! is that call's result, and never an error of `poll_ready`, which would end the service.
//!
//! | Case | Behaviour |
//! |---|---|
//! | The breaker is closed | `poll_ready` is the inner service's. |
//! | It is open or half-open | `poll_ready` does not wait for the inner service, so rejections do not queue behind calls that hang. A call that is admitted all the same waits for it inside its future. |
//! | A call is rejected | What the inner service had reserved for it is released. |
//! | A call has to wait for the store | Its future takes along the inner service that was made ready. |
//! | The inner `poll_ready` fails | The error is passed on, and counts as nothing. |
//!
//! A reservation is released or taken along by leaving a clone in the inner service's place, so
//! that service has to be `Clone`. A `Buffer` makes any service so.

mod future;
mod layer;
mod policy;
mod service;

pub use future::ResponseFuture;
pub use layer::BreakerLayer;
pub use policy::{
    BorrowedKey, BoxErrors, Classify, EveryError, Fallback, NoKey, OwnedKey, PickKey,
};
pub use service::BreakerService;
