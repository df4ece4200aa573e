use once_cell::sync::OnceCell;

use super::declaration::Declaration;
use super::group::Group;
use crate::breaker::Breaker;
#[cfg(feature = "test-util")]
use crate::config::scope::Scope;

/// The static of one annotated function.
#[derive(Debug)]
pub struct Site {
    declaration: Declaration,
    breaker: OnceCell<Breaker>,
}

impl Site {
    /// Nothing is set up until the first call.
    pub const fn new(declaration: Declaration) -> Self {
        Self { declaration, breaker: OnceCell::new() }
    }

    /// For the attribute to submit to the inventory.
    pub const fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    /// The breaker that this site's calls go through.
    #[inline]
    pub fn breaker(&'static self) -> &'static Breaker {
        #[cfg(feature = "test-util")]
        if let Some(breaker) =
            Scope::current().and_then(|scope| Some(self.group()?.breaker_in(&scope)))
        {
            return breaker;
        }
        self.breaker.get().unwrap_or_else(|| self.first_breaker())
    }

    #[cold]
    fn first_breaker(&'static self) -> &'static Breaker {
        let breaker = match self.group() {
            Some(group) => group.breaker().clone(),
            // A library that was loaded after the sites were listed.
            None => Group::of_one(&self.declaration).breaker().clone(),
        };
        self.breaker.get_or_init(|| breaker)
    }

    fn group(&self) -> Option<&'static Group> {
        let group = Group::of(&self.declaration)?;
        if cfg!(debug_assertions)
            && let Some(conflict) = group.conflicts().next()
        {
            panic!("{conflict}");
        }
        Some(group)
    }
}
