//! What only Redis has, or what needs to look inside the server.

mod attribute;
mod deployments;
mod example;
mod faults;
mod incidents;
mod load;
mod records;
mod rolling_deploy;

/// The id of the nodes' breaker.
const ID: &str = "breaker:v1::payments";
