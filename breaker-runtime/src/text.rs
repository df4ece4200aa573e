//! Users' text, made safe to show and to store.

use std::fmt::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const LONGEST_LABEL: usize = 200;
const ESCAPED_IN_NAMES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
const ESCAPED_IN_LABELS: &AsciiSet =
    &ESCAPED_IN_NAMES.remove(b':').remove(b'=').remove(b'+').remove(b',');

/// Displays text with its control characters escaped, so that it stays on its line.
pub(crate) struct Shown<'a>(pub &'a str);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// A name or namespace as one segment of an id. Different names stay different.
pub(crate) fn segment(name: &str) -> impl fmt::Display {
    utf8_percent_encode(name, ESCAPED_IN_NAMES)
}

/// A key as it may be shown and stored: redacted, escaped and cut.
pub(crate) fn label(key: &str) -> String {
    cut(utf8_percent_encode(&redacted(key), ESCAPED_IN_LABELS)
        .flat_map(str::chars)
        .take(LONGEST_LABEL)
        .collect())
}

/// Cuts a label to its limit, between escapes.
pub(crate) fn cut(mut label: String) -> String {
    label.truncate(LONGEST_LABEL);
    if let Some(cut_escape) = label.rfind('%').filter(|at| at + 3 > label.len()) {
        label.truncate(cut_escape);
    }
    label
}

/// A mistaken value, for an error message. It may be a store's address in any syntax, so all but
/// its start is left out unless it is plain.
pub(crate) fn quoted(value: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,%-_+".contains(c);
    let plain: String = value.chars().take_while(|&c| is_plain(c)).take(40).collect();
    format!("\"{plain}{}\"", if plain.len() < value.len() { "..." } else { "" })
}

/// Text that may be a URL, less its user-info, query and fragment.
///
/// No URL parser serves here: keys lack schemes, and passwords hold unescaped `@`, `/` and `?`.
fn redacted(text: &str) -> String {
    let scheme = text
        .find("://")
        .filter(|&end| !text[..end].contains(['@', '?', '#', '/']))
        .map_or(0, |end| end + 3);
    let (scheme, rest) = text.split_at(scheme);
    let (before_query, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
    let authority = before_query.split('/').next().unwrap_or_default();
    let after_colon =
        authority.rsplit(']').next().and_then(|host| host.split_once(':')).map(|(_, after)| after);
    let has_password = after_colon.is_some_and(|after| after.parse::<u16>().is_err());
    let shown = match before_query.rsplit_once('@') {
        Some((_, host)) if has_password || authority.contains('@') => host,
        None if has_password && query.contains('@') => "",
        _ => before_query,
    };
    format!("{scheme}{shown}")
}

/// A key's part of an id. A label holds no `#`.
pub(crate) fn stored_key(label: &str, digest: &str) -> String {
    format!("{label}#{digest}")
}

/// 128 bits of a key's SHA-256, in hex. It decides identity where the key itself is not kept.
pub(crate) fn digest(key: &str) -> String {
    let hash = hmac_sha256::Hash::hash(key.as_bytes());
    format!("{:032x}", hash[..16].iter().fold(0u128, |sum, &byte| sum << 8 | u128::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_has_no_user_info_query_or_fragment() {
        for (key, shown) in [
            ("https://ann:secret@api.test/v1?token=secret#secret", "https://api.test/v1"),
            ("ann:secret@api.test:8080/v1", "api.test:8080/v1"),
            ("https://secret@api.test", "https://api.test"),
            ("https://ann:se@cret@api.test/", "https://api.test/"),
            ("https://ann:se/cret@api.test/", "https://api.test/"),
            ("https://ann:se?cret@api.test/", "https://"),
            ("https://api.test/p?mail=a@b.test&token=secret", "https://api.test/p"),
            ("api.test/p?next=https://secret", "api.test/p"),
            ("https://api.test:443/@ann", "https://api.test:443/%40ann"),
            ("http://[::1]:80/@ann", "http://%5B::1%5D:80/%40ann"),
            ("tenant:eu", "tenant:eu"),
            ("", ""),
        ] {
            assert_eq!(label(key), shown, "{key}");
        }
    }

    #[test]
    fn a_label_is_escaped_and_cut_between_escapes() {
        assert_eq!(label("a\n{b}\u{1b}é"), "a%0A%7Bb%7D%1B%C3%A9");
        assert_eq!(label(&"x".repeat(5_000)).len(), 200);
        assert_eq!(label(&"\n".repeat(5_000)), "%0A".repeat(66));
    }

    #[test]
    fn the_digest_is_the_first_half_of_sha_256() {
        assert_eq!(digest("abc"), "ba7816bf8f01cfea414140de5dae2223");
    }
}
