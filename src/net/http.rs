//! The HTTP client set-up that everything shares: proxies, and TLS roots that load on first use.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Response, redirect};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio_rustls::rustls;

use crate::config::{Config, settings};
use crate::sys::fs;

pub const USER_AGENT: &str = concat!("chatcli-acp/", env!("CARGO_PKG_VERSION"));
const MAX_BUNDLE: u64 = 16 << 20;

/// The settings that decide how a connection is made.
#[derive(PartialEq)]
struct Network {
    /// For HTTP, HTTPS and both.
    proxies: [Option<String>; 3],
    no_proxy: Option<String>,
    bundle: Option<PathBuf>,
    insecure: bool,
}

impl Network {
    fn of(config: &Config) -> Self {
        let either_case = |name: &str| {
            config.var(name).or_else(|| config.var(&name.to_lowercase())).map(str::to_owned)
        };
        Self {
            proxies: ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(either_case),
            no_proxy: either_case("NO_PROXY"),
            bundle: config.var(settings::CA_BUNDLE.name).map(|path| config.expand_home(path)),
            insecure: config.get(&settings::TLS_INSECURE),
        }
    }
}

/// The shared client, which keeps its connections. It follows redirects within one origin only,
/// so that a key in a header goes nowhere else. Never blocks.
pub fn client(config: &Config) -> Result<Client, String> {
    static CLIENTS: Mutex<Vec<(Network, Client)>> = Mutex::new(Vec::new());
    let (network, mut clients) = (Network::of(config), CLIENTS.lock());
    if let Some((_, client)) = clients.iter().find(|(known, _)| *known == network) {
        return Ok(client.clone());
    }
    let same_origin = redirect::Policy::custom(|attempt| match attempt.previous() {
        [first, rest @ ..] if rest.len() < 5 && first.origin() == attempt.url().origin() => {
            attempt.follow()
        }
        _ => attempt.stop(),
    });
    let client = builder(config)?.redirect(same_origin).build().map_err(|error| cause(&error))?;
    clients.push((network, client.clone()));
    Ok(client)
}

/// For a client with rules of its own, such as for redirects or addresses. Never blocks.
pub fn builder(config: &Config) -> Result<ClientBuilder, String> {
    let mut tls = tls(config)?;
    tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(20))
        .no_proxy();
    let Network { proxies: [http, https, all], no_proxy, .. } = Network::of(config);
    let direct = format!("localhost,127.0.0.0/8,::1,{}", no_proxy.unwrap_or_default());
    let proxies = [
        ("HTTP_PROXY", http.map(Proxy::http)),
        ("HTTPS_PROXY", https.map(Proxy::https)),
        ("ALL_PROXY", all.map(Proxy::all)),
    ];
    for (name, proxy) in proxies {
        if let Some(proxy) = proxy {
            let proxy = proxy.map_err(|_| format!("{name} is not a URL like http://host:port"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
    }
    Ok(builder)
}

/// TLS that trusts the system's roots and the user's bundle. Both are read at the first handshake.
pub fn tls(config: &Config) -> Result<ClientConfig, String> {
    let Network { bundle, insecure, .. } = Network::of(config);
    let crypto = Arc::new(crypto::aws_lc_rs::default_provider());
    let roots = LazyRoots { bundle, insecure, crypto: crypto.clone(), loaded: OnceLock::new() };
    let versions = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    Ok(versions.dangerous().with_custom_certificate_verifier(Arc::new(roots)).with_no_client_auth())
}

/// The certificates of a PEM file. Blocks.
pub fn read_bundle(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let fault =
        |cause: String| format!("{} ({}): {cause}", settings::CA_BUNDLE.name, path.display());
    let pem = fs::read_text(path, MAX_BUNDLE).map_err(|error| fault(error.to_string()))?;
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(fault("not a PEM file of certificates".into())),
    }
}

/// The innermost cause, which is the one that means something to a user.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// A body up to its end, a broken connection or `limit` bytes.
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

#[derive(Debug)]
struct LazyRoots {
    bundle: Option<PathBuf>,
    insecure: bool,
    crypto: Arc<CryptoProvider>,
    loaded: OnceLock<(Verifier, Vec<CertificateDer<'static>>)>,
}

impl LazyRoots {
    fn load(&self) -> Result<&(Verifier, Vec<CertificateDer<'static>>), rustls::Error> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let own = self.bundle.as_deref().map(read_bundle).transpose();
        let own = own.map_err(rustls::Error::General)?.unwrap_or_default();
        let verifier = Verifier::new_with_extra_roots(own.clone(), self.crypto.clone())?;
        Ok(self.loaded.get_or_init(|| (verifier, own)))
    }
}

impl ServerCertVerifier for LazyRoots {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let (verifier, own) = self.load()?;
        // `openssl req -x509` marks a server's own certificate as a CA, which no chain may end in.
        if own.contains(leaf) {
            rustls::client::verify_server_name(&leaf.try_into()?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        verifier.verify_server_cert(leaf, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.crypto.signature_verification_algorithms;
        crypto::verify_tls12_signature(message, certificate, signed, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.crypto.signature_verification_algorithms;
        crypto::verify_tls13_signature(message, certificate, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
