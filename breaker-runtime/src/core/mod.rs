//! Settings, counts and the state machine. Nothing here does I/O, reads a clock or takes a lock:
//! every step is handed the time.

mod circuit;
pub mod limits;
mod machine;
mod outcome;
mod settings;
mod status;
mod tally;
mod time;
mod window;

pub(crate) use circuit::{
    Admission, Circuit, Force, Generation, Lease, LeaseId, Order, OrderMark, Phase,
};
pub(crate) use machine::{Change, Decree, Epoch, Machine};
pub use outcome::Outcome;
pub use settings::{BuildError, Options, Settings};
pub(crate) use status::Status;
pub use status::{Origin, Reason, State};
pub(crate) use tally::{Count, Streak, Tally};
pub(crate) use time::Time;
pub use window::Counts;
pub(crate) use window::Window;
