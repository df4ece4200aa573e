//! A key's label: the text that stands for it in logs, snapshots and the ids of a store.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::store::url;

const LONGEST_LABEL: usize = 200;

/// `@` in a label.
const AT: &str = "%40";

/// What is percent-encoded in the name and the namespace of a stored id.
pub(crate) const ESCAPED_IN_NAMES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
const ESCAPED_IN_LABELS: &AsciiSet =
    &ESCAPED_IN_NAMES.remove(b':').remove(b'=').remove(b'+').remove(b',');

/// The label that release 0.1 gave a key. Only [`without_logins`] makes it fit to be shown.
pub(crate) fn label(key: &str) -> String {
    let redacted = url::redact(key);
    let encoded = utf8_percent_encode(&redacted, ESCAPED_IN_LABELS).flat_map(str::chars);
    cut(encoded.take(LONGEST_LABEL).collect())
}

/// Cuts a label to its limit, between escapes.
pub(crate) fn cut(mut label: String) -> String {
    label.truncate(LONGEST_LABEL);
    if let Some(cut_escape) = label.rfind('%').filter(|at| at + 3 > label.len()) {
        label.truncate(cut_escape);
    }
    label
}

/// Removes the user-info that [`label`] misses: that of a URL further on in the key, and one that
/// looks like a host, a port and a path. It needs only the label, so it can also mend a stored one.
pub(crate) fn without_logins(mut label: String) -> String {
    while let Some((start, end)) = find_login(&label) {
        label.replace_range(start..end, "");
    }
    label
}

fn find_login(label: &str) -> Option<(usize, usize)> {
    let last_at = label.rfind(AT).map(|at| at + AT.len());
    let mut starts = [0].into_iter().chain(label.match_indices('/').map(|(slash, _)| slash + 1));
    starts.find_map(|start| {
        let (before, rest) = label.split_at(start);
        let segment = rest.split('/').next()?;
        let is_scheme = segment.ends_with(':') && rest[segment.len()..].starts_with("//");
        let is_authority = before.ends_with("//");
        let (host, port) = match segment.strip_prefix("%5B").and_then(|it| it.split_once("%5D")) {
            Some((_, port)) => ("localhost", port.strip_prefix(':')),
            None => segment.split_once(':').map_or((segment, None), |it| (it.0, Some(it.1))),
        };
        let has_password = port.is_some_and(|port| port.parse::<u16>().is_err());
        let is_login = match last_at.filter(|end| *end > start) {
            _ if is_scheme => false,
            // `host.test:443/@ann` is a path.
            Some(end) if !has_password && label[..end].ends_with("/%40") => {
                port.is_some() && !host.contains('.') && host != "localhost"
            }
            Some(_) => port.is_some() || (is_authority && segment.contains(AT)),
            // The label may end inside the password, at a `?` or at its limit.
            None => {
                is_authority && has_password && (before == "//" || before.matches('/').count() > 2)
            }
        };
        is_login.then(|| (start, last_at.filter(|end| *end > start).unwrap_or(label.len())))
    })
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
            ("//ann:secret@host/v1", "//host/v1"),
            ("//secret@host", "//host"),
            ("//ann:secret?more@host", "//"),
            ("proxy/https://ann:secret@host", "proxy/https://host"),
            ("proxy/https://secret@host/v1", "proxy/https://host/v1"),
            ("proxy/https://ann:secret#more@host", "proxy/https://"),
            ("https://proxy.test/https://ann:se/cret@host", "https://proxy.test/https://host"),
            ("eu/ann:secret@host", "eu/host"),
            ("https://ann:1234/secret@host", "https://host"),
            ("https://ann.lee:1234/secret@host", "https://host"),
            ("ann:1234/@host", "host"),
            ("https://api.test/users/ann@b.test", "https://api.test/users/ann%40b.test"),
            ("https://api.test:80/p?mail=a@b.test", "https://api.test:80/p"),
            ("https://api.test/v1/model:predict", "https://api.test/v1/model:predict"),
            ("proxy/https://host:8443/v1", "proxy/https://host:8443/v1"),
            ("", ""),
        ] {
            assert_eq!(without_logins(label(key)), shown, "{key}");
        }
    }

    #[test]
    fn a_label_is_escaped_and_cut_between_escapes() {
        assert_eq!(label("a\n{b}\u{1b}é"), "a%0A%7Bb%7D%1B%C3%A9");
        assert_eq!(label(&"x".repeat(5_000)).len(), 200);
        assert_eq!(label(&"\n".repeat(5_000)), "%0A".repeat(66));
    }
}
