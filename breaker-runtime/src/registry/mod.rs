//! The process's breakers by name, and the annotated functions that declare them.

mod check;
mod declaration;
mod group;
mod lookup;
mod site;

pub use check::{CheckError, check};
pub use declaration::{Declaration, Name, StoreChoice};
#[cfg(feature = "test-util")]
pub(crate) use group::Group;
pub use lookup::{all, get};
pub use site::Site;
