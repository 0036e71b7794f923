//! Outgoing `wasi:http`, to granted origins only.
//!
//! A guest has no sockets. It hands the host a request, and the host sends it with a client from
//! [`Network`], which checks the origin and every address that its name resolves to. A redirect is
//! handed back like any other response, so the request that follows it is checked too.
//!
//! A request that is refused fails with WASI's own error, and the reason is noted as a denial. Bodies
//! stream in both directions, and the guest's store owns them, so a request ends when its guest does.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sluicegate_workflow::{Code, Failure};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi_http::p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks, WasiHttpView};

use super::{ActivityState, Guest};
use crate::budget::{Reservation, ResourcePool};
use crate::net::cause;
use crate::{Network, limits};

const LONGEST_METHOD: usize = 64;

type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    // wasmtime bounds every other part of a request that it keeps in the host's memory.
    linker.instance("wasi:http/types@0.2.12")?.func_wrap(
        "[method]outgoing-request.set-method",
        |mut store: StoreContextMut<'_, Guest>, (request, method): (Resource<OutgoingRequest>, Method)| {
            match method {
                Method::Other(name) if name.len() > LONGEST_METHOD => Ok((Err(()),)),
                method => Ok((store.data_mut().http().set_method(request, method)?,)),
            }
        },
    )
}

pub(super) struct HttpRequests {
    activity: Arc<ActivityState>,
    network: Arc<Network>,
    descriptors: Arc<ResourcePool>,
    /// Each open request holds a clone.
    open: Arc<()>,
}

/// What a request holds until its response has been read or dropped.
struct RequestSlot {
    _open: Arc<()>,
    _descriptor: Reservation,
}

impl HttpRequests {
    pub(super) fn new(
        activity: &Arc<ActivityState>,
        network: &Arc<Network>,
        descriptors: &Arc<ResourcePool>,
    ) -> Self {
        Self {
            activity: activity.clone(),
            network: network.clone(),
            descriptors: descriptors.clone(),
            open: Arc::new(()),
        }
    }

    /// Checks a request against the grants and the limits.
    fn admit(&self, request: http::Request<WasiBody>) -> Result<Admitted, Error> {
        let (parts, body) = request.into_parts();
        // This one parse decides both what is checked and where the request goes.
        let url = url::Url::parse(&parts.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let decompress = false;
        let client = self
            .network
            .client(&url, &self.activity.settings.grants, decompress)
            .map_err(|refusal| self.deny(&refusal, Error::HttpRequestDenied))?;
        if parts.method == http::Method::CONNECT {
            let refusal = Failure::of(Code::NotPermitted, "guests cannot open tunnels");
            return Err(self.deny(&refusal, Error::HttpRequestDenied));
        }
        let slot = self.take_slot().map_err(|refusal| self.deny(&refusal, Error::ConnectionLimitReached))?;
        let mut request = reqwest::Request::new(parts.method, url);
        *request.headers_mut() = parts.headers;
        *request.body_mut() = Some(reqwest::Body::wrap(RequestBody { body: Mutex::new(body) }));
        Ok(Admitted { client, request, slot })
    }

    fn take_slot(&self) -> Result<RequestSlot, Failure> {
        let open_requests = Arc::strong_count(&self.open) - 1;
        if open_requests >= limits::OPEN_REQUESTS {
            let message = format!("it has more than {} requests open", limits::OPEN_REQUESTS);
            return Err(Failure::of(Code::HandleLimit, message));
        }
        let mut descriptor = self.descriptors.reservation();
        descriptor.grow(1)?;
        Ok(RequestSlot { _open: self.open.clone(), _descriptor: descriptor })
    }

    /// Notes why a request is refused, and passes on the error that the guest gets.
    fn deny(&self, refusal: &Failure, error: Error) -> Error {
        self.activity.deny(refusal);
        error
    }
}

/// A request that may be sent.
struct Admitted {
    client: reqwest::Client,
    request: reqwest::Request,
    slot: RequestSlot,
}

impl WasiHttpHooks for HttpRequests {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Completion), Error>> + Send> {
        let admitted = self.admit(request);
        let activity = self.activity.clone();
        let options = options.unwrap_or_default();
        Box::new(async move {
            let Admitted { client, request, slot } = admitted?;
            let head_timeout = options
                .first_byte_timeout
                .unwrap_or(Duration::MAX)
                .saturating_add(options.connect_timeout.unwrap_or_default());
            let response = match tokio::time::timeout(head_timeout, client.execute(request)).await {
                Ok(Ok(response)) => http::Response::from(response),
                Ok(Err(error)) => return Err(for_guest(&error, &activity)),
                Err(_) => return Err(Error::HttpResponseTimeout),
            };
            let idle_timeout = options.between_bytes_timeout;
            let response = response
                .map(|body| ResponseBody { body, idle_timeout, timer: None, _slot: slot }.boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Completion))
        })
    }
}

/// WASI's name for what went wrong with a request.
fn for_guest(error: &reqwest::Error, activity: &ActivityState) -> Error {
    if let Some(refusal) = Network::refusal(error) {
        if refusal.kind == sluicegate_workflow::ErrorKind::Temporary {
            return Error::DnsError { rcode: Some(refusal.message.clone()), info_code: None };
        }
        activity.deny(&refusal);
        return Error::DestinationIpProhibited;
    }
    match (cause::<rustls::Error>(error), cause::<io::Error>(error).map(io::Error::kind)) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => Error::TlsCertificateError,
        (Some(_), _) => Error::TlsProtocolError,
        (_, Some(io::ErrorKind::ConnectionRefused)) => Error::ConnectionRefused,
        _ if error.is_timeout() => Error::ConnectionTimeout,
        _ if error.is_connect() => Error::DestinationUnavailable,
        _ => Error::ConnectionTerminated,
    }
}

/// Makes a request's body `Sync`, as reqwest wants it.
struct RequestBody {
    body: Mutex<WasiBody>,
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(self.body.get_mut()).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.lock().is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.lock().size_hint()
    }
}

struct ResponseBody {
    body: reqwest::Body,
    /// The longest wait for the next piece.
    idle_timeout: Option<Duration>,
    timer: Option<Pin<Box<tokio::time::Sleep>>>,
    _slot: RequestSlot,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.timer = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(|_| Error::HttpResponseIncomplete)));
        }
        let Some(idle_timeout) = self.idle_timeout else { return Poll::Pending };
        let timer = self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(idle_timeout)));
        ready!(timer.as_mut().poll(cx));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }
}
