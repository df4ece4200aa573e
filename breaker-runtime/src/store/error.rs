use std::error::Error;
use std::fmt;

use crate::text::Escaped;

/// Why a store, or one entry in it, cannot be used.
///
/// It keeps only text, which goes to the log as it is. A store removes passwords before it makes
/// one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreError {
    message: String,
}

impl StoreError {
    /// An error with this message. Line breaks and tabs become spaces and other control characters
    /// are escaped, so that a server's words stay on their line.
    pub fn new(message: impl fmt::Display) -> Self {
        let line = message.to_string().replace(char::is_whitespace, " ");
        Self { message: Escaped(&line).to_string() }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for StoreError {}
