//! An HTTP server on loopback, with or without TLS, that answers as a closure says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustls::pki_types::PrivateKeyDer;

#[derive(Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

/// The bytes of a response. They are sent as they are, so that a test can cut them short.
pub struct Reply {
    pub bytes: Vec<u8>,
    pub hang_up: bool,
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Reply {
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head =
        format!("HTTP/1.1 {status} Status\r\ncontent-length: {}\r\n{headers}\r\n", body.as_ref().len());
    Reply { bytes: [head.as_bytes(), body.as_ref()].concat(), hang_up: false }
}

impl Reply {
    /// Leaves out this many bytes at the end, and then hangs up.
    pub fn cut(mut self, missing: usize) -> Self {
        self.bytes.truncate(self.bytes.len() - missing);
        Self { hang_up: true, ..self }
    }
}

pub struct Server {
    pub port: u16,
    pub origin: String,
    requests: Arc<Mutex<Vec<Request>>>,
    connections: Arc<AtomicUsize>,
}

type Handler = dyn Fn(&Request) -> Reply + Send + Sync;

/// A server's side of TLS for `name`, and the certificate that a client must trust.
pub fn tls_for(name: &str) -> (Arc<rustls::ServerConfig>, rcgen::Certificate) {
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(signing_key.serialize_der().into());
    let config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![cert.der().clone()], key);
    (Arc::new(config.unwrap()), cert)
}

impl Server {
    pub fn start(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::start_with(None, handler)
    }

    pub fn start_with(
        tls: Option<Arc<rustls::ServerConfig>>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let server = Self {
            port,
            origin: format!("http://127.0.0.1:{port}"),
            requests: Arc::default(),
            connections: Arc::default(),
        };
        let requests = server.requests.clone();
        let connections = server.connections.clone();
        let handler: Arc<Handler> = Arc::new(move |request| {
            requests.lock().unwrap().push(request.clone());
            handler(request)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                connections.fetch_add(1, SeqCst);
                let handler = handler.clone();
                let tls = tls.clone();
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(
                        rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket),
                        &*handler,
                    ),
                    None => serve(socket, &*handler),
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn connections(&self) -> usize {
        self.connections.load(SeqCst)
    }
}

/// Answers the requests of one connection, until either side ends it.
fn serve(stream: impl Read + Write, handler: &Handler) {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream) {
        let reply = handler(&request);
        if stream.get_mut().write_all(&reply.bytes).is_err() || reply.hang_up {
            return;
        }
    }
}

fn read_request(stream: &mut impl BufRead) -> Option<Request> {
    let line = |stream: &mut dyn BufRead| stream.lines().next()?.ok();
    let first = line(stream)?;
    let mut words = first.split(' ').map(str::to_owned);
    let mut request =
        Request { method: words.next()?, path: words.next()?, headers: Vec::new(), body: Vec::new() };
    while let Some((name, value)) = line(stream)?.split_once(": ") {
        request.headers.push((name.to_lowercase(), value.to_owned()));
    }
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_end(&mut request.body).ok()?;
    while request.header("transfer-encoding").is_some() {
        let length = u64::from_str_radix(&line(stream)?, 16).ok()?;
        stream.take(length).read_to_end(&mut request.body).ok()?;
        line(stream)?;
        if length == 0 {
            break;
        }
    }
    Some(request)
}
