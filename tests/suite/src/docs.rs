//! Each page is a module's doc comment, so that its examples are doctests.
#![cfg(doctest)]

#[cfg(feature = "redis")]
#[doc = include_str!("../../../README.md")]
mod readme {}

#[doc = include_str!("../../../docs/operating.md")]
mod operating {}

#[doc = include_str!("../../../docs/policies.md")]
mod policies {}

#[cfg(all(feature = "postgres", feature = "mongodb"))]
#[doc = include_str!("../../../docs/postgres-and-mongodb.md")]
mod postgres_and_mongodb {}

#[doc = include_str!("../../../docs/recipes.md")]
mod recipes {}

#[cfg(feature = "redis")]
#[doc = include_str!("../../../docs/sharing.md")]
mod sharing {}

#[doc = include_str!("../../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../../docs/tower.md")]
mod tower {}

#[doc = include_str!("../../../docs/writing-a-store.md")]
mod writing_a_store {}
