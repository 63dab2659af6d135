//! The HTTP proxy that is a confined command's only way to the network.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::{Position, Url};

use crate::config::Config;
use crate::net::guard::Guard;

const MAX_HEAD: u64 = 64 << 10;
/// Further connections wait until one of these has ended.
const MAX_CONNECTIONS: usize = 256;
const CONNECT_LIMIT: Duration = Duration::from_secs(30);

/// Serves until it is dropped. `admit` says whether an address may be reached, or else why not.
pub async fn serve<Admit, Admitting>(listener: TcpListener, config: Arc<Config>, admit: Admit)
where
    Admit: Fn(Url) -> Admitting + Clone + Send + 'static,
    Admitting: Future<Output = Result<(), String>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(relay(client, config.clone(), admit.clone()))),
                // The process has run out of descriptors, and asking again at once would spin.
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

/// The first request on a connection, which settles the one host that the connection reaches.
#[derive(Debug, PartialEq)]
struct ProxyRequest {
    method: String,
    /// For a tunnel this is `https://host:port/`.
    url: Url,
    /// The header lines that are meant for the server, each with its line break.
    headers: String,
}

impl ProxyRequest {
    fn parse(head: &str) -> Option<Self> {
        let mut lines = head.lines();
        let mut words = lines.next()?.split(' ');
        let method = words.next()?.to_owned();
        let target = words.next()?;
        let url = if method == "CONNECT" {
            Url::parse(&format!("https://{target}/")).ok()?
        } else {
            Url::parse(target).ok().filter(|url| url.scheme() == "http")?
        };
        let is_for_server = |line: &&str| {
            let name = line.split(':').next().unwrap_or_default().to_lowercase();
            !line.is_empty()
                && !name.starts_with("proxy-")
                && name != "connection"
                && name != "host"
        };
        let headers = lines.filter(is_for_server).flat_map(|line| [line, "\r\n"]).collect();
        Some(Self { method, url, headers })
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// Spells the request for the server, or with `authorization` for the user's own proxy. The
    /// connection is closed after it, since the client's next request may be for another host.
    fn head(&self, authorization: Option<&str>) -> io::Result<String> {
        let Self { method, url, headers } = self;
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let target = match authorization {
            Some(_) if self.is_tunnel() => authority(url)?,
            Some(_) => format!("http://{host}{path}"),
            None => path.to_owned(),
        };
        let authorization = authorization.unwrap_or_default();
        let closing = if self.is_tunnel() { "" } else { "Connection: close\r\n" };
        Ok(format!(
            "{method} {target} HTTP/1.1\r\nHost: {host}\r\n{headers}{authorization}{closing}\r\n"
        ))
    }
}

/// Reads any text as a request's head, and checks that what is passed on names the host that was judged.
#[cfg(fuzzing)]
pub fn fuzz(input: &[u8]) {
    let Some(request) = ProxyRequest::parse(&String::from_utf8_lossy(input)) else { return };
    if let Ok(head) = request.head(Some("")) {
        let again = ProxyRequest::parse(&head).expect("what is passed on is a request");
        assert_eq!(again.url.origin(), request.url.origin());
    }
}

async fn relay<Admitting>(
    client: TcpStream,
    config: Arc<Config>,
    admit: impl Fn(Url) -> Admitting,
) -> io::Result<()>
where
    Admitting: Future<Output = Result<(), String>>,
{
    let mut client = BufReader::new(client);
    let Some(request) = ProxyRequest::parse(&read_head(&mut client).await?) else {
        return refuse(client, "400 Bad Request", "This is no request for an HTTP proxy.").await;
    };
    let admitted = match Guard::of(&config).check_url(&request.url) {
        Ok(()) => admit(request.url.clone()).await,
        Err(cause) => Err(cause.to_owned()),
    };
    if let Err(cause) = admitted {
        return refuse(client, "403 Forbidden", &cause).await;
    }
    let connecting = timeout(CONNECT_LIMIT, connect(&request, &config, client.get_mut())).await;
    match connecting.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())) {
        Ok(mut server) => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
        Err(error) => refuse(client, "502 Bad Gateway", &error.to_string()).await,
    }
}

async fn read_head(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut limited = client.take(MAX_HEAD);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && !head.ends_with("\n\n") {
        if limited.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// Connects to the server, or to the user's own proxy, and starts the exchange.
async fn connect(
    request: &ProxyRequest,
    config: &Config,
    client: &mut TcpStream,
) -> io::Result<TcpStream> {
    let origin = request.url.origin().ascii_serialization().parse().map_err(io::Error::other)?;
    if let Some(proxy) = users_proxies(config).intercept(&origin) {
        let address = Url::parse(&proxy.uri().to_string()).map_err(io::Error::other)?;
        if address.scheme() != "http" {
            return Err(io::Error::other(
                "The sandbox can pass requests only to an http:// proxy.",
            ));
        }
        let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
        let authorization = credentials.map(|value| format!("Proxy-Authorization: {value}\r\n"));
        let mut server = TcpStream::connect(authority(&address)?).await?;
        server
            .write_all(request.head(Some(&authorization.unwrap_or_default()))?.as_bytes())
            .await?;
        return Ok(server);
    }
    let addresses: Vec<_> = lookup_host(authority(&request.url)?).await?.collect();
    for address in &addresses {
        Guard::of(config).check_address(address.ip()).map_err(io::Error::other)?;
    }
    let mut server = TcpStream::connect(&addresses[..]).await?;
    if request.is_tunnel() {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    } else {
        server.write_all(request.head(None)?.as_bytes()).await?;
    }
    Ok(server)
}

fn users_proxies(config: &Config) -> Matcher {
    let value = |name: &str| {
        config.var(name).or_else(|| config.var(&name.to_lowercase())).unwrap_or_default().to_owned()
    };
    let direct = format!("localhost,127.0.0.0/8,::1,{}", value("NO_PROXY"));
    let builder = Matcher::builder().http(value("HTTP_PROXY")).https(value("HTTPS_PROXY"));
    builder.all(value("ALL_PROXY")).no(direct).build()
}

fn authority(url: &Url) -> io::Result<String> {
    let (host, port) =
        url.host_str().zip(url.port_or_known_default()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok(format!("{host}:{port}"))
}

async fn refuse(mut client: BufReader<TcpStream>, status: &str, cause: &str) -> io::Result<()> {
    let body = format!("The sandbox's proxy did not pass this on. {cause}\n");
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close", body.len());
    client.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_told_the_host_that_was_admitted() {
        let head = "GET http://a.test:81/b?c HTTP/1.1\r\nHost: other.test\r\nProxy-Connection: keep-alive\r\nAccept: x\r\n\r\n";
        let request = ProxyRequest::parse(head).expect("it is a request");
        assert_eq!(
            request.head(None).expect("it has a host"),
            "GET /b?c HTTP/1.1\r\nHost: a.test:81\r\nAccept: x\r\nConnection: close\r\n\r\n"
        );
    }

    #[test]
    fn only_a_tunnel_or_an_absolute_address_is_a_request() {
        let tunnel = ProxyRequest::parse("CONNECT A.test:443 HTTP/1.1\r\n\r\n").expect("it is one");
        assert_eq!(tunnel.url.as_str(), "https://a.test/");
        assert_eq!(ProxyRequest::parse("GET /b HTTP/1.1\r\n\r\n"), None);
    }
}
