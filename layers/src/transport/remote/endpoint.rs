//! The address of a remote agent.

use std::{fmt, net::IpAddr, str::FromStr};

use url::Url;

/// A WebSocket is opened at this path.
pub(super) const ACP_PATH: &str = "/acp";

/// How messages travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// With `tcp://`, each message is a line, as on stdio.
    Tcp,
    /// With `ws://`, each message is a text frame.
    Ws,
    /// With `wss://`, each message is a text frame inside TLS.
    Wss,
}

/// An address of the form `tcp://HOST:PORT`, `ws://HOST:PORT` or `wss://HOST:PORT`. A WebSocket's
/// path is `/acp` unless another is given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub(super) scheme: Scheme,
    /// An IPv6 address is kept without its brackets.
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) path: String,
}

/// Why a text is no [`Endpoint`].
#[derive(Debug, thiserror::Error)]
#[error("{0}; write tcp://HOST:PORT, ws://HOST:PORT or wss://HOST:PORT")]
pub struct EndpointError(String);

impl Endpoint {
    /// Says how messages travel.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// Says whether the token and the code would cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        let loopback = self.host.eq_ignore_ascii_case("localhost")
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback());
        self.scheme != Scheme::Wss && !loopback
    }
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let invalid = |why: &str| EndpointError(why.into());
        if !text.contains("://") {
            return Err(invalid("no scheme"));
        }
        let url = Url::parse(text).map_err(|why| invalid(&why.to_string()))?;
        let scheme = match url.scheme() {
            "tcp" => Scheme::Tcp,
            "ws" => Scheme::Ws,
            "wss" => Scheme::Wss,
            _ => return Err(invalid("unknown scheme")),
        };
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err(invalid("an address takes no user, password or query"));
        }
        let path = match (scheme, url.path()) {
            (Scheme::Tcp, "" | "/") => "",
            (Scheme::Tcp, _) => return Err(invalid("a TCP address takes no path")),
            (_, "/") => ACP_PATH,
            (_, path) => path,
        };
        let host = url.host_str().ok_or_else(|| invalid("no host"))?;
        Ok(Self {
            scheme,
            host: host.trim_matches(['[', ']']).into(),
            port: url.port_or_known_default().ok_or_else(|| invalid("no port"))?,
            path: path.into(),
        })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { scheme, host, port, path } = self;
        let scheme = match scheme {
            Scheme::Tcp => "tcp",
            Scheme::Ws => "ws",
            Scheme::Wss => "wss",
        };
        if host.contains(':') {
            write!(formatter, "{scheme}://[{host}]:{port}{path}")
        } else {
            write!(formatter, "{scheme}://{host}:{port}{path}")
        }
    }
}
