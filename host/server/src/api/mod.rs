//! The HTTP API. [`routes`] lists every path, and is the place to start reading.
//!
//! # A request's way through the server
//!
//! 1. The router finds the handler. If there is none, it answers 404 or 405.
//! 2. The one layer, in [`middleware`], starts the clock.
//! 3. The handler's first argument says [who may use it](extract::access), and admits the request. It
//!    refuses an unknown token (401), the wrong kind of token (403), a tenant that is over its rate
//!    (429), a path that is not UTF-8 (400), too narrow a scope (403), and a tenant that has too many
//!    requests under way (429), in that order.
//! 4. The other arguments [extract] what was sent, from left to right.
//! 5. The handler calls a method of the `Tenant` or of the directory, and returns a typed [response] or
//!    a [`Problem`].
//! 6. The layer frees what the request held, hides the host's paths, delays a flood of refusals, and
//!    counts the request.
//!
//! # Adding a route
//!
//! Write an `async fn` in [`handlers`] whose first argument is `AsTenant<…>`, `AsOperator<…>` or
//! `Anyone`, and add its path to [`routes`] with `api_route`. Its entry in `/openapi.json` and its metrics follow from
//! that. A server with a route that does not say who may use it refuses to start.

mod console;
mod docs;
mod extract;
mod handlers;
mod host_paths;
mod media;
mod metrics;
mod middleware;
mod paging;
mod problem;
mod response;
mod routes;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use bytes::Bytes;
use sluicegate_runtime::{Code, Failure};

use self::metrics::RequestMetrics;
use self::problem::Problem;
use crate::live_tenants::LiveTenants;
use crate::server::Shared;

/// The router's state.
pub(crate) struct Api {
    shared: Arc<Shared>,
    tenants: Arc<LiveTenants>,
    metrics: RequestMetrics,
    openapi_json: Bytes,
}

pub(crate) fn router(shared: Arc<Shared>, tenants: Arc<LiveTenants>) -> Router {
    let (router, openapi) = docs::describe(routes::all);
    let metrics = RequestMetrics::for_routes_of(&openapi);
    let api = Arc::new(Api { shared, tenants, metrics, openapi_json: docs::to_json(openapi) });
    router
        .route_layer(from_fn_with_state(api.clone(), middleware::around_handler))
        .with_state(api)
        .merge(console::routes())
        .fallback(async || no_handler(Code::NotFound, "there is no such route"))
        .method_not_allowed_fallback(async || {
            no_handler(Code::MethodNotAllowed, "this route has no such method")
        })
}

fn no_handler(code: Code, message: &str) -> Problem {
    Failure::of(code, message).hint("/openapi.json lists the routes, and none ends with a slash").into()
}
