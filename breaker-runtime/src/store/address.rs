//! What the addresses of PostgreSQL and MongoDB have in common.

use std::env::{self, VarError};

use super::StoreError;

/// Reads an address from `variable`, and names the variable in any error.
pub(super) fn from_env<S>(
    variable: &str,
    new: fn(&str) -> Result<S, StoreError>,
) -> Result<S, StoreError> {
    let problem = match env::var(variable).map(|address| new(&address)) {
        Ok(Ok(store)) => return Ok(store),
        Ok(Err(error)) => format!("{variable}: {error}"),
        Err(VarError::NotPresent) => format!("{variable} is not set"),
        Err(VarError::NotUnicode(_)) => format!("{variable} is not UTF-8"),
    };
    Err(StoreError::new(problem))
}

/// Returns `address` as a URL with one of `schemes`, the first if it has none.
///
/// No error quotes the address, since any part of a malformed one may be the password.
pub(super) fn url(address: &str, schemes: &[&str]) -> Result<String, String> {
    let address = address.trim();
    let (scheme, rest) = address.split_once("://").unwrap_or((schemes[0], address));
    let Some(scheme) = schemes.iter().find(|known| known.eq_ignore_ascii_case(scheme)) else {
        return Err(format!("it must start with {}://", schemes.join(":// or ")));
    };
    if rest.is_empty() {
        return Err("it is empty".to_owned());
    }
    // A driver would take a piece of such a password for the host, and show it in errors.
    let user = rest.rsplit_once('@').map_or("", |(user, _)| user);
    if user.contains(['@', '/', '?']) {
        return Err(
            "inside a name, password or option, write `@` as %40, `/` as %2F and `?` as %3F"
                .to_owned(),
        );
    }
    Ok(format!("{scheme}://{rest}"))
}
