//! The process's breakers by name, and the annotated functions that declare them.

mod check;
mod declaration;
mod group;
mod lookup;
#[cfg(feature = "test-util")]
mod scope;
mod site;

pub use check::{CheckError, check};
pub use declaration::{Declaration, Name, StoreChoice};
pub use lookup::{all, get};
pub use site::Site;
#[cfg(feature = "test-util")]
pub(crate) use {
    group::Group,
    scope::{Entered, Scope},
};
