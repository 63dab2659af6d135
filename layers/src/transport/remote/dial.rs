//! Opens a socket to a server.

use std::{io, time::Duration};

use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tokio_tungstenite::{
    client_async_with_config,
    tungstenite::{self, client::IntoClientRequest, http::HeaderValue},
};

use super::{
    Bridge, Scheme,
    socket::{self, Io, Socket, websocket_config},
    watchdog::Watchdog,
};
use crate::MAX_FRAME;

/// The agent's messages have no limit of their own, and a diff holds a file twice.
const MAX_AGENT_FRAME: usize = 8 * MAX_FRAME;
const DIAL: Duration = Duration::from_secs(10);

/// Why the bridge has no socket.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The server answered, and will not take the token. Trying again cannot help.
    #[error("the server refused the token")]
    Refused,
    /// Anything else.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Bridge {
    pub(super) async fn dial(&self) -> Result<Socket, ConnectError> {
        tokio::time::timeout(DIAL, self.open()).await.map_err(io::Error::from)?
    }

    async fn open(&self) -> Result<Socket, ConnectError> {
        let endpoint = &self.endpoint;
        let stream = TcpStream::connect((&*endpoint.host, endpoint.port)).await?;
        socket::tune(&stream, self.timing)?;
        let mut io: Io = Box::new(Watchdog::new(stream, self.timing.patience(), true));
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
