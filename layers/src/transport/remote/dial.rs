//! Opens a socket to a server.

use std::{io, sync::Arc, time::Duration};

use tokio::net::TcpStream;
use tokio_rustls::{
    TlsConnector,
    rustls::{ClientConfig, pki_types::ServerName},
};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{self, client::IntoClientRequest, http::HeaderValue},
};

use super::{
    Endpoint, Scheme, Timing,
    socket::{self, Io, Socket, websocket_config},
    watchdog::Watchdog,
};
use crate::MAX_FRAME;

/// The agent's messages have no limit of their own, and a diff holds a file twice.
pub(super) const MAX_AGENT_FRAME: usize = 8 * MAX_FRAME;
const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// Why the bridge has no socket.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The server answered, and will not take the token. Trying again cannot help.
    #[error("the server refused the token")]
    Refused,
    /// The socket failed in any other way.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// What it takes to open a socket to one server.
pub(super) struct Dialer<'a> {
    pub endpoint: &'a Endpoint,
    pub token: &'a str,
    pub tls: Option<Arc<ClientConfig>>,
    pub timing: Timing,
}

impl Dialer<'_> {
    pub async fn dial(&self) -> Result<Socket, ConnectError> {
        tokio::time::timeout(DIAL_TIMEOUT, self.open()).await.map_err(io::Error::from)?
    }

    async fn open(&self) -> Result<Socket, ConnectError> {
        let endpoint = self.endpoint;
        let stream = TcpStream::connect((&*endpoint.host, endpoint.port)).await?;
        socket::set_keepalive_and_nodelay(&stream, self.timing)?;
        let watched = Watchdog::new(stream, self.timing.silence_limit()).expecting_pings();
        let mut io: Io = Box::new(watched);
        if endpoint.scheme == Scheme::Tcp {
            return Ok(Socket::lines(io, Vec::new(), MAX_AGENT_FRAME));
        }
        if endpoint.scheme == Scheme::Wss {
            let tls = self.tls.clone().ok_or_else(|| io::Error::other("wss needs TLS settings"))?;
            let name = ServerName::try_from(endpoint.host.clone()).map_err(io::Error::other)?;
            io = Box::new(TlsConnector::from(tls).connect(name, io).await?);
        }
        let mut request = endpoint.to_string().into_client_request().map_err(io::Error::other)?;
        let bearer = HeaderValue::try_from(format!("Bearer {}", self.token));
        request.headers_mut().insert("authorization", bearer.map_err(io::Error::other)?);
        match client_async_with_config(request, io, websocket_config(MAX_AGENT_FRAME)).await {
            Ok((socket, _)) => Ok(Socket::websocket(socket, MAX_AGENT_FRAME)),
            Err(tungstenite::Error::Http(response)) if response.status() == 401 => {
                Err(ConnectError::Refused)
            }
            Err(error) => Err(io::Error::other(error).into()),
        }
    }
}
