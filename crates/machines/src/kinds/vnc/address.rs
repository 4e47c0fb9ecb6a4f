//! The host and port of a VNC server, as the config gives them.

use std::fmt;
use std::net::Ipv6Addr;

/// Display number `n` listens on this port plus `n`.
const FIRST_PORT: u16 = 5900;
/// VNC viewers take a smaller number after the colon for a display, and not for a port.
const DISPLAYS: u16 = 100;

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// A name in lower case, or an IP address without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// The error completes a sentence that starts with the key's name. It never repeats text that may be a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('@') {
            return Err("takes no user or password; store the password with `deskglove password set`".into());
        }
        if text.contains("://") {
            return Err(r#"is no URL; leave out `vnc://`, as in "lab:5900""#.into());
        }
        let (host, port) =
            text.rsplit_once(':').filter(|_| !text.ends_with(']')).ok_or(r#"needs a port, as in "lab:5900""#)?;
        let host = parse_host(host)?;
        match port.parse::<u16>() {
            Ok(display @ ..DISPLAYS) => {
                Err(format!("needs a port, not a display number; display {display} has port {}", FIRST_PORT + display))
            }
            Ok(port) => Ok(Self { host, port }),
            Err(_) => Err(format!("needs a port from {DISPLAYS} to {} after its colon", u16::MAX)),
        }
    }

    /// The same for each spelling of an address, as far as that can be told without a name lookup.
    pub fn canonical(&self) -> String {
        match self.host.as_str() {
            "127.0.0.1" | "::1" => format!("localhost:{}", self.port),
            _ => self.to_string(),
        }
    }
}

fn parse_host(host: &str) -> Result<String, &'static str> {
    if let Some(inner) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return inner.parse::<Ipv6Addr>().map(|ip| ip.to_string()).map_err(|_| "has no IPv6 address in its brackets");
    }
    if host.contains(':') {
        return Err(r#"needs one colon before its port, and brackets around an IPv6 address, as in "[::1]:5900""#);
    }
    if host.is_empty() || !host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Err(r#"needs a host name or an IP address before its port, as in "localhost:5900""#);
    }
    Ok(host.to_ascii_lowercase())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn spellings_of_one_address_agree() {
        let canonical = |text| Address::parse(text).unwrap().canonical();
        assert_eq!(canonical("Lab.Example:5900"), "lab.example:5900");
        assert_eq!(canonical("[FD00:0::1]:5901"), "[fd00::1]:5901");
        assert_eq!(canonical("127.0.0.1:5900"), canonical("localhost:5900"));
        assert_ne!(canonical("localhost:5901"), canonical("localhost:5900"));
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, advice) in [
            ("", "needs a port"),
            ("lab", "needs a port"),
            ("[::1]", "needs a port"),
            ("lab:", "from 100 to 65535"),
            ("lab:70000", "from 100 to 65535"),
            ("lab:1", "display 1 has port 5901"),
            (":5900", "a host name"),
            ("my lab:5900", "a host name"),
            ("lab::5900", "one colon"),
            ("::1:5900", "brackets"),
            ("[lab]:5900", "no IPv6 address"),
            ("vnc://lab:5900", "leave out `vnc://`"),
            ("vnc://me:hunter2@lab:5900", "deskglove password set"),
        ] {
            let problem = Address::parse(text).unwrap_err();
            assert!(problem.contains(advice) && !problem.contains("hunter2"), "{text}: {problem}");
        }
    }
}
