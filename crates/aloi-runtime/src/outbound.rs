//! Requests to URLs that callers supply. They reach only public addresses and those that the operator allows.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use ipnet::IpNet;
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};

use crate::config::OutboundConfig;
use crate::{ConfigError, http_client};

const MAX_URL_BYTES: usize = 2048;
/// How long the rest of a response is read, so that its connection can be used again.
const DRAIN: Duration = Duration::from_millis(20);

/// IANA's special-purpose ranges, and the one cloud metadata service that has a public address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
        192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split_whitespace().map(|range| range.parse().expect("a valid range")).collect()
});

#[derive(Clone)]
struct Guard(Arc<[IpNet]>);

impl Guard {
    fn permits(&self, address: IpAddr) -> bool {
        let address = match address.to_canonical() {
            // NAT64 leads to the IPv4 address in its last bits.
            IpAddr::V6(v6) if v6.segments().starts_with(&[0x64, 0xff9b, 0, 0, 0, 0]) => {
                Ipv4Addr::from(v6.to_bits() as u32).into()
            }
            other => other,
        };
        let within = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        within(&self.0) || !within(&NOT_PUBLIC)
    }
}

const FORBIDDEN: &str = "leads to an address that is not public, and not in the server's `outbound.allow`";

/// Filtering here means that a name cannot change between the check and the connection.
impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<_> = found.filter(|address| guard.permits(address.ip())).collect();
            if permitted.is_empty() {
                Err(format!("the URL {FORBIDDEN}").into())
            } else {
                Ok(Box::new(permitted.into_iter()) as _)
            }
        })
    }
}

pub struct Outbound {
    guard: Guard,
    /// Made at first use, since it loads the system's roots.
    client: OnceLock<Result<Client, String>>,
}

/// A body to sign as Standard Webhooks says.
pub struct Signed<'a> {
    pub id: &'a str,
    /// `whsec_` and base64.
    pub secret: &'a str,
    pub body: String,
}

impl Signed<'_> {
    pub fn signature(&self, timestamp: u64) -> String {
        let key = BASE64_STANDARD.decode(self.secret.trim_start_matches("whsec_")).expect("a secret that aloi made");
        let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).expect("any length of key will do");
        let mac = mac.chain_update(format!("{}.{timestamp}.", self.id)).chain_update(&self.body);
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    }
}

pub struct Posted {
    pub status: u16,
    pub retry_after: Option<Duration>,
}

impl Outbound {
    pub fn new(config: &OutboundConfig) -> Result<Self, ConfigError> {
        let range = |text: &String| {
            let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| {
                ConfigError(format!("outbound.allow: `{text}` is not an address or a range such as 10.0.0.0/8"))
            })
        };
        Ok(Self { guard: Guard(config.allow.iter().map(range).collect::<Result<_, _>>()?), client: OnceLock::new() })
    }

    /// Refuses what is plainly forbidden, in words that follow the URL's name. Other names are checked when resolved.
    pub fn check(&self, url: &str) -> Result<Url, String> {
        let is_plain = url.len() <= MAX_URL_BYTES && !url.contains(char::is_control);
        let url = Url::parse(url).ok().filter(|url| is_plain && matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| format!("must be an http:// or https:// URL of at most {MAX_URL_BYTES} bytes"))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']', '.']);
        let is_permitted = match host.parse() {
            Ok(address) => self.guard.permits(address),
            Err(_) if host.rsplit('.').next() == Some("localhost") => {
                [IpAddr::from([127, 0, 0, 1]), std::net::Ipv6Addr::LOCALHOST.into()]
                    .into_iter()
                    .any(|own| self.guard.permits(own))
            }
            Err(_) => true,
        };
        if is_permitted { Ok(url) } else { Err(FORBIDDEN.into()) }
    }

    /// The client that a URL may be called with. No error here holds the URL, which may hold a secret.
    pub(crate) fn client_for(&self, url: &str) -> Result<(&Client, Url), String> {
        let url = self.check(url).map_err(|refusal| format!("the URL {refusal}"))?;
        let client = self.client.get_or_init(|| {
            // A proxy would resolve names itself, and a redirect could lead anywhere.
            let builder = http_client().no_proxy().redirect(reqwest::redirect::Policy::none());
            builder.dns_resolver(self.guard.clone()).build().map_err(|error| aloi_hosts::root_cause(&error))
        });
        Ok((client.as_ref()?, url))
    }

    pub(crate) async fn send(&self, url: &str, headers: HeaderMap, message: Signed<'_>) -> Result<Response, String> {
        let ((client, url), timestamp) =
            (self.client_for(url)?, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
        let request = (client.post(url).headers(headers))
            .header("content-type", "application/json")
            .header("webhook-id", message.id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", message.signature(timestamp));
        request.body(message.body).send().await.map_err(|error| aloi_hosts::root_cause(&error.without_url()))
    }

    /// Sends a message whose answer does not matter.
    pub async fn post(&self, url: &str, message: Signed<'_>, timeout: Duration) -> Result<Posted, String> {
        let sent = tokio::time::timeout(timeout, self.send(url, HeaderMap::new(), message)).await;
        let mut response = sent.map_err(|_| format!("there was no answer within {} s", timeout.as_secs()))??;
        let posted =
            Posted { status: response.status().as_u16(), retry_after: aloi_hosts::retry_after(response.headers()) };
        let _ = tokio::time::timeout(DRAIN, async { while let Ok(Some(_)) = response.chunk().await {} }).await;
        Ok(posted)
    }
}
