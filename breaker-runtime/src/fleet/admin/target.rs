//! Which breaker or key is meant.

use super::AdminError;
use crate::key::StoredKey;

/// A breaker or one of its keys. A breaker sorts just before its keys.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub name: String,
    pub key: Option<StoredKey>,
}

impl Target {
    pub(super) fn breaker(name: &str) -> Self {
        Self { name: name.to_owned(), key: None }
    }

    /// As it is to be shown. A key of release 0.1 may have a password in its label.
    pub(super) fn renamed(&self) -> Self {
        Self { name: self.name.clone(), key: self.key.as_ref().map(StoredKey::renamed) }
    }
}

/// Finds the key that a person typed: whole, or else as a listing shows it.
pub(super) fn pick_key(typed: &str, mut known: Vec<StoredKey>) -> Result<StoredKey, AdminError> {
    let whole = StoredKey::of(typed);
    if let Some(key) = known.iter().find(|key| key.digest == whole.digest) {
        return Ok(key.clone());
    }
    let shown = StoredKey::parse(typed)
        .unwrap_or_else(|| StoredKey { label: typed.to_owned(), digest: String::new() });
    known.retain(|key| key.renamed().label == shown.label && key.digest.starts_with(&shown.digest));
    match known.len() {
        0 => Err(AdminError::UnknownKey(whole.label)),
        1 => Ok(known.remove(0)),
        _ => Err(AdminError::AmbiguousKey(known)),
    }
}
