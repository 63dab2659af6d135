//! The certificates that TLS trusts: the system's and the user's. They are read on first use.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use rustls_platform_verifier::Verifier;
use tokio_rustls::rustls;

use crate::config::{Config, settings};
use crate::sys::fs;

const MAX_BUNDLE: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("{} ({}): {error}", settings::CA_BUNDLE.name, path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{} ({}): not a PEM file of certificates", settings::CA_BUNDLE.name, path.display())]
    NotPem { path: PathBuf },
}

/// Lets a caller whose errors are words for the user pass this one on with `?`.
impl From<BundleError> for String {
    fn from(error: BundleError) -> Self {
        error.to_string()
    }
}

/// Reads the certificates of a PEM file. This blocks.
pub fn read_bundle(path: &Path) -> Result<Vec<CertificateDer<'static>>, BundleError> {
    let pem = fs::read_text(path, MAX_BUNDLE)
        .map_err(|error| BundleError::Unreadable { path: path.to_owned(), error })?;
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(BundleError::NotPem { path: path.to_owned() }),
    }
}

#[derive(Debug)]
pub(super) struct LazyRoots {
    bundle: Option<PathBuf>,
    /// Whether the user has asked that no certificate be checked.
    is_insecure: bool,
    pub crypto: Arc<CryptoProvider>,
    loaded: OnceLock<Loaded>,
}

#[derive(Debug)]
pub(super) struct Loaded {
    verifier: Verifier,
    /// The certificates of the user's bundle.
    users_own: Vec<CertificateDer<'static>>,
}

impl LazyRoots {
    /// The roots for these settings, which every client with the same settings shares.
    pub fn of(config: &Config) -> Arc<Self> {
        static ALL: Mutex<Vec<Arc<LazyRoots>>> = Mutex::new(Vec::new());
        let bundle = config.get(&settings::CA_BUNDLE);
        let is_insecure = config.get(&settings::TLS_INSECURE);
        let mut all = ALL.lock();
        let fits = |roots: &&Arc<Self>| roots.bundle == bundle && roots.is_insecure == is_insecure;
        if let Some(roots) = all.iter().find(fits) {
            return roots.clone();
        }
        let crypto = Arc::new(crypto::aws_lc_rs::default_provider());
        let roots = Arc::new(Self { bundle, is_insecure, crypto, loaded: OnceLock::new() });
        all.push(roots.clone());
        roots
    }

    pub fn needs_loading(&self) -> bool {
        !self.is_insecure && self.loaded.get().is_none()
    }

    /// Reads the roots unless that is done. This blocks. A failure is not remembered, since the
    /// user may mend the file.
    pub fn load(&self) -> Result<&Loaded, rustls::Error> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded);
        }
        let users_own = match &self.bundle {
            Some(path) => read_bundle(path).map_err(|e| rustls::Error::General(e.to_string()))?,
            None => Vec::new(),
        };
        let verifier = Verifier::new_with_extra_roots(users_own.clone(), self.crypto.clone())?;
        Ok(self.loaded.get_or_init(|| Loaded { verifier, users_own }))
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
        if self.is_insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let Loaded { verifier, users_own } = self.load()?;
        // `openssl req -x509` marks a server's own certificate as a CA, which no chain may end in.
        if users_own.contains(leaf) {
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
