//! A small blocking HTTP client, for origins that `allow.net` grants. It needs the `http` feature.
//!
//! ```no_run
//! # fn main() -> sluicegate_sdk::Result {
//! use sluicegate_sdk::http::{self, Request};
//!
//! let response = http::send(Request::get("https://api.example.com/rates").body(std::io::empty())?)?;
//! let rates = std::io::read_to_string(http::check_status(response)?.into_body())?;
//! # Ok(()) }
//! ```

use std::io::{self, Read};
use std::time::Duration;

pub use ::http::request::Builder;
pub use ::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{self as wasi, ErrorCode};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use crate::{Blame, Error, Result};

/// The body of a response. If it is cut off, reading it is a temporary error.
pub struct Body {
    // A stream must be dropped before the body that it belongs to.
    stream: InputStream,
    _body: wasi::IncomingBody,
}

/// Sends a request, streaming its body, and waits for the head of the response.
///
/// It follows no redirect. A connection that fails is a temporary error, and an origin that is not
/// granted is a user error.
pub fn send(request: Request<impl Read>) -> Result<Response<Body>> {
    let (head, mut content) = request.into_parts();
    let invalid =
        |what: &str| Error::user("invalid-request", format_args!("the request has an invalid {what}"));
    let headers: Vec<_> =
        head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    let outgoing =
        wasi::OutgoingRequest::new(wasi::Fields::from_list(&headers).map_err(|_| invalid("header"))?);
    let scheme = match head.uri.scheme_str() {
        Some("https") => wasi::Scheme::Https,
        Some("http") => wasi::Scheme::Http,
        _ => return Err(invalid("URL: it must begin with http:// or https://")),
    };
    outgoing.set_method(&wasi::Method::Other(head.method.to_string())).map_err(|()| invalid("method"))?;
    outgoing
        .set_scheme(Some(&scheme))
        .and_then(|()| outgoing.set_authority(head.uri.authority().map(|authority| authority.as_str())))
        .and_then(|()| outgoing.set_path_with_query(head.uri.path_and_query().map(|path| path.as_str())))
        .map_err(|()| invalid("URL"))?;

    let failed = |code| failure(&head.uri, code);
    let mut chunk = vec![0; 64 << 10];
    let mut count = content.read(&mut chunk)?;
    let body = (count > 0).then(|| outgoing.body().ok()).flatten();
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;
    if let Some(body) = body {
        let stream = body.write().map_err(|()| invalid("body"))?;
        // If the server stops reading, its response says why.
        while count > 0 && write_all(&stream, &chunk[..count]).is_ok() {
            count = content.read(&mut chunk)?;
        }
        drop(stream);
        if count == 0 {
            wasi::OutgoingBody::finish(body, None).map_err(failed)?;
        }
    }
    pending.subscribe().block();
    let incoming =
        pending.get().and_then(Result::ok).unwrap_or(Err(ErrorCode::InternalError(None))).map_err(failed)?;

    let mut response = Response::builder().status(incoming.status());
    for (name, value) in incoming.headers().entries() {
        response = response.header(name, value);
    }
    let taken = || Error::processing("http-failed", "the response's body was taken already");
    let body = incoming.consume().map_err(|()| taken())?;
    response
        .body(Body { stream: body.stream().map_err(|()| taken())?, _body: body })
        .or_processing("http-failed")
}

/// Passes a 2xx response on. 408, 429 and 5xx become temporary errors that honour `Retry-After`,
/// and any other status a user error.
pub fn check_status(response: Response<Body>) -> Result<Response<Body>> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after =
        response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(delay);
    let mut start = Vec::new();
    // The body only adds detail to an error that is certain.
    let _ = response.into_body().take(500).read_to_end(&mut start);
    let said = String::from_utf8_lossy(&start);
    let message = format!(
        "the server answered {status}{}{}",
        if said.trim().is_empty() { "" } else { ": " },
        said.trim()
    );
    let passes = status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    let error =
        if passes { Error::temporary("http-status", message) } else { Error::user("http-status", message) };
    Err(retry_after
        .into_iter()
        .fold(error, Error::retry_after)
        .with_details(serde_json::json!({ "status": status.as_u16() })))
}

/// `Retry-After` is a number of seconds or a date.
fn delay(header: &str) -> Option<Duration> {
    let until_date =
        || httpdate::parse_http_date(header).ok()?.duration_since(std::time::SystemTime::now()).ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let room = bytes.len().min(stream.check_write()?.try_into().unwrap_or(usize::MAX));
        stream.write(&bytes[..room])?;
        bytes = &bytes[room..];
    }
    Ok(())
}

fn failure(uri: &Uri, code: ErrorCode) -> Error {
    let host = uri.host().unwrap_or_default();
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
            Error::user("not-granted", format_args!("the request to {host} is not permitted"))
        }
        ErrorCode::TlsCertificateError => {
            Error::processing("tls-failed", format_args!("the certificate of {host} is not trusted"))
        }
        ErrorCode::TlsProtocolError => {
            Error::processing("tls-failed", format_args!("{host} does not speak TLS"))
        }
        ErrorCode::HttpRequestUriInvalid | ErrorCode::HttpRequestBodySize(_) => {
            Error::user("invalid-request", format_args!("the request to {host} is not valid")).because(&code)
        }
        _ => {
            Error::temporary("connection-failed", format_args!("the request to {host} failed")).because(&code)
        }
    }
}

impl Read for Body {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while !into.is_empty() {
            match self.stream.blocking_read(into.len() as u64) {
                Ok(bytes) if bytes.is_empty() => {}
                Ok(bytes) => return bytes.as_slice().read(into),
                Err(StreamError::Closed) => break,
                Err(StreamError::LastOperationFailed(_)) => {
                    return Err(Error::temporary("connection-failed", "the response was cut off").into());
                }
            }
        }
        Ok(0)
    }
}
