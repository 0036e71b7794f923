//! Reaching granted origins: resolve once, check the addresses, and connect to those alone.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use ipnet::IpNet;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use sluicegate_workflow::{Code, Destination, Failure, Grants, Origin};
use tokio::net::TcpStream;
use url::Url;

const MOST_CLIENTS: usize = 128;
const CONNECT_TIME: Duration = Duration::from_secs(30);

/// Turns a host name into addresses.
pub type Resolver = Arc<dyn Fn(&str) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> + Send + Sync>;

pub(crate) fn system_resolver() -> Resolver {
    Arc::new(|name| {
        let name = name.to_owned();
        Box::pin(
            async move { Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect()) },
        )
    })
}

/// The way out of the process, for guests and for whatever the host fetches on a workflow's behalf.
pub struct Network {
    resolver: Resolver,
    extra_roots: Vec<CertificateDer<'static>>,
    tls: OnceLock<rustls::ClientConfig>,
    /// A connection is reused only where the grant that let it be made would let it be made again.
    clients: Mutex<HashMap<(Route, bool), reqwest::Client>>,
}

/// A granted origin, and the addresses that it may have besides public ones.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Route {
    origin: Origin,
    private: Vec<IpNet>,
}

impl Route {
    fn granted(url: &Url, grants: &Grants) -> Result<Self, Failure> {
        let origin =
            Origin::of(url).ok_or_else(|| Failure::of(Code::InvalidUrl, "the URL has no host and port"))?;
        if !grants.permits(&origin) {
            return Err(denied(format!("the origin {origin} is not granted"), vec![origin]));
        }
        Ok(Self { private: grants.private_addresses(&origin), origin })
    }

    async fn resolve(&self, resolver: &Resolver, name: &str) -> Result<Vec<IpAddr>, Failure> {
        let unknown = || Failure::of(Code::NameNotResolved, format!("cannot find the address of {name}"));
        let found = resolver(name).await.map_err(|error| unknown().because(&error))?;
        let (allowed, refused): (Vec<IpAddr>, Vec<IpAddr>) =
            found.into_iter().map(|address| address.to_canonical()).partition(|address| {
                is_public(*address) || self.private.iter().any(|range| range.contains(address))
            });
        match refused.first() {
            _ if !allowed.is_empty() => Ok(allowed),
            None => Err(unknown()),
            Some(address) => {
                let message = format!("{name} is at {address}, which is not public and is not granted");
                Err(denied(message, vec![self.origin.clone(), self.origin.at(*address)]))
            }
        }
    }
}

fn denied(message: String, origins: Vec<Origin>) -> Failure {
    let grant = Grants { net: origins.into_iter().map(Destination::Origin).collect(), ..Grants::default() };
    Failure::of(Code::NotGranted, message).hint(format!("to permit it, add `{grant}`"))
}

struct CheckedResolver(Route, Resolver);

impl reqwest::dns::Resolve for CheckedResolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let (route, resolver) = (self.0.clone(), self.1.clone());
        Box::pin(async move {
            let addresses = route.resolve(&resolver, name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0)))
                as reqwest::dns::Addrs)
        })
    }
}

impl Network {
    pub(crate) fn new(resolver: Resolver, extra_roots: Vec<CertificateDer<'static>>) -> Self {
        Self { resolver, extra_roots, tls: OnceLock::new(), clients: Mutex::default() }
    }

    /// The certificate authorities that the runtime was told to trust besides the system's.
    pub fn extra_roots(&self) -> &[CertificateDer<'static>] {
        &self.extra_roots
    }

    /// A client for the origin of `url`, if `grants` permit it. Send it requests to that origin
    /// alone. It follows no redirect and uses no proxy.
    pub fn client(&self, url: &Url, grants: &Grants, decompress: bool) -> Result<reqwest::Client, Failure> {
        let key = (Route::granted(url, grants)?, decompress);
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let tls = if url.scheme() == "https" {
            self.tls().clone()
        } else {
            tls_config(rustls::RootCertStore::empty())
        };
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .dns_resolver(Arc::new(CheckedResolver(key.0.clone(), self.resolver.clone())))
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy()
            .gzip(decompress)
            .connect_timeout(CONNECT_TIME)
            .pool_max_idle_per_host(16)
            .pool_idle_timeout(CONNECT_TIME)
            .build()
            .map_err(|error| Failure::of(Code::Network, "cannot set up an HTTP client").because(&error))?;
        let mut clients = self.clients.lock();
        if clients.len() >= MOST_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }

    /// The failure that a client's error stands for, where the address check was its cause.
    pub fn refusal(error: &reqwest::Error) -> Option<Failure> {
        cause::<Failure>(error).cloned()
    }

    /// A connection to the origin of `url`, if `grants` permit it.
    pub(crate) async fn connect(&self, url: &Url, grants: &Grants) -> Result<TcpStream, Failure> {
        let route = Route::granted(url, grants)?;
        let addresses = match route.origin.address() {
            Some(address) => vec![address],
            None => route.resolve(&self.resolver, host_of(url)).await?,
        };
        let addresses: Vec<_> =
            addresses.into_iter().map(|address| SocketAddr::new(address, route.origin.port())).collect();
        let connected = tokio::time::timeout(CONNECT_TIME, TcpStream::connect(&addresses[..]))
            .await
            .unwrap_or_else(|late| Err(late.into()));
        connected.and_then(|stream| stream.set_nodelay(true).map(|()| stream)).map_err(|error| {
            Failure::of(Code::ConnectionFailed, format!("cannot connect to {}", route.origin)).because(&error)
        })
    }

    /// The TLS settings that trust the system's roots, and any that the runtime was given.
    pub fn tls(&self) -> &rustls::ClientConfig {
        self.tls.get_or_init(|| {
            let mut roots = rustls::RootCertStore::empty();
            let system = rustls_native_certs::load_native_certs().certs;
            roots.add_parsable_certificates(system.into_iter().chain(self.extra_roots.iter().cloned()));
            tls_config(roots)
        })
    }
}

/// The first error of type `E` among `error` and its causes.
pub fn cause<'a, E: std::error::Error + 'static>(
    error: &'a (dyn std::error::Error + 'static),
) -> Option<&'a E> {
    // `io::Error::source` skips the error that it wraps.
    let next = |error: &&'a (dyn std::error::Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn std::error::Error + 'static)),
        None => (*error).source(),
    };
    std::iter::successors(Some(error), next).find_map(|error| error.downcast_ref())
}

/// The host of a URL, as a certificate names it.
pub fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

/// TLS settings that trust `roots` alone.
pub fn tls_config(roots: rustls::RootCertStore) -> rustls::ClientConfig {
    rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth()
}

/// Whether an address is on the public internet, by the IANA special-purpose registries.
fn is_public(address: IpAddr) -> bool {
    static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
         192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
         ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20"
            .split_whitespace()
            .map(|range| range.parse().expect("a valid range"))
            .collect()
    });
    match address.to_canonical() {
        // NAT64 carries an IPv4 address in the last four bytes.
        IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
            is_public(Ipv4Addr::from_bits(v6.to_bits() as u32).into())
        }
        address => !SPECIAL.iter().any(|range| range.contains(&address)),
    }
}

#[test]
fn only_addresses_on_the_public_internet_are_public() {
    let special = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.255.255 192.168.0.1 224.0.0.1 \
                   255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1::";
    for address in special.split_whitespace() {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in ["11.0.0.1", "172.32.0.1", "100.128.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"] {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}
