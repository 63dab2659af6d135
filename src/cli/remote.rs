//! `chatcli acp --listen` serves remote editors, and `--connect` bridges an editor to such a server.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use layers::transport::Stdio;
use layers::transport::remote::rustls::crypto::aws_lc_rs::default_provider;
use layers::transport::remote::rustls::pki_types::pem::PemObject;
use layers::transport::remote::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use layers::transport::remote::rustls::{ClientConfig, RootCertStore, ServerConfig};
use layers::transport::remote::{Bridge, ConnectError, Endpoint, Listener, Scheme, Server, Timing};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio_util::sync::CancellationToken;

use super::support::CommandResult;
use crate::acp::Agent;
use crate::config::{Config, settings};
use crate::sys::fs;

/// No token, key or certificate chain is longer than this.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[group(id = "remote")]
pub struct Arguments {
    /// Serve editors at tcp://HOST:PORT, ws://HOST:PORT or wss://HOST:PORT; repeatable
    #[arg(long, value_name = "URL")]
    listen: Vec<Endpoint>,
    /// The certificate chain for wss://, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["listen", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The private key for wss://, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Let web pages of this origin connect; repeatable
    #[arg(long, value_name = "ORIGIN", requires = "listen")]
    allow_origin: Vec<String>,
    /// Open sessions only inside this directory; repeatable
    #[arg(long, value_name = "DIR", conflicts_with = "connect", value_parser = real_directory)]
    pub root: Vec<PathBuf>,
    /// Bridge this editor to an agent that listens at URL
    #[arg(long, value_name = "URL", conflicts_with = "listen")]
    connect: Option<Endpoint>,
    /// The project's directory on the server, which takes the place of the editor's
    #[arg(long, value_name = "DIR", requires = "connect")]
    cwd: Option<String>,
    /// Trust the certificates in this PEM file in place of the system's
    #[arg(long, value_name = "FILE", requires = "connect")]
    tls_ca: Option<PathBuf>,
    /// The token's file, when CHATCLI_ACP_TOKEN is not set [default: ~/.chatcli/acp_token]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Allow an address other than loopback without TLS
    #[arg(long)]
    allow_insecure: bool,
}

impl Arguments {
    pub fn is_server(&self) -> bool {
        !self.listen.is_empty()
    }

    pub fn is_server_or_bridge(&self) -> bool {
        self.is_server() || self.connect.is_some()
    }

    /// Reads the token from the environment or its file. A server makes the file if there is none.
    fn token(&self, config: &Config) -> Result<String, String> {
        let variable = settings::ACP_TOKEN.name;
        if let Some(token) = config.var(variable) {
            return Ok(token.to_owned());
        }
        let path = self.token_file.clone().unwrap_or_else(|| config.dir().join("acp_token"));
        let content = if self.is_server() {
            read_or_generate_token(&path)
        } else {
            fs::read_text(&path, MAX_FILE_BYTES)
        };
        let problem = match content.as_deref().map(str::trim) {
            Ok("") => "it is empty".to_owned(),
            Ok(token) if token.contains(char::is_control) => "it is not one line".to_owned(),
            Ok(token) => {
                config.redactor.remember_login(token);
                if self.is_server() {
                    eprintln!("clients need the token in {}", path.display());
                }
                return Ok(token.to_owned());
            }
            Err(error) => error.to_string(),
        };
        Err(format!("no token in {} ({problem}); put one there, or set {variable}", path.display()))
    }

    fn server_tls(&self) -> Result<Option<Arc<ServerConfig>>, String> {
        let wanted = self.listen.iter().any(|endpoint| endpoint.scheme() == Scheme::Wss);
        let (chain, key) = match self.tls_cert.as_ref().zip(self.tls_key.as_ref()) {
            Some(files) if wanted => files,
            Some(_) => return Err("--tls-cert applies to wss:// only; listen on that".into()),
            None if wanted => return Err("wss:// needs --tls-cert and --tls-key".into()),
            None => return Ok(None),
        };
        let chain = read_certificates(chain)?;
        let key = PrivateKeyDer::from_pem_slice(read_pem(key)?.as_bytes())
            .map_err(|_| format!("{} holds no unencrypted private key in PEM", key.display()))?;
        let config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|why| format!("--tls-key does not fit --tls-cert: {why}"))?;
        Ok(Some(config.into()))
    }

    fn client_tls(&self) -> Result<ClientConfig, String> {
        let Some(file) = &self.tls_ca else {
            return ClientConfig::with_platform_verifier()
                .map_err(|why| format!("no system certificates ({why}); name some with --tls-ca"));
        };
        let mut trusted = RootCertStore::empty();
        trusted.add_parsable_certificates(read_certificates(file)?);
        let config = ClientConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().map_err(|why| why.to_string())?;
        Ok(config.with_root_certificates(trusted).with_no_client_auth())
    }
}

/// Serves until `shutdown` fires. The caller then shuts the agent down.
pub async fn run(
    arguments: Arguments,
    agent: &Agent,
    config: &Config,
    shutdown: CancellationToken,
) -> CommandResult {
    let exposed = arguments.listen.iter().chain(&arguments.connect).find(|at| at.is_exposed());
    if let Some(endpoint) = exposed.filter(|_| !arguments.allow_insecure) {
        let fix =
            "use wss://, or a loopback address behind SSH or a proxy, or pass --allow-insecure";
        return Err(
            format!("{endpoint} would carry the token and your code without TLS; {fix}").into()
        );
    }
    let timing =
        Timing { ping: config.get(&settings::ACP_PING), linger: config.get(&settings::ACP_LINGER) };
    if let Some(endpoint) = arguments.connect.clone() {
        let tls = (endpoint.scheme() == Scheme::Wss).then(|| arguments.client_tls()).transpose()?;
        let mut bridge = Bridge::new(endpoint, arguments.token(config)?);
        bridge.tls = tls.map(Arc::new);
        bridge.cwd = arguments.cwd;
        bridge.timing = timing;
        return run_bridge(bridge, shutdown).await;
    }
    let tls = arguments.server_tls()?;
    let mut server = Server::new(arguments.token(config)?);
    server.origins = arguments.allow_origin;
    server.timing = timing;
    server.max_connections = config.get(&settings::ACP_MAX_CONNECTIONS);
    #[cfg(unix)]
    raise_open_file_limit(server.max_connections);
    let mut listeners = Vec::new();
    for endpoint in arguments.listen {
        let bound = Listener::bind(endpoint.clone(), tls.clone()).await;
        listeners.push(bound.map_err(|why| format!("cannot listen on {endpoint}: {why}"))?);
    }
    for listener in &listeners {
        eprintln!("listening on {}", listener.endpoint());
    }
    let agent = agent.clone().releasing_abandoned_sessions();
    server.serve(listeners, move |peer| agent.stack(peer), shutdown).await;
    Ok(())
}

async fn run_bridge(bridge: Bridge, shutdown: CancellationToken) -> CommandResult {
    let mut stdio = Stdio::take()?;
    bridge.run(&mut stdio.reader, &mut stdio.writer, shutdown).await.map_err(|error| {
        let fix = match error {
            ConnectError::Refused => format!("set {} to the server's", settings::ACP_TOKEN.name),
            _ => "check the address, and that `chatcli acp --listen` runs".into(),
        };
        format!("cannot connect to {}: {error}; {fix}", bridge.endpoint).into()
    })
}

fn read_or_generate_token(path: &Path) -> io::Result<String> {
    if !path.exists() {
        let _lock = fs::lock(path)?;
        // Another server may have made the file while we waited for the lock.
        if !path.exists() {
            let mut random = [0; 32];
            aws_lc_rs::rand::fill(&mut random).map_err(|_| io::Error::other("no randomness"))?;
            fs::write_private(path, format!("{}\n", hex::encode(random)).as_bytes())?;
        }
    }
    fs::read_text(path, MAX_FILE_BYTES)
}

fn read_pem(path: &Path) -> Result<String, String> {
    fs::read_text(path, MAX_FILE_BYTES)
        .map_err(|why| format!("cannot read {}: {why}", path.display()))
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes()).collect();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{} holds no certificate in PEM", path.display()))
}

fn real_directory(path: &str) -> io::Result<PathBuf> {
    let real = std::fs::canonicalize(path)?;
    if real.is_dir() { Ok(real) } else { Err(io::ErrorKind::NotADirectory.into()) }
}

/// The usual soft limit of 1,024 open files is below what the connections may need.
#[cfg(unix)]
fn raise_open_file_limit(connections: usize) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let wanted = (connections as u64).saturating_mul(2).saturating_add(1024);
    let wanted = wanted.min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}
