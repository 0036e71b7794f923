//! Reaching granted origins: resolve once, check the addresses, and connect to those alone.
//!
//! A grant names an origin, but whoever controls that name decides which addresses it has. So the
//! check is made inside the resolver that the connection itself uses, and no second look-up can give
//! another answer. An address passes if it is on the public internet, or is granted too.
//!
//! Guests' requests, native activities' connections and whatever a host fetches for a workflow all go
//! through one [`Network`].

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
        Box::pin(async move {
            let found = tokio::net::lookup_host((name, 0)).await?;
            Ok(found.map(|address| address.ip()).collect())
        })
    })
}

/// The way out of the process, for guests and for whatever the host fetches on a workflow's behalf.
pub struct Network {
    resolver: Resolver,
    extra_roots: Vec<CertificateDer<'static>>,
    tls: OnceLock<rustls::ClientConfig>,
    /// A connection is reused only where the grant that let it be made would let it be made again.
    clients: Mutex<HashMap<ClientKey, reqwest::Client>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ClientKey {
    route: Route,
    decompress: bool,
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
            return Err(origins_not_granted(format!("the origin {origin} is not granted"), vec![origin]));
        }
        Ok(Self { private: grants.private_addresses(&origin), origin })
    }

    /// Those addresses of `name` that pass the check. It fails if none does.
    async fn resolve(&self, resolver: &Resolver, name: &str) -> Result<Vec<IpAddr>, Failure> {
        let unknown = || Failure::of(Code::NameNotResolved, format!("cannot find the address of {name}"));
        let found = resolver(name).await.map_err(|error| unknown().because(&error))?;
        let Some(first) = found.first().map(IpAddr::to_canonical) else { return Err(unknown()) };
        let permitted: Vec<IpAddr> =
            found.iter().map(IpAddr::to_canonical).filter(|address| self.permits(*address)).collect();
        if permitted.is_empty() {
            let message = format!("{name} is at {first}, which is not public and is not granted");
            return Err(origins_not_granted(message, vec![self.origin.clone(), self.origin.at(first)]));
        }
        Ok(permitted)
    }

    fn permits(&self, address: IpAddr) -> bool {
        is_public(address) || self.private.iter().any(|range| range.contains(&address))
    }
}

/// A refusal, with the `allow` line that would have prevented it.
pub(crate) fn not_granted(message: String, grant: &Grants) -> Failure {
    Failure::of(Code::NotGranted, message).hint(format!("to permit it, add `{grant}`"))
}

fn origins_not_granted(message: String, origins: Vec<Origin>) -> Failure {
    let net = origins.into_iter().map(Destination::Origin).collect();
    not_granted(message, &Grants { net, ..Grants::default() })
}

/// Gives an HTTP client only the addresses that its route permits.
#[derive(Clone)]
struct CheckedResolver {
    route: Route,
    resolver: Resolver,
}

impl reqwest::dns::Resolve for CheckedResolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let Self { route, resolver } = self.clone();
        Box::pin(async move {
            let addresses = route.resolve(&resolver, name.as_str()).await?;
            // The client fills in the port.
            let addresses = addresses.into_iter().map(|address| SocketAddr::new(address, 0));
            Ok(Box::new(addresses) as reqwest::dns::Addrs)
        })
    }
}

impl Network {
    pub(crate) fn new(resolver: Resolver, extra_roots: Vec<CertificateDer<'static>>) -> Self {
        Self { resolver, extra_roots, tls: OnceLock::new(), clients: Mutex::default() }
    }

    /// The certificate authorities that the runtime was told to trust besides the system's. They
    /// are for a client that cannot be given the whole of [`tls`](Self::tls).
    pub fn extra_roots(&self) -> &[CertificateDer<'static>] {
        &self.extra_roots
    }

    /// A client for the origin of `url`, if `grants` permit it. Send it requests to that origin
    /// alone. It follows no redirect and uses no proxy. With `decompress`, it asks for gzip and
    /// unpacks the response.
    pub fn client(&self, url: &Url, grants: &Grants, decompress: bool) -> Result<reqwest::Client, Failure> {
        let key = ClientKey { route: Route::granted(url, grants)?, decompress };
        if let Some(client) = self.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        // Loading the system's roots is slow, so it is left out where they are not needed.
        let tls = if url.scheme() == "https" {
            self.tls().clone()
        } else {
            tls_config(rustls::RootCertStore::empty())
        };
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .dns_resolver(Arc::new(CheckedResolver {
                route: key.route.clone(),
                resolver: self.resolver.clone(),
            }))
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
        open_connection(&addresses).await.map_err(|error| {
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

async fn open_connection(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIME, TcpStream::connect(addresses)).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// The first error of type `E` among `error` and its causes.
pub fn cause<'a, E: std::error::Error + 'static>(
    mut error: &'a (dyn std::error::Error + 'static),
) -> Option<&'a E> {
    loop {
        if let Some(found) = error.downcast_ref() {
            return Some(found);
        }
        // `io::Error::source` skips the error that it wraps.
        error = match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref()?,
            None => error.source()?,
        };
    }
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

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_addresses_on_the_public_internet_are_public() {
        let special = "0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.255.255 192.168.0.1 224.0.0.1 \
                   255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1::";
        for address in special.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in
            ["11.0.0.1", "172.32.0.1", "100.128.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"]
        {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }

    /// What passes of the addresses that a mock resolver gives for `https://crm.test`. Nothing is connected to.
    fn resolve(granted: &[&str], found: &[&str]) -> Result<Vec<String>, Failure> {
        let grants: Grants = serde_json::from_value(serde_json::json!({ "net": granted })).unwrap();
        let found: Vec<IpAddr> = found.iter().map(|address| address.parse().unwrap()).collect();
        let resolver: Resolver = Arc::new(move |_| std::future::ready(Ok(found.clone())).boxed());
        let route = Route::granted(&"https://crm.test/a".parse().unwrap(), &grants)?;
        let passed = route.resolve(&resolver, "crm.test").now_or_never().unwrap()?;
        Ok(passed.iter().map(IpAddr::to_string).collect())
    }

    #[test]
    fn a_private_address_passes_only_if_it_is_granted_too() {
        let name = "https://crm.test";
        assert_eq!(resolve(&[name], &["10.0.0.5", "11.0.0.1"]).unwrap(), ["11.0.0.1"]);
        assert_eq!(resolve(&[name, "10.0.0.0/8"], &["::ffff:10.0.0.5"]).unwrap(), ["10.0.0.5"]);
        assert!(resolve(&[name], &["10.0.0.5"]).unwrap_err().hints[0].contains("https://10.0.0.5"));
        assert_eq!(resolve(&["10.0.0.0/8"], &["10.0.0.5"]).unwrap_err().code, Code::NotGranted);
    }

    #[test]
    fn a_cause_is_found_inside_an_io_error() {
        let wrapped = io::Error::other(io::Error::other(Failure::user("inner", "")));
        assert_eq!(cause::<Failure>(&wrapped).unwrap().code.as_str(), "inner");
    }
}
