//! What happens around every handler.
//!
//! This is a single layer, because each layer adds allocations to every call. It cannot admit a request
//! itself, since only the handler's signature says who may use the route. So it gives each request an
//! empty [`RequestClaims`], the extractor that admits the request fills that in, and the layer acts on it
//! once the handler has answered.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{Extensions, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OwnedSemaphorePermit;

use super::problem::Problem;
use super::{Api, host_paths};
use crate::failures::disk_failure;
use crate::tenant::Tenant;

/// Whose a request is, and what it holds of that tenant's limits.
#[derive(Default)]
pub(super) struct RequestClaims {
    pub(super) tenant: Option<Arc<Tenant>>,
    /// Held until the handler has answered.
    pub(super) request_slot: Option<OwnedSemaphorePermit>,
    /// Held until the answer has been sent, since it is in memory until then.
    pub(super) memory_slot: Option<OwnedSemaphorePermit>,
}

impl RequestClaims {
    pub(super) fn of(request: &Extensions) -> MutexGuard<'_, Self> {
        request.get::<Arc<Mutex<Self>>>().expect("every route of the API has the layer").lock()
    }
}

pub(super) async fn around_handler(
    State(api): State<Arc<Api>>,
    path: MatchedPath,
    mut request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let method = request.method().clone();
    let claims = Arc::new(Mutex::new(RequestClaims::default()));
    request.extensions_mut().insert(claims.clone());

    let mut response = next.run(request).await;

    let RequestClaims { tenant, request_slot, memory_slot } = std::mem::take(&mut *claims.lock());
    host_paths::finish_body(&mut response, &api.shared.directory);
    if let Some(slot) = memory_slot
        && response.status().is_success()
    {
        response = hold_until_sent(response, slot).await;
    }
    drop(request_slot);
    if response.status() == StatusCode::TOO_MANY_REQUESTS
        && let Some(delay) = tenant.and_then(|tenant| tenant.limits().count_refusal())
    {
        tokio::time::sleep(delay).await;
    }
    api.metrics.record(&method, path.as_str(), response.status(), began.elapsed());
    response
}

/// Ties `slot` to the bytes of the response's body. hyper takes those out of the body at once, and
/// keeps them for as long as a slow client takes to read them.
async fn hold_until_sent(response: Response, slot: OwnedSemaphorePermit) -> Response {
    let (head, body) = response.into_parts();
    match axum::body::to_bytes(body, usize::MAX).await {
        Ok(bytes) => {
            Response::from_parts(head, Bytes::from_owner(BytesWithSlot { bytes, _slot: slot }).into())
        }
        Err(error) => Problem::from(disk_failure(error)).into_response(),
    }
}

struct BytesWithSlot {
    bytes: Bytes,
    _slot: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for BytesWithSlot {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
