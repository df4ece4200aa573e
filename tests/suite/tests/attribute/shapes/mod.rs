//! Every shape of function, each one run until its breaker opens.

mod bodies;
mod generated;
mod methods;
mod returned_futures;
mod signatures;
