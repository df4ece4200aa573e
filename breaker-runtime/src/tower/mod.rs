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
//! `poll_ready` is the inner service's while the breaker is closed. Otherwise it does not wait, and
//! a trip wakes those who were waiting, so rejections do not queue behind calls that hang. Once it
//! has said `Ready` it stays so, and a call that is admitted all the same waits for the inner service
//! inside its future.
//!
//! What the inner service has reserved is released when a call is rejected, and taken along when
//! one has to wait. Both leave a clone in its place, so it has to be `Clone`. A `Buffer` makes any
//! service so.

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
