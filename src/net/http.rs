//! The HTTP client set-up that everything shares: proxies, redirects and TLS.

use std::path::PathBuf;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Response, redirect};
use tokio_rustls::rustls::{self, ClientConfig};
use url::Url;

use super::roots::LazyRoots;
pub use super::roots::read_bundle;
use crate::config::{Config, settings};
use crate::sys;

pub const USER_AGENT: &str = concat!("chatcli-acp/", env!("CARGO_PKG_VERSION"));

/// Why no client can be made with the user's settings.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("{0} is not a URL like http://host:port")]
    BadProxy(&'static str),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error("{}", cause(.0))]
    Client(#[from] reqwest::Error),
}

/// Lets a caller whose errors are words for the user pass this one on with `?`.
impl From<SetupError> for String {
    fn from(error: SetupError) -> Self {
        error.to_string()
    }
}

/// The settings that decide how a connection is made.
#[derive(PartialEq)]
struct Network {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    all_proxy: Option<String>,
    no_proxy: Option<String>,
    bundle: Option<PathBuf>,
    is_insecure: bool,
}

impl Network {
    fn of(config: &Config) -> Self {
        let either_case = |name: &str| {
            config.var(name).or_else(|| config.var(&name.to_lowercase())).map(str::to_owned)
        };
        Self {
            http_proxy: either_case("HTTP_PROXY"),
            https_proxy: either_case("HTTPS_PROXY"),
            all_proxy: either_case("ALL_PROXY"),
            no_proxy: either_case("NO_PROXY"),
            bundle: config.get(&settings::CA_BUNDLE),
            is_insecure: config.get(&settings::TLS_INSECURE),
        }
    }
}

/// The shared client, once it can reach `url` without blocking. See [`load_roots`].
pub async fn client_for(config: &Config, url: &Url) -> Result<Client, SetupError> {
    load_roots(config, url).await;
    client(config)
}

/// Reads the TLS roots on another thread if `url` needs them. Otherwise the first handshake would
/// read them on the runtime's. A failure is left for that handshake to report.
pub async fn load_roots(config: &Config, url: &Url) {
    if url.scheme() != "https" {
        return;
    }
    let roots = LazyRoots::of(config);
    if roots.needs_loading() {
        sys::blocking(move || drop(roots.load())).await;
    }
}

/// The shared client, which keeps its connections. It follows redirects within one origin only,
/// so that a key in a header goes nowhere else.
pub fn client(config: &Config) -> Result<Client, SetupError> {
    static CLIENTS: Mutex<Vec<(Network, Client)>> = Mutex::new(Vec::new());
    let network = Network::of(config);
    let mut clients = CLIENTS.lock();
    if let Some((_, client)) = clients.iter().find(|(known, _)| *known == network) {
        return Ok(client.clone());
    }
    let same_origin = redirect::Policy::custom(|attempt| match attempt.previous() {
        [first, rest @ ..] if rest.len() < 5 && first.origin() == attempt.url().origin() => {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    let client = builder(config)?.redirect(same_origin).build()?;
    clients.push((network, client.clone()));
    Ok(client)
}

/// Starts a client that has rules of its own, such as for redirects or addresses.
pub fn builder(config: &Config) -> Result<ClientBuilder, SetupError> {
    let mut tls = tls(config)?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(20))
        .no_proxy();
    let network = Network::of(config);
    let direct = format!("localhost,127.0.0.0/8,::1,{}", network.no_proxy.unwrap_or_default());
    let proxies = [
        ("HTTP_PROXY", network.http_proxy.map(Proxy::http)),
        ("HTTPS_PROXY", network.https_proxy.map(Proxy::https)),
        ("ALL_PROXY", network.all_proxy.map(Proxy::all)),
    ];
    for (variable, proxy) in proxies {
        if let Some(proxy) = proxy {
            let proxy = proxy.map_err(|_| SetupError::BadProxy(variable))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
    }
    Ok(builder)
}

/// Sets TLS up to trust the system's roots and the user's bundle. This reads neither.
pub fn tls(config: &Config) -> Result<ClientConfig, SetupError> {
    let roots = LazyRoots::of(config);
    let versions = ClientConfig::builder_with_provider(roots.crypto.clone())
        .with_safe_default_protocol_versions()?;
    Ok(versions.dangerous().with_custom_certificate_verifier(roots).with_no_client_auth())
}

/// The innermost cause, which is the one that means something to a user.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Reads a body up to its end, a broken connection or `limit` bytes.
pub async fn body(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body.truncate(limit);
    body
}
