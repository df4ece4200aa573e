//! The connection to the store, and its errors in words.

use breaker_runtime::__admin::{Admin, AdminError, StoredKey};
use breaker_runtime::store::Store;

use crate::error::Error;

pub struct Session {
    pub store: Box<dyn Store>,
    pub admin: Admin,
    namespace: String,
}

impl Session {
    pub fn open(store: Box<dyn Store>, namespace: String) -> Result<Self, Error> {
        Ok(Self { admin: connect(&*store, &namespace)?, store, namespace })
    }

    pub fn reconnect(&mut self) -> Result<(), Error> {
        self.admin = connect(&*self.store, &self.namespace)?;
        Ok(())
    }

    /// The store and the namespace, for messages.
    pub fn place(&self) -> String {
        match self.namespace.trim() {
            "" => self.store.describe(),
            namespace => format!("namespace \"{namespace}\" of {}", self.store.describe()),
        }
    }

    /// `name` is that of the breaker which the question is about, if any.
    pub fn ask<T, E: Into<AdminError>>(
        &mut self,
        name: &str,
        question: impl FnOnce(&mut Admin) -> Result<T, E>,
    ) -> Result<T, Error> {
        question(&mut self.admin).map_err(|error| Error::Message(self.explain(name, error.into())))
    }

    fn explain(&self, name: &str, error: AdminError) -> String {
        const HINT: &str = "`list` shows what it has, and an order takes --create";
        let place = self.place();
        match error {
            AdminError::Store(cause) => format!("{}: {cause}", self.store.describe()),
            AdminError::UnknownName => format!("{place} has no breaker \"{name}\"; {HINT}"),
            AdminError::UnknownKey(key) => {
                let why = "a healthy key may have no entry";
                format!("{place} has no key \"{key}\" of \"{name}\" ({why}); {HINT}")
            }
            AdminError::AmbiguousKey(keys) => {
                let some: Vec<_> = keys.iter().take(5).map(StoredKey::distinct).collect();
                format!(
                    "{} keys of \"{name}\" are shown so; give the whole key, or one such as {}",
                    keys.len(),
                    some.join(" or ")
                )
            }
            AdminError::Unusable(cause) => format!("\"{name}\" is left as it is: {cause}"),
            AdminError::Unconfirmed(cause) => {
                format!("{place} did not confirm the order, so check with `show`: {cause}")
            }
            AdminError::KeysLeft(cause) => format!(
                "the order holds, but repeat it to remove its keys' old forces from {place}: {cause}"
            ),
            AdminError::Contested => {
                format!("\"{name}\" kept changing, and the order was not stored; try again")
            }
        }
    }
}

fn connect(store: &dyn Store, namespace: &str) -> Result<Admin, Error> {
    Admin::connect(store, namespace)
        .map_err(|cause| Error::Message(format!("{}: {cause}", store.describe())))
}
