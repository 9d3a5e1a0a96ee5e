//! Which certificate authorities are trusted: the system's, and those that the environment adds.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls_native_certs::load_certs_from_paths;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::WantsClientCert;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{self, ClientConfig, ConfigBuilder, WantsVerifier};

use crate::model::HostEnv;

/// Reads the authorities from disk, so it blocks.
pub(super) fn connector(env: &HostEnv) -> io::Result<TlsConnector> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| trust(builder, extra_authorities(env)))
        .map_err(io::Error::other)?;
    Ok(Arc::new(config.with_no_client_auth()).into())
}

fn extra_authorities(env: &HostEnv) -> Vec<CertificateDer<'static>> {
    let files = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].into_iter();
    let files = files.filter_map(|name| env.get_os(name));
    let files = files.map(|file| load_certs_from_paths(Some(Path::new(file)), None));
    let dirs = env.get_os("SSL_CERT_DIR").into_iter().flat_map(std::env::split_paths);
    let dirs = dirs.map(|dir| load_certs_from_paths(None, Some(&dir)));
    let mut authorities = Vec::new();
    for found in files.chain(dirs) {
        for error in found.errors {
            tracing::warn!(%error, "cannot load a certificate authority");
        }
        authorities.extend(found.certs);
    }
    authorities
}

#[cfg(not(target_os = "macos"))]
fn trust(
    builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    extra: Vec<CertificateDer<'static>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    let system = openssl_probe::candidate_cert_dirs();
    let system = system.flat_map(|dir| load_certs_from_paths(None, Some(dir)).certs);
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(system.chain(extra));
    Ok(builder.with_root_certificates(roots))
}

#[cfg(target_os = "macos")]
fn trust(
    builder: ConfigBuilder<ClientConfig, WantsVerifier>,
    extra: Vec<CertificateDer<'static>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    let provider = builder.crypto_provider().clone();
    let keychain = rustls_platform_verifier::Verifier::new_with_extra_roots(extra, provider)?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(keychain)))
}
