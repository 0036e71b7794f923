//! Counting and timing requests by route.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use aide::openapi::OpenApi;
use axum::http::{Method, StatusCode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type RouteLabel = [(&'static str, Arc<str>); 1];
type StatusLabel = [(&'static str, u16); 1];

pub(super) struct RequestMetrics {
    answers: Family<(RouteLabel, StatusLabel), Counter>,
    durations: Family<RouteLabel, Histogram>,
    /// The routes of each path, one for each of its methods.
    routes: HashMap<String, Vec<Route>>,
}

struct Route {
    method: Method,
    /// Such as `GET /v1/runs/{id}`. It is the route's pattern, so no client can add to the labels.
    label: RouteLabel,
    duration: Histogram,
}

impl RequestMetrics {
    pub(super) fn for_routes_of(openapi: &OpenApi) -> Self {
        let durations: Family<RouteLabel, Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0001, 4.0, 10)));
        let mut routes: HashMap<String, Vec<Route>> = HashMap::new();
        for (path, method, _) in openapi.operations() {
            let method: Method = method.to_uppercase().parse().expect("OpenAPI has only HTTP's methods");
            let label = [("route", format!("{method} {path}").into())];
            let duration = durations.get_or_create_owned(&label);
            routes.entry(path.to_owned()).or_default().push(Route { method, label, duration });
        }
        Self { answers: Family::default(), durations, routes }
    }

    /// Counts an answer. `path` is the pattern that the router matched.
    pub(super) fn record(&self, method: &Method, path: &str, status: StatusCode, duration: Duration) {
        // The handler for GET also answers HEAD.
        let method = if method == Method::HEAD { &Method::GET } else { method };
        let Some(routes) = self.routes.get(path) else { return };
        let Some(route) = routes.iter().find(|route| route.method == method) else { return };
        self.answers.get_or_create(&(route.label.clone(), [("status", status.as_u16())])).inc();
        route.duration.observe(duration.as_secs_f64());
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register("http_requests", "Requests that were answered", self.answers.clone());
        registry.register("http_request_seconds", "The time until an answer began", self.durations.clone());
    }
}
