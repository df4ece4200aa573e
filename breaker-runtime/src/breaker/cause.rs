//! The text of the error that tripped a breaker.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use crate::label::{label, without_logins};
use crate::text::Escaped;
use crate::user_code::catch_panic;

/// In characters.
const LONGEST_CAUSE: usize = 300;

/// Text that is fit for a log: escaped, cut, and with no user-info or query in its URLs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Cause(Arc<str>);

impl Cause {
    /// `None` if the error panics or has no text. The alternate form has anyhow's sources.
    pub fn of(error: &dyn Display) -> Option<Self> {
        let text = catch_panic(|| format!("{error:#}"))?;
        let words = text.trim().split_inclusive(char::is_whitespace).map(without_secrets);
        let mut characters =
            words.flat_map(|word| Vec::from_iter(Escaped(&word).to_string().chars()));
        let mut shown = String::from_iter(characters.by_ref().take(LONGEST_CAUSE));
        if characters.next().is_some() {
            shown.push_str("...");
        }
        (!shown.is_empty()).then(|| Self(shown.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A word that may be a URL is shown as a key would be, within the punctuation around it.
fn without_secrets(word: &str) -> Cow<'_, str> {
    let is_around = |c: char| c.is_whitespace() || "()[]{}<>\"'`,.:;!".contains(c);
    let (rest, core) = (word.trim_start_matches(is_around), word.trim_matches(is_around));
    let has_password = core.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    if !(core.contains("//") || has_password || core.trim_end_matches('?').contains('?')) {
        return word.into();
    }
    let (before, after) = (&word[..word.len() - rest.len()], &rest[core.len()..]);
    format!("{before}{}{after}", without_logins(label(core))).into()
}

#[test]
fn a_cause_is_escaped_and_cut_and_shows_no_secret_of_a_url() {
    let shown = |text: &str| Cause::of(&text).map(|cause| cause.as_str().to_owned());
    for (text, expected) in [
        (
            "url (https://ann:secret@api.test/v1?k=secret): reset",
            "url (https://api.test/v1): reset",
        ),
        ("redis://:secret@cache:6379, twice", "redis://cache:6379, twice"),
        ("postgres://ann:se/cret@db/shop is gone", "postgres://db/shop is gone"),
        ("ann:secret@db:5432 refused", "db:5432 refused"),
        ("GET /v1?token=secret: 503", "GET /v1: 503"),
        ("next=https://secret@api.test", "next=https://api.test"),
        (r#"{"url":"https://ann:secret@a.test?secret"}"#, r#"{"url%22:%22https://a.test"}"#),
        ("no mail for ann@b.test? 支払い", "no mail for ann@b.test? 支払い"),
        ("one\nWARN two\u{1b}[2J\n", r"one\nWARN two\u{1b}[2J"),
    ] {
        assert_eq!(shown(text).unwrap(), expected);
    }
    assert_eq!(shown(&"é ".repeat(5_000)).unwrap(), "é ".repeat(150) + "...");
    let at_the_limit = format!("{} https://ann:secret@a.test", "x".repeat(282));
    assert_eq!(shown(&at_the_limit).unwrap(), format!("{} https://a.test", "x".repeat(282)));
    assert_eq!(shown(" \n"), None);
}
