//! What only Redis has, or what needs to look inside the server.

mod attribute;
mod deployments;
mod example;
mod faults;
mod load;
mod records;

/// The id of the nodes' breaker.
const ID: &str = "breaker:v1::payments";
