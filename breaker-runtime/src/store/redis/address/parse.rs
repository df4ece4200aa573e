//! Reads an address.

use std::collections::HashMap;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use super::{Address, Deployment, Endpoint, Login, Seeds, Sentinels, TlsFiles};
use crate::store::url::Url;

/// What is wrong with an address. It is fixed text, because in a malformed address any part may be
/// a piece of the password.
type Flaw = &'static str;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Single,
    Unix,
    Sentinel,
    Cluster,
}

impl FromStr for Address {
    type Err = Flaw;

    fn from_str(text: &str) -> Result<Self, Flaw> {
        let url = Url::of_address(text);
        let (kind, secure) = read_scheme(&url)?;
        let blames_password = kind != Kind::Unix && url.may_be_split_in_password();
        Parts { kind, secure, url }.interpret().map_err(|flaw| match blames_password {
            true => "write / and ? in a password as %2F and %3F",
            false => flaw,
        })
    }
}

/// The kind of deployment, and whether it uses TLS.
fn read_scheme(url: &Url) -> Result<(Kind, bool), Flaw> {
    let Some(scheme) = url.scheme else {
        let is_path = url.user_info.is_none() && url.hosts.is_empty() && !url.path.is_empty();
        return Ok((if is_path { Kind::Unix } else { Kind::Single }, false));
    };
    Ok(match &*scheme.to_ascii_lowercase().replace("valkey", "redis") {
        "redis" => (Kind::Single, false),
        "rediss" => (Kind::Single, true),
        "redis+sentinel" => (Kind::Sentinel, false),
        "rediss+sentinel" => (Kind::Sentinel, true),
        "redis+cluster" => (Kind::Cluster, false),
        "rediss+cluster" => (Kind::Cluster, true),
        "unix" | "redis+unix" => (Kind::Unix, false),
        _ => {
            return Err("the scheme must be redis, redis+sentinel, redis+cluster, \
                        one of those with rediss for TLS, or unix");
        }
    })
}

struct Parts<'a> {
    kind: Kind,
    secure: bool,
    url: Url<'a>,
}

impl Parts<'_> {
    fn interpret(&self) -> Result<Address, Flaw> {
        let mut options = Options::parse(self.url.query)?;
        let path = self.url.path.trim_matches('/');
        let (deployment, database) = match self.kind {
            Kind::Single => (Deployment::Single(self.one_host()?), path),
            Kind::Unix => (Deployment::Single(self.socket()?), ""),
            Kind::Cluster => (Deployment::Cluster(self.seeds(REDIS_PORT)?), path),
            Kind::Sentinel => {
                let (master, database) = path.split_once('/').unwrap_or((path, ""));
                let sentinels = self.sentinels(master, &mut options)?;
                (Deployment::Sentinel(sentinels), database)
            }
        };
        let login = self.login(database, &mut options)?;
        let tls = self.secure.then(|| tls_files(&mut options)).transpose()?;
        if !options.0.is_empty() {
            return Err("an option is unknown or does not go with the scheme: \
                        all take user, pass and db; rediss takes ca, cert and key; \
                        sentinel takes sentinel_user and sentinel_pass");
        }
        Ok(Address { deployment, login, tls })
    }

    fn one_host(&self) -> Result<Endpoint, Flaw> {
        if self.url.hosts.contains(',') {
            return Err("several hosts need redis+cluster:// or redis+sentinel://");
        }
        endpoint(self.url.hosts, REDIS_PORT)
    }

    fn seeds(&self, default_port: u16) -> Result<Seeds, Flaw> {
        let hosts = self.url.hosts.split(',');
        let endpoints = hosts.map(|host| endpoint(host.trim(), default_port));
        endpoints.collect::<Result<_, _>>().map(Seeds::new)
    }

    #[cfg(unix)]
    fn socket(&self) -> Result<Endpoint, Flaw> {
        if !self.url.hosts.is_empty() || self.url.path.len() < 2 {
            return Err("a socket needs an absolute path, as in unix:///run/redis.sock");
        }
        Ok(Endpoint::Unix(decode(self.url.path)?.into()))
    }

    #[cfg(not(unix))]
    fn socket(&self) -> Result<Endpoint, Flaw> {
        Err("this platform has no unix sockets")
    }

    fn sentinels(&self, master: &str, options: &mut Options) -> Result<Sentinels, Flaw> {
        if master.is_empty() || master.contains('@') {
            return Err("the master's name is missing, as in redis+sentinel://host/mymaster");
        }
        Ok(Sentinels {
            seeds: self.seeds(SENTINEL_PORT)?,
            master: decode(master)?,
            login: Login {
                user: options.take("sentinel_user"),
                password: options.take("sentinel_pass"),
                database: 0,
            },
        })
    }

    fn login(&self, database: &str, options: &mut Options) -> Result<Login, Flaw> {
        let user_info = self.url.user_info.unwrap_or_default();
        let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
        let mut either = |part: &str, option| match (part, options.take(option)) {
            ("", value) => Ok(value),
            (part, None) => decode(part).map(Some),
            _ => Err("the user, the password or the database is given twice"),
        };
        let login = Login {
            user: either(user, "user")?,
            password: either(password, "pass")?,
            database: either(database, "db")?
                .map_or(Ok(0), |number| number.parse())
                .map_err(|_| "the database must be a number")?,
        };
        if self.kind == Kind::Cluster && login.database != 0 {
            return Err("a cluster has only database 0");
        }
        Ok(login)
    }
}

fn tls_files(options: &mut Options) -> Result<TlsFiles, Flaw> {
    if !cfg!(feature = "redis-tls") {
        return Err("TLS needs the feature `redis-tls` of breaker-runtime");
    }
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| options.take(name).map(PathBuf::from));
    if cert.is_some() != key.is_some() {
        return Err("the options cert and key go together");
    }
    let client = cert.zip(key);
    Ok(TlsFiles { ca, client })
}

fn endpoint(text: &str, default_port: u16) -> Result<Endpoint, Flaw> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().unwrap_or(0)),
        _ => (text, default_port),
    };
    let is_name = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    let host = match host.strip_prefix('[').and_then(|ip| ip.strip_suffix(']')) {
        Some(ip) if ip.parse::<Ipv6Addr>().is_ok() => ip,
        None if host.is_empty() => return Err("the host is missing"),
        None if host.chars().all(is_name) => host,
        _ => return Err("the host must be a name, an IPv4 address or an IPv6 address in brackets"),
    };
    if port == 0 {
        return Err("the port must be a number from 1 to 65535");
    }
    Ok(Endpoint::Tcp(host.to_ascii_lowercase(), port))
}

fn decode(text: &str) -> Result<String, Flaw> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.or(Err("a %-escape is not UTF-8; write % itself as %25"))?.into_owned())
}

/// The options that nothing has used yet.
struct Options(HashMap<String, String>);

impl Options {
    fn parse(query: &str) -> Result<Self, Flaw> {
        let mut options = HashMap::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').ok_or("an option has no value")?;
            if options.insert(name.to_ascii_lowercase(), decode(value)?).is_some() {
                return Err("an option is given twice");
            }
        }
        Ok(Self(options))
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name).filter(|value| !value.is_empty())
    }
}
