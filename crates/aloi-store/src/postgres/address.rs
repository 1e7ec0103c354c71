//! A PostgreSQL URL. `sslmode` and `sslrootcert` mean what they do to `libpq`.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Result, StoreError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Address {
    config: Config,
    tls: MakeRustlsConnect,
}

type Stream = <MakeRustlsConnect as tokio_postgres::tls::MakeTlsConnect<Socket>>::Stream;

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let option = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let others: Vec<&str> = query
            .split('&')
            .filter(|pair| !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert="))
            .collect();
        let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
        let roots = option("sslrootcert").map(|path| percent_decode_str(path).decode_utf8_lossy());
        let (mode, verifies) = match option("sslmode") {
            Some("disable") => (SslMode::Disable, false),
            None | Some("allow" | "prefer") if roots.is_none() => (SslMode::Prefer, false),
            None | Some("allow" | "prefer" | "require") => (SslMode::Require, roots.is_some()),
            Some("verify-ca" | "verify-full") => (SslMode::Require, true),
            Some(_) => return Err(StoreError("`sslmode` must be disable, prefer, require or verify-full".into())),
        };
        config.ssl_mode(mode).keepalives_idle(Duration::from_secs(10)).application_name("aloi");
        let tls = tls(verifies, roots.as_deref().filter(|roots| *roots != "system"));
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(
                tls.map_err(|error| StoreError(format!("cannot set up TLS for PostgreSQL: {error}")))?,
            ),
        })
    }

    pub fn name(&self) -> &str {
        self.config.get_dbname().or(self.config.get_user()).unwrap_or_default()
    }

    pub async fn connect(&self) -> Result<(Client, tokio_postgres::Connection<Socket, Stream>)> {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, self.config.connect(self.tls.clone())).await;
        Ok(connected.map_err(|_| super::silent())??)
    }
}

fn tls(verifies: bool, roots: Option<&str>) -> std::result::Result<ClientConfig, Box<dyn std::error::Error>> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let trusting = Trusting(provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match (verifies, roots) {
        (false, _) => builder.dangerous().with_custom_certificate_verifier(Arc::new(trusting)),
        (true, None) => builder.with_platform_verifier()?,
        (true, Some(path)) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(
                CertificateDer::pem_file_iter(path)?.collect::<std::result::Result<Vec<_>, _>>()?,
            );
            builder.with_root_certificates(roots)
        }
    };
    Ok(builder.with_no_client_auth())
}

/// Encrypts, and takes the server's word for who it is.
#[derive(Debug)]
struct Trusting(WebPkiSupportedAlgorithms);

type Verified<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Trusting {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verified<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
