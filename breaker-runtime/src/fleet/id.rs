//! The ids of entries: `breaker:v1:<namespace>:<name>`, and for a key `:<label>#<digest>` after it.

use std::env;

use percent_encoding::{percent_decode_str, utf8_percent_encode};

use crate::key::{ESCAPED_IN_NAMES, StoredKey};
use crate::machine::limits::LONGEST_NAME;
use crate::store::StoreError;

/// What all ids of one format and namespace start with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Prefix(String);

impl Prefix {
    pub fn new(namespace: &str) -> Result<Self, StoreError> {
        let namespace = namespace.trim();
        if namespace.len() > LONGEST_NAME {
            return Err(StoreError::new("BREAKER_NAMESPACE is longer than 200 bytes"));
        }
        Ok(Self::unchecked(namespace))
    }

    pub fn unchecked(namespace: &str) -> Self {
        Self(format!("breaker:v1:{}:", utf8_percent_encode(namespace, ESCAPED_IN_NAMES)))
    }

    pub fn from_env() -> Result<Self, StoreError> {
        Self::new(&env::var_os("BREAKER_NAMESPACE").unwrap_or_default().to_string_lossy())
    }

    pub fn id(&self, name: &str, key: Option<&StoredKey>) -> String {
        let key = key.map(|key| format!(":{key}")).unwrap_or_default();
        format!("{}{}{key}", self.0, utf8_percent_encode(name, ESCAPED_IN_NAMES))
    }

    /// The name and key that [`id`](Self::id) was given, if it made this id.
    pub(super) fn parse(&self, id: &str) -> Option<(String, Option<StoredKey>)> {
        let rest = id.strip_prefix(&self.0)?;
        let (name, key) = rest.split_once(':').unwrap_or((rest, ""));
        let (name, key) = (percent_decode_str(name).decode_utf8().ok()?, StoredKey::parse(key));
        (self.id(&name, key.as_ref()) == id).then(|| (name.into_owned(), key))
    }

    /// The entry that is written to see whether the store takes writes. No name escapes to it.
    pub fn health_id(&self) -> String {
        format!("{}%health", self.0)
    }
}

#[test]
fn an_id_gives_back_its_name_and_key() {
    let prefix = Prefix::unchecked("eu:west");
    for key in [None, Some(StoredKey { label: "https://a.test".into(), digest: "0f".into() })] {
        assert_eq!(
            prefix.parse(&prefix.id("pay:é ments", key.as_ref())),
            Some(("pay:é ments".into(), key))
        );
    }
    assert_eq!(prefix.parse(&prefix.health_id()), None);
}
