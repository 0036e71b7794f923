//! Accepting connections, and ending them so that a client is never misled.

use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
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

use crate::host::{Commons, descriptor_share};

/// How long a connection may be without a request, or take over a request's head.
const IDLE: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(2);

/// Listens on `HOST:PORT`, with room for a burst of connections.
pub async fn bind(address: &str) -> std::io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::NotFound)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

pub(crate) async fn accept(listener: TcpListener, router: Router, commons: &Commons) {
    let places = Arc::new(Semaphore::new(descriptor_share() / 2));
    while let Ok(place) = places.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, _)) => {
                // A token of its own, so that connections do not contend for one.
                let served =
                    commons.tasks.track_future(serve(stream, router.clone(), commons.draining.child_token()));
                tokio::spawn(async move { (served.await, place) });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn serve(mut stream: TcpStream, router: Router, draining: CancellationToken) {
    // Without it, answers only come later.
    let _ = stream.set_nodelay(true);
    let (router, has_no_chunks) = (TowerToHyperService::new(router), AtomicBool::new(false));
    let left_unread = Arc::new(AtomicBool::new(false));
    let service = service_fn(|request: hyper::Request<_>| {
        has_no_chunks.store(request.version() == Version::HTTP_10, Relaxed);
        let (response, left_unread) =
            (router.call(request.map(|body| Watched(body, left_unread.clone()))), &left_unread);
        response.map_ok(|mut response| {
            // hyper closes such a connection without saying so, and the client would send another request on it.
            if left_unread.load(Relaxed) {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        })
    });
    let Ok(watched) = stream.as_fd().try_clone_to_owned() else { return };
    let is_whole = {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(128 << 10);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(&mut stream), service));
        let serve = async {
            if let Some(served) = draining.run_until_cancelled(&mut connection).await {
                return served.is_ok();
            }
            connection.as_mut().graceful_shutdown();
            connection.await.is_ok()
        };
        tokio::select! {
            biased;
            is_whole = serve => is_whole,
            () = hang_up(watched) => false,
        }
    };
    match is_whole {
        // HTTP/1.0 ends a whole body by closing, so only a reset shows that this one is cut short.
        false if has_no_chunks.load(Relaxed) => drop(stream.set_zero_linger()),
        false => {}
        // Closing on a body that is still coming would reset the connection, and lose the refusal of it.
        true => {
            let mut nowhere = tokio::io::sink();
            drop(
                draining
                    .run_until_cancelled(tokio::time::timeout(
                        LINGER,
                        tokio::io::copy(&mut stream, &mut nowhere),
                    ))
                    .await,
            );
        }
    }
}

/// Waits until the client has gone. hyper sees that only when it reads, and it does not read while
/// a body is waiting for a run that takes no more of it.
async fn hang_up(socket: OwnedFd) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if poll(&mut [PollFd::new(&socket, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1) {
            return;
        }
    }
}

/// A request's body, which notes if it is dropped while some of it is still to come.
struct Watched(Incoming, Arc<AtomicBool>);

impl Body for Watched {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        while !self.0.is_end_stream() {
            match Pin::new(&mut self.0).poll_frame(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Some(Ok(_))) => {}
                Poll::Ready(None) => break,
                _ => return self.1.store(true, Relaxed),
            }
        }
    }
}
