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
use std::time::{Duration, SystemTime};

pub use ::http::request::Builder;
pub use ::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{self as wasi, ErrorCode};
use wasip2::io::streams::{InputStream, OutputStream, StreamError};

use crate::{Blame, Error, Result};

/// How much of a request's body is read and sent at a time.
const CHUNK_BYTES: usize = 64 << 10;
/// How much of a refusal's body is quoted in the error.
const QUOTED_BYTES: u64 = 500;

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
    let outgoing = outgoing_request(&head)?;
    let failed = |code| request_error(&head.uri, code);

    // The first chunk is read ahead, because a request with no content must be given no body at all.
    let mut chunk = vec![0; CHUNK_BYTES];
    let mut count = content.read(&mut chunk)?;
    let body = if count > 0 { outgoing.body().ok() } else { None };
    let pending = outgoing_handler::handle(outgoing, None).map_err(failed)?;

    if let Some(body) = body {
        let stream = body.write().map_err(|()| invalid_request("body"))?;
        while count > 0 {
            if write_all(&stream, &chunk[..count]).is_err() {
                // The server has stopped reading, and its response says why.
                break;
            }
            count = content.read(&mut chunk)?;
        }
        drop(stream);
        let all_was_sent = count == 0;
        if all_was_sent {
            wasi::OutgoingBody::finish(body, None).map_err(failed)?;
        }
    }

    let incoming = wait_for_response(&pending).map_err(failed)?;
    convert_response(&incoming)
}

fn outgoing_request(head: &::http::request::Parts) -> Result<wasi::OutgoingRequest> {
    let headers: Vec<_> =
        head.headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    let headers = wasi::Fields::from_list(&headers).map_err(|_| invalid_request("header"))?;
    let scheme = match head.uri.scheme_str() {
        Some("https") => wasi::Scheme::Https,
        Some("http") => wasi::Scheme::Http,
        _ => return Err(invalid_request("URL: it must begin with http:// or https://")),
    };
    let method = wasi::Method::Other(head.method.to_string());
    let authority = head.uri.authority().map(|authority| authority.as_str());
    let path = head.uri.path_and_query().map(|path| path.as_str());

    let request = wasi::OutgoingRequest::new(headers);
    request.set_method(&method).map_err(|()| invalid_request("method"))?;
    request.set_scheme(Some(&scheme)).map_err(|()| invalid_request("URL"))?;
    request.set_authority(authority).map_err(|()| invalid_request("URL"))?;
    request.set_path_with_query(path).map_err(|()| invalid_request("URL"))?;
    Ok(request)
}

fn wait_for_response(pending: &wasi::FutureIncomingResponse) -> Result<wasi::IncomingResponse, ErrorCode> {
    pending.subscribe().block();
    match pending.get() {
        Some(Ok(outcome)) => outcome,
        // It is not ready, or was taken already. Neither can be so after one wait.
        None | Some(Err(())) => Err(ErrorCode::InternalError(None)),
    }
}

fn convert_response(incoming: &wasi::IncomingResponse) -> Result<Response<Body>> {
    let mut response = Response::builder().status(incoming.status());
    for (name, value) in incoming.headers().entries() {
        response = response.header(name, value);
    }
    let already_taken = |()| Error::processing("http-failed", "the response's body was taken already");
    let body = incoming.consume().map_err(already_taken)?;
    let stream = body.stream().map_err(already_taken)?;
    response.body(Body { stream, _body: body }).or_processing("http-failed")
}

/// Passes a 2xx response on. 408, 429 and 5xx become temporary errors that honour `Retry-After`,
/// and any other status a user error.
pub fn check_status(response: Response<Body>) -> Result<Response<Body>> {
    if response.status().is_success() { Ok(response) } else { Err(status_error(response)) }
}

fn status_error(response: Response<impl Read>) -> Error {
    let status = response.status();
    let delay = retry_delay(response.headers());

    let mut start_of_body = Vec::new();
    // The body only adds detail to an error that is certain, so a failure to read it is ignored.
    let _ = response.into_body().take(QUOTED_BYTES).read_to_end(&mut start_of_body);
    let message = match String::from_utf8_lossy(&start_of_body).trim() {
        "" => format!("the server answered {status}"),
        quoted => format!("the server answered {status}: {quoted}"),
    };

    let is_temporary = status.is_server_error()
        || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    let mut error = if is_temporary {
        Error::temporary("http-status", message)
    } else {
        Error::user("http-status", message)
    };
    if let Some(delay) = delay {
        error = error.retry_after(delay);
    }
    error.with_details(serde_json::json!({ "status": status.as_u16() }))
}

/// Reads `Retry-After`, which is a number of seconds or a date.
fn retry_delay(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = httpdate::parse_http_date(value).ok()?;
    date.duration_since(SystemTime::now()).ok()
}

fn write_all(stream: &OutputStream, mut bytes: &[u8]) -> Result<(), StreamError> {
    while !bytes.is_empty() {
        stream.subscribe().block();
        let room = usize::try_from(stream.check_write()?).unwrap_or(usize::MAX);
        let (now, later) = bytes.split_at(room.min(bytes.len()));
        stream.write(now)?;
        bytes = later;
    }
    Ok(())
}

fn invalid_request(part: &str) -> Error {
    Error::user("invalid-request", format_args!("the request has an invalid {part}"))
}

/// Says whose fault it is that a request got no response.
fn request_error(uri: &Uri, code: ErrorCode) -> Error {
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
        if into.is_empty() {
            return Ok(0);
        }
        loop {
            match self.stream.blocking_read(into.len() as u64) {
                // WASI may give nothing before the end, which `std::io` would take for the end.
                Ok(bytes) if bytes.is_empty() => continue,
                Ok(bytes) => return bytes.as_slice().read(into),
                Err(StreamError::Closed) => return Ok(0),
                Err(StreamError::LastOperationFailed(_)) => {
                    return Err(Error::temporary("connection-failed", "the response was cut off").into());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn error_for(status: u16, body: &str) -> Error {
        status_error(Response::builder().status(status).body(body.as_bytes()).unwrap())
    }

    #[test]
    fn only_a_status_that_may_pass_is_temporary() {
        for status in [408, 429, 500, 503] {
            assert_eq!(error_for(status, "").kind(), ErrorKind::Temporary);
        }
        for status in [301, 400, 404] {
            assert_eq!(error_for(status, "").kind(), ErrorKind::User);
        }
    }

    #[test]
    fn the_start_of_the_body_is_quoted() {
        assert_eq!(error_for(404, " \n").message(), "the server answered 404 Not Found");
        assert_eq!(error_for(404, "no such id\n").message(), "the server answered 404 Not Found: no such id");
        assert_eq!(error_for(404, &"x".repeat(9000)).message().matches('x').count(), 500);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_that_is_still_to_come() {
        let delay =
            |value: &str| retry_delay(&HeaderMap::from_iter([(header::RETRY_AFTER, value.parse().unwrap())]));
        assert_eq!(delay("7"), Some(Duration::from_secs(7)));
        assert!(delay("Fri, 31 Dec 9999 23:59:59 GMT").is_some());
        assert_eq!(delay("Sun, 06 Nov 1994 08:49:37 GMT"), None);
        assert_eq!(delay("soon"), None);
    }
}
