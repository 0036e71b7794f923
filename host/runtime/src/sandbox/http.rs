//! Outgoing `wasi:http`, to granted origins only.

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

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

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

pub(super) struct Requests {
    activity: Arc<ActivityState>,
    network: Arc<Network>,
    descriptors: Arc<ResourcePool>,
    /// Each open request holds a clone.
    open: Arc<()>,
}

/// What a request holds until its response has been read or dropped.
struct Slot {
    _open: Arc<()>,
    _descriptor: Reservation,
}

impl Requests {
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

    fn admit(
        &self,
        request: http::Request<WasiBody>,
    ) -> Result<(reqwest::Client, reqwest::Request, Slot), Error> {
        let refuse = |error: Error| move |refusal: Failure| (self.activity.deny(&refusal), error).1;
        let (parts, body) = request.into_parts();
        // This one parse decides both what is checked and where the request goes.
        let url = url::Url::parse(&parts.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
        let client = self
            .network
            .client(&url, &self.activity.settings.grants, false)
            .map_err(refuse(Error::HttpRequestDenied))?;
        if parts.method == http::Method::CONNECT {
            return Err(refuse(Error::HttpRequestDenied)(Failure::of(
                Code::NotPermitted,
                "guests cannot open tunnels",
            )));
        }
        let mut slot = Slot { _open: self.open.clone(), _descriptor: self.descriptors.reservation() };
        if Arc::strong_count(&self.open) > limits::OPEN_REQUESTS + 1 {
            let message = format!("it has more than {} requests open", limits::OPEN_REQUESTS);
            return Err(refuse(Error::ConnectionLimitReached)(Failure::of(Code::HandleLimit, message)));
        }
        slot._descriptor.grow(1).map_err(refuse(Error::ConnectionLimitReached))?;
        let mut outgoing = reqwest::Request::new(parts.method, url);
        *outgoing.headers_mut() = parts.headers;
        *outgoing.body_mut() = Some(reqwest::Body::wrap(Shared(Mutex::new(body))));
        Ok((client, outgoing, slot))
    }
}

impl WasiHttpHooks for Requests {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let (admitted, activity, options) =
            (self.admit(request), self.activity.clone(), options.unwrap_or_default());
        // The guest's store owns this future, so the request ends when the guest's time does.
        Box::new(async move {
            let (client, request, slot) = admitted?;
            let patience = options
                .first_byte_timeout
                .unwrap_or(Duration::MAX)
                .saturating_add(options.connect_timeout.unwrap_or_default());
            let response = tokio::time::timeout(patience, client.execute(request))
                .await
                .map_err(|_| Error::HttpResponseTimeout)?;
            let response = http::Response::from(response.map_err(|error| translate(&error, &activity))?);
            let patience = options.between_bytes_timeout;
            let response =
                response.map(|body| Incoming { body, patience, timer: None, _slot: slot }.boxed_unsync());
            Ok((response, Box::new(async { Ok(()) }) as Done))
        })
    }
}

fn translate(error: &reqwest::Error, activity: &ActivityState) -> Error {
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
struct Shared(Mutex<WasiBody>);

impl Body for Shared {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Pin::new(self.0.get_mut()).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.0.lock().is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.lock().size_hint()
    }
}

/// A response's body.
struct Incoming {
    body: reqwest::Body,
    patience: Option<Duration>,
    timer: Option<Pin<Box<tokio::time::Sleep>>>,
    _slot: Slot,
}

impl Body for Incoming {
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
        let Some(patience) = self.patience else { return Poll::Pending };
        ready!(self.timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience))).as_mut().poll(cx));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }
}
