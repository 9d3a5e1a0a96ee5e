//! Network hosts, as they are asked for and granted.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use super::{Error, Result, as_text};

/// A host name or address, with an optional port: `example.com`, `db.internal:5432`, `[::1]:80`.
///
/// As a grant, a host without a port covers ports 80 and 443, and `*.example.com` covers every name
/// under `example.com`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Host {
    name: String,
    port: Option<u16>,
}

impl Host {
    /// The name or address, in lower case, without brackets or a final dot.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The port, if one was given.
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Whether a grant of this host allows a connection to `target`.
    pub fn covers(&self, target: &Self) -> bool {
        let name_matches = match self.name.strip_prefix('*') {
            Some(suffix) => target.name.ends_with(suffix),
            None => self.name == target.name,
        };
        let is_web = matches!(target.port, None | Some(80 | 443));
        name_matches && (self.port == target.port || (self.port.is_none() && is_web))
    }

    /// Whether this stands for many names.
    pub fn is_wildcard(&self) -> bool {
        self.name.starts_with('*')
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).ok_or_else(|| {
            Error::invalid(format!("{text:.300?} is not a host"))
                .with_hint("write it like example.com, example.com:8443 or *.example.com")
        })
    }
}

fn parse(text: &str) -> Option<Host> {
    let (name, port) = match text.rsplit_once(':') {
        Some((name, port)) if !text.ends_with(']') => {
            (name, Some(port.parse().ok().filter(|port| *port != 0)?))
        }
        _ => (text, None),
    };
    if let Some(address) = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')) {
        return Some(Host { name: address.parse::<Ipv6Addr>().ok()?.to_string(), port });
    }
    let name = name.strip_suffix('.').unwrap_or(name).to_ascii_lowercase();
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
    };
    let labels = name.strip_prefix("*.").unwrap_or(&name);
    (name.len() <= 253 && labels.split('.').all(is_label)).then_some(Host { name, port })
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name.contains(':') {
            write!(f, "[{}]", self.name)?;
        } else {
            f.write_str(&self.name)?;
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

as_text!(Host);

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(grant: &str, target: &str) -> bool {
        grant.parse::<Host>().unwrap().covers(&target.parse().unwrap())
    }

    #[test]
    fn a_grant_covers_its_own_name_and_ports_only() {
        assert!(covers("Example.com", "example.com.:443"));
        assert!(covers("example.com:22", "example.com:22"));
        assert!(covers("*.example.com", "a.b.example.com:80"));
        assert!(covers("[::1]:80", "[0::1]:80"));
        assert!(!covers("example.com", "example.com:22"));
        assert!(!covers("example.com:22", "example.com:443"));
        assert!(!covers("example.com", "a.example.com:443"));
        assert!(!covers("*.example.com", "badexample.com:443"));
        assert!(!covers("example.com", "example.com.evil.test:443"));
    }

    #[test]
    fn urls_and_bare_wildcards_are_not_hosts() {
        for text in ["", "*", "https://example.com", "a b", "a..b", "a:0", "a:x", "::1", "u@a"] {
            assert!(text.parse::<Host>().is_err(), "{text}");
        }
    }
}
