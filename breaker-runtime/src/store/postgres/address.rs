//! Reads an address. The driver knows few of libpq's TLS options, so those are taken out first.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use super::error::explain;
use super::tls::Tls;
use crate::store::blocking::OPEN_TIMEOUT;
use crate::store::{IO_TIMEOUT, url};
use crate::text::Escaped;

pub(super) struct Address {
    pub(super) text: String,
    pub(super) config: Config,
    pub(super) tls: Tls,
}

impl Address {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let (text, mut tls) = (text.trim(), Tls::default());
        let first_key = text.split_once('=').map(|(key, _)| key.trim_end());
        let rest = if first_key.is_some_and(is_key) {
            pairs_without_tls(text, &mut tls)?
        } else {
            url_without_tls(text, &mut tls)?
        };
        let mut config: Config = rest.parse().map_err(|error| explain(error).to_string())?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err("it names no host".to_owned());
        }
        config.ssl_mode(tls.driver_mode()?);
        if config.get_hosts().is_empty() {
            // The driver refuses TLS to a server that has only an IP address.
            for address in config.get_hostaddrs().to_vec() {
                config.host(address.to_string());
            }
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(IO_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("breaker");
        }
        let text = text.to_owned();
        Ok(Self { text, config, tls })
    }

    /// Leaves time to log in after every host but the last has failed to answer.
    pub(super) fn open_timeout(&self) -> Duration {
        let each = *self.config.get_connect_timeout().unwrap_or(&IO_TIMEOUT);
        let others = self.config.get_hosts().len() as u32 - 1;
        each.saturating_mul(others).saturating_add(each.max(OPEN_TIMEOUT))
    }

    /// The hosts and the database.
    pub(super) fn place(&self) -> String {
        let ports = self.config.get_ports();
        let hosts = self.config.get_hosts().iter().enumerate().map(|(n, host)| {
            let port = ports.get(n).or(ports.first()).unwrap_or(&5432);
            match host {
                Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
                Host::Tcp(name) => format!("{name}:{port}"),
                #[cfg(unix)]
                Host::Unix(folder) => format!("{}:{port}", folder.display()),
            }
        });
        let mut place = Vec::from_iter(hosts).join(",");
        if let Some(database) = self.config.get_dbname() {
            place = format!("{place}/{database}");
        }
        Escaped(&place).to_string()
    }
}

fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
}

fn url_without_tls(text: &str, tls: &mut Tls) -> Result<String, String> {
    let url = url::for_driver(text, &["postgres", "postgresql"])?;
    let (start, query) = url.split_once('?').unwrap_or((&url, ""));
    let mut kept = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = pair.split_once('=').ok_or("an option has no `=`")?;
        if !tls.take(key, &percent_decode_str(value).decode_utf8_lossy())? {
            kept.push(pair);
        }
    }
    Ok(format!("{start}?{}", kept.join("&")))
}

fn pairs_without_tls(mut text: &str, tls: &mut Tls) -> Result<String, String> {
    let mut kept = Vec::new();
    while !text.is_empty() {
        let pair = text.split_once('=').filter(|(key, _)| is_key(key.trim_end()));
        let (key, rest) = pair.ok_or("expected `key=value`; quote a value that has spaces")?;
        let (value, rest) = split_value(rest.trim_start())?;
        if !tls.take(key.trim_end(), &value)? {
            kept.push(&text[..text.len() - rest.len()]);
        }
        text = rest.trim_start();
    }
    Ok(kept.join(" "))
}

/// Splits off a value that is bare or in single quotes, with backslashes as escapes.
fn split_value(text: &str) -> Result<(String, &str), &'static str> {
    let is_quoted = text.starts_with('\'');
    let mut chars = text[usize::from(is_quoted)..].chars();
    let mut value = String::new();
    loop {
        match chars.next() {
            Some('\\') => value.extend(chars.next()),
            Some('\'') if is_quoted => break,
            Some(c) if is_quoted || !c.is_whitespace() => value.push(c),
            None if is_quoted => return Err("a quote is not closed"),
            _ => break,
        }
    }
    Ok((value, chars.as_str()))
}
