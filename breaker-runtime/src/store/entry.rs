use std::time::Duration;

/// A number that is only ever compared for equality: a version or a generation.
///
/// It is at least 0 and below 2<sup>48</sup>, so SQL's `bigint`, a JSON number and a Lua number
/// all hold it exactly. 0 stands for "no record".
pub type Token = i64;

/// What a store holds under one id, as it stands after a request.
///
/// An id that was never written, or has expired, gives the default entry with only `now` set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The server's own clock, as the time since the Unix epoch, to the millisecond or better.
    pub now: Duration,
    /// The version of the last successful [`Swap`](super::Swap), or 0.
    pub version: Token,
    /// The generation of the last successful swap, or 0.
    pub generation: Token,
    /// The record of the last successful swap, or empty.
    pub record: String,
    /// The fields that [`Batch`](super::Batch)es have written, in any order.
    pub counts: Vec<(String, i64)>,
}
