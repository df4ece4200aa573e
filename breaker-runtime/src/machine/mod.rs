//! Settings, policies and the state machine. Nothing here does I/O, reads a clock or takes a lock:
//! every step is given the time.

mod admission;
pub mod limits;
#[allow(clippy::module_inception, reason = "the layer is named for its main type")]
mod machine;
mod outcome;
mod policy;
mod record;
pub(crate) mod settings;
mod status;
mod time;
mod timing;
pub(crate) mod value;

pub(crate) use admission::{Admission, Epoch, LeaseId, PackedAdmission, PlaceId};
pub(crate) use machine::{Change, Machine, StateMachine, View};
pub use outcome::{Counts, Outcome};
pub(crate) use policy::{Adaptive, Count, Counting, Policy, Streak, Tally, Traffic, Window};
pub(crate) use record::{Command, Force, Generation, Intent, Lease, Phase, Record, SecondOpinion};
pub use settings::{BuildError, Config, Settings};
pub(crate) use status::Status;
pub use status::{Origin, Reason, State};
pub(crate) use time::Time;
pub(crate) use timing::{Budget, Proof, Timing};
