use std::collections::BTreeSet;
use std::error::Error;
use std::fmt;

use super::group::Group;
use super::lookup::all;
use crate::breaker::Breaker;
use crate::config::sandbox;
use crate::config::variables::{self, Unmatched};
use crate::fleet::{StoreHealth, check_stores};

/// What [`check`] found wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckError {
    problems: Vec<String>,
}

impl CheckError {
    /// One line for each problem.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

impl fmt::Display for CheckError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.problems.join("; "))
    }
}

impl Error for CheckError {}

/// For start-up: sets up every annotated function's breaker, and reports conflicting names, bad
/// overrides, `BREAKER_*` variables that match nothing, and stores that cannot be reached or written
/// to. Build your other breakers first, or their variables match nothing.
///
/// Breakers work whatever it finds, so it is for the service to decide whether to start. It blocks
/// until each store has answered, for 5 s at most.
pub fn check() -> Result<(), CheckError> {
    let breakers = all();
    let mut problems: Vec<String> = Group::all().flat_map(Group::conflicts).collect();
    // A variable for all breakers is one problem, not one for each.
    let overrides: BTreeSet<_> =
        breakers.iter().flat_map(|breaker| breaker.inner().shared().bad_overrides()).collect();
    problems.extend(overrides.into_iter().cloned());
    if sandbox().is_none() {
        let unmatched = variables::unmatched(&Vec::from_iter(breakers.iter().map(Breaker::name)));
        problems.extend(unmatched.into_iter().inspect(Unmatched::log).map(|it| it.problem));
    }
    let stores = check_stores();
    if stores.is_empty() {
        problems.extend(breakers.iter().filter_map(|breaker| match breaker.snapshot().store {
            Some(StoreHealth::Down(cause)) => {
                Some(format!("{}: its entry is unusable: {cause}", breaker.inner()))
            }
            _ => None,
        }));
    }
    problems.extend(stores);
    if problems.is_empty() { Ok(()) } else { Err(CheckError { problems }) }
}
