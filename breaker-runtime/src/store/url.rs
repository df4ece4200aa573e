//! Finds the user-info in a store's address or in a key.
//!
//! No URL library serves here: schemes are left out, hosts come in lists, and passwords hold
//! unescaped `@`, `/` and `?`.

/// The parts of text that may be a URL. It has no `Debug`, as it may hold a password.
pub(crate) struct Url<'a> {
    pub scheme: Option<&'a str>,
    pub user_info: Option<&'a str>,
    pub hosts: &'a str,
    /// With its first `/`.
    pub path: &'a str,
    pub query: &'a str,
}

impl<'a> Url<'a> {
    /// Splits a store's address, in which `#` is an ordinary character.
    #[cfg(any(feature = "redis", feature = "postgres", feature = "mongodb"))]
    pub fn of_address(address: &'a str) -> Self {
        Self::split(address.trim(), &['?'])
    }

    fn split(text: &'a str, query_starts: &[char]) -> Self {
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['@', '?', '#', '/']) => (Some(scheme), rest),
            _ => (None, text),
        };
        let (rest, query) = rest.split_once(query_starts).unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user_info, hosts) = authority.rsplit_once('@').unzip();
        Self { scheme, user_info, hosts: hosts.unwrap_or(authority), path, query }
    }

    /// Whether a later `@` may be the real end of the user-info, which then holds a `/` or a `?`.
    pub fn may_be_split_in_password(&self) -> bool {
        self.path.contains('@') || (self.user_info.is_none() && self.query.contains('@'))
    }
}

/// A key without its user-info, query and fragment. Stored ids hold the result, so a change here
/// is a change of the stored format.
pub(crate) fn redact(key: &str) -> String {
    let url = Url::split(key, &['?', '#']);
    let scheme = url.scheme.map(|scheme| format!("{scheme}://")).unwrap_or_default();
    // `host:443/@ann` is a path, and `ann:se/cret@host` a password.
    let after_colon = url.hosts.rsplit(']').next().and_then(|host| host.split_once(':'));
    let has_login =
        url.user_info.is_some() || after_colon.is_some_and(|(_, it)| it.parse::<u16>().is_err());
    if has_login && url.may_be_split_in_password() {
        scheme + url.path.rsplit_once('@').map_or("", |(_, rest)| rest)
    } else {
        scheme + url.hosts + url.path
    }
}

/// Returns `address` as a URL for a database's driver, with one of `schemes`, or the first if it
/// has none. No error quotes the address, since any part of a malformed one may be the password.
#[cfg(any(feature = "postgres", feature = "mongodb"))]
pub(super) fn for_driver(address: &str, schemes: &[&str]) -> Result<String, String> {
    let url = Url::of_address(address);
    let written = url.scheme.unwrap_or(schemes[0]);
    let Some(scheme) = schemes.iter().find(|known| known.eq_ignore_ascii_case(written)) else {
        return Err(format!("it must start with {}://", schemes.join(":// or ")));
    };
    let rest = &address.trim()[url.scheme.map_or(0, |scheme| scheme.len() + "://".len())..];
    if rest.is_empty() {
        return Err("it is empty".to_owned());
    }
    // A driver would take a piece of such a password for the host, and show it in errors.
    if [url.user_info.unwrap_or_default(), url.path, url.query].concat().contains('@') {
        return Err(
            "inside a name, password or option, write `@` as %40, `/` as %2F and `?` as %3F"
                .to_owned(),
        );
    }
    Ok(format!("{scheme}://{rest}"))
}
