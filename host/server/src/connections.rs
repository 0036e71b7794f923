//! Accepting connections, and closing them so that a client is never misled.
//!
//! Each connection is served by hyper on a task of its own. The server runs this loop itself, in place
//! of `axum::serve`, because calls stream in both directions, and so it matters how a connection ends:
//!
//! - A response that is cut short must not look whole. HTTP/1.1 shows that by leaving out the last
//!   chunk. HTTP/1.0 has no chunks, so the connection is reset.
//! - A request may be refused while its body is still arriving. Closing at once would reset the
//!   connection and lose the refusal, so the rest is read and discarded for a moment. The response also
//!   says `Connection: close`, so that the client sends no further request.
//! - A client that goes away must have its call terminated, even if nothing is reading from it.
//!
//! When the server drains, a connection finishes the request that is under way, and is then closed.

use std::os::fd::{AsFd, OwnedFd};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Version};
use bytes::Bytes;
use futures_util::TryFutureExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::server::{Shared, descriptor_share};

/// How long a connection may go without a request, or take to send a request's head.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of an unread body is discarded before its connection is closed.
const LINGER: Duration = Duration::from_secs(2);
const HANG_UP_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const ACCEPT_RETRY_PAUSE: Duration = Duration::from_millis(50);
const BACKLOG: u32 = 4096;
const MAX_BUFFER_BYTES: usize = 128 << 10;

/// Listens on `HOST:PORT`, with room for a burst of connections.
pub async fn bind(address: &str) -> std::io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Accepts connections until this future is dropped. Those that are open then stay open.
pub(crate) async fn accept(listener: TcpListener, router: Router, shared: &Shared) {
    // A connection holds two descriptors: its own, and a copy to watch for a hang-up.
    let slots = Arc::new(Semaphore::new(descriptor_share() / 2));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                // Each has a token of its own, so that connections do not contend for the lock of one.
                let draining = shared.draining.child_token();
                let connection = shared.tasks.track_future(serve(stream, router.clone(), draining));
                tokio::spawn(async move {
                    connection.await;
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_RETRY_PAUSE).await;
            }
        }
    }
}

/// How the last response on a connection ended.
enum Ending {
    Whole,
    CutShort,
}

async fn serve(mut stream: TcpStream, router: Router, draining: CancellationToken) {
    // If this fails, answers only come later.
    let _ = stream.set_nodelay(true);
    let Ok(socket_copy) = stream.as_fd().try_clone_to_owned() else { return };
    let is_http_10 = AtomicBool::new(false);
    let ending = tokio::select! {
        biased;
        ending = answer_requests(&mut stream, router, &draining, &is_http_10) => ending,
        () = wait_for_hang_up(socket_copy) => Ending::CutShort,
    };
    match ending {
        Ending::Whole => {
            let mut nowhere = tokio::io::sink();
            let discard = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere));
            draining.run_until_cancelled(discard).await;
        }
        Ending::CutShort if is_http_10.load(Relaxed) => {
            // This makes closing the socket a reset. If it fails, the client has gone already.
            let _ = stream.set_zero_linger();
        }
        Ending::CutShort => {}
    }
}

/// Speaks HTTP on `stream`, and notes in `is_http_10` the version of the latest request.
async fn answer_requests(
    stream: &mut TcpStream,
    router: Router,
    draining: &CancellationToken,
    is_http_10: &AtomicBool,
) -> Ending {
    let router = TowerToHyperService::new(router);
    let left_unread = Arc::new(AtomicBool::new(false));
    let service = service_fn(|request: hyper::Request<Incoming>| {
        is_http_10.store(request.version() == Version::HTTP_10, Relaxed);
        let request = request.map(|body| WatchedBody { body, left_unread: left_unread.clone() });
        let left_unread = &left_unread;
        router.call(request).map_ok(move |mut response| {
            // hyper closes such a connection without saying so.
            if left_unread.load(Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });

    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let outcome = match draining.run_until_cancelled(&mut connection).await {
        Some(outcome) => outcome,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if outcome.is_ok() { Ending::Whole } else { Ending::CutShort }
}

/// Waits until the client has gone. hyper sees that only when it reads, and it does not read while
/// a body is waiting for a run that takes no more of it.
async fn wait_for_hang_up(socket: OwnedFd) {
    let no_wait = Timespec::default();
    loop {
        tokio::time::sleep(HANG_UP_CHECK_INTERVAL).await;
        if poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], Some(&no_wait)) == Ok(1) {
            return;
        }
    }
}

/// A request's body, which sets `left_unread` if it is dropped while some of it is still to come.
struct WatchedBody {
    body: Incoming,
    left_unread: Arc<AtomicBool>,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for WatchedBody {
    fn drop(&mut self) {
        // What has arrived already is discarded, since a small body need not cost its connection.
        let mut cx = Context::from_waker(Waker::noop());
        while !self.body.is_end_stream() {
            match Pin::new(&mut self.body).poll_frame(&mut cx) {
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(None) => return,
                Poll::Ready(Some(Err(_))) | Poll::Pending => {
                    self.left_unread.store(true, Relaxed);
                    return;
                }
            }
        }
    }
}
