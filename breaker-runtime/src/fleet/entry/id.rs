//! The ids of entries: `breaker:v1:<namespace>:<name>`, and for a key `:<label>#<digest>` after it.

use std::env;

use percent_encoding::{percent_decode_str, utf8_percent_encode};

use crate::key::StoredKey;
use crate::label::ESCAPED_IN_NAMES;
use crate::machine::limits::LONGEST_NAME;
use crate::store::StoreError;

const INDEX: &str = ":%keys";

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
    pub fn parse(&self, id: &str) -> Option<(String, Option<StoredKey>)> {
        let rest = id.strip_prefix(&self.0)?;
        let (name, key) = rest.split_once(':').unwrap_or((rest, ""));
        let (name, key) = (percent_decode_str(name).decode_utf8().ok()?, StoredKey::parse(key));
        (self.id(&name, key.as_ref()) == id).then(|| (name.into_owned(), key))
    }

    /// Where a key's entry now belongs, if release 0.1 stored it with a password in its id.
    pub fn renamed(&self, id: &str) -> Option<String> {
        let (name, key) = self.parse(id)?;
        Some(self.id(&name, Some(&key?.renamed()))).filter(|new| new != id)
    }

    /// The entry that is written to see whether the store takes writes. No name escapes to it.
    pub fn health_id(&self) -> String {
        format!("{}%health", self.0)
    }

    /// The entry that lists a breaker's troubled keys. No key escapes to it.
    pub fn index_id(&self, name: &str) -> String {
        self.id(name, None) + INDEX
    }

    /// The name that [`index_id`](Self::index_id) was given, if it made this id.
    pub fn parse_index(&self, id: &str) -> Option<String> {
        self.parse(id.strip_suffix(INDEX)?).filter(|(_, key)| key.is_none()).map(|(name, _)| name)
    }
}

/// The first 48 bits of a key's digest, by which its breaker's index lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    /// `None` unless the id is a key's.
    pub fn of_id(id: &str) -> Option<Self> {
        Self::parse(id.rsplit_once('#')?.1.get(..12)?)
    }

    pub fn of_field(field: &str) -> Option<Self> {
        Self::parse(field.strip_prefix("k_")?)
    }

    pub fn field(self) -> String {
        format!("k_{:012x}", self.0)
    }

    fn parse(hex: &str) -> Option<Self> {
        u64::from_str_radix(hex, 16).ok().map(Self)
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
    assert_eq!(prefix.parse(&prefix.index_id("a:b")), None);
    assert_eq!(prefix.parse_index(&prefix.index_id("a:b")).unwrap(), "a:b");
}
