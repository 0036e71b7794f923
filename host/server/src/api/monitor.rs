//! The routes for health, usage and Prometheus.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sluicegate_store::hosting::Tenants;

use super::access::Needs;
use super::ask::{Ask, ForTenant};
use super::reply::{Reply, json};
use super::table::Table;
use crate::roster::disk_failure;
use crate::tenant::UsageInfo;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = [(&'static str, &'static str); 1];
type StatusLabel = [(&'static str, u16); 1];
type Measure = (&'static str, &'static str, fn(&UsageInfo) -> f64);

const COUNTERS: [Measure; 6] = [
    ("cpu_seconds", "Time on a processor", |info| info.usage.cpu_seconds),
    ("memory_byte_seconds", "Each activity's peak memory times its lifetime", |info| {
        info.usage.memory_byte_seconds
    }),
    ("read_bytes", "Bytes that activities read from pipes", |info| info.usage.bytes_in as f64),
    ("written_bytes", "Bytes that activities wrote to pipes", |info| info.usage.bytes_out as f64),
    ("runs", "Calls, and attempts at steps", |info| info.usage.runs as f64),
    ("failures", "Calls and attempts that failed", |info| info.usage.failures as f64),
];
const GAUGES: [Measure; 4] = [
    ("memory_bytes", "The memory of guests and pipes", |info| info.memory_bytes as f64),
    ("storage_bytes", "What is stored", |info| info.storage_bytes as f64),
    ("running", "Calls and recorded runs that are under way", |info| info.running.into()),
    ("unfinished", "Recorded runs that have not ended", |info| info.unfinished.into()),
];

/// The requests of every route.
pub(super) struct Traffic {
    answers: Family<(Labels, StatusLabel), Counter>,
    times: Family<Labels, Histogram>,
}

/// The requests of one route.
pub(super) struct RouteTraffic {
    all: Arc<Traffic>,
    labels: Labels,
    time: Histogram,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            answers: Family::default(),
            times: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0001, 4.0, 10))),
        }
    }
}

impl Traffic {
    pub(super) fn of(self: &Arc<Self>, route: &'static str) -> RouteTraffic {
        let labels = [("route", route)];
        RouteTraffic { all: self.clone(), labels, time: self.times.get_or_create_owned(&labels) }
    }
}

impl RouteTraffic {
    pub(super) fn count(&self, status: StatusCode, time: Duration) {
        self.all.answers.get_or_create(&(self.labels, [("status", status.as_u16())])).inc();
        self.time.observe(time.as_secs_f64());
    }
}

pub(super) fn routes(table: &mut Table) {
    let traffic = table.traffic.clone();
    table
        .open("GET /healthz", "Whether the server is up and can read its store", health)
        .gives_raw("application/json");
    table
        .tenant("GET /v1/usage", Needs::Read, "What the tenant has used, and its grants and quotas", usage)
        .gives::<UsageInfo>(&[200]);
    table
        .operator(
            "GET /metrics",
            Needs::Read,
            "Requests, and each tenant's usage, for Prometheus",
            move |ask| metrics(ask, traffic.clone()),
        )
        .gives_raw(OPEN_METRICS);
}

async fn health(ask: Ask<()>) -> Reply {
    Tenants::of(&ask.host.commons.store).check_readable()?;
    json(serde_json::json!({ "status": "ok" }))
}

async fn usage(ask: ForTenant) -> Reply {
    json(ask.who.usage())
}

async fn metrics(ask: Ask<()>, traffic: Arc<Traffic>) -> Reply {
    let (mut registry, mut text) = (Registry::with_prefix("sluicegate"), String::new());
    registry.register("http_requests", "Requests that were answered", traffic.answers.clone());
    registry.register("http_request_seconds", "The time until an answer began", traffic.times.clone());
    let tenants: Vec<UsageInfo> = ask.host.tenants()?.iter().map(|tenant| tenant.usage()).collect();
    let label = |info: &UsageInfo| [("tenant", info.tenant.clone())];
    for (name, help, read) in COUNTERS {
        let family = Family::<_, Counter<f64, AtomicU64>>::default();
        tenants.iter().for_each(|info| _ = family.get_or_create(&label(info)).inc_by(read(info)));
        registry.register(format!("tenant_{name}"), help, family);
    }
    for (name, help, read) in GAUGES {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        tenants.iter().for_each(|info| _ = family.get_or_create(&label(info)).set(read(info)));
        registry.register(format!("tenant_{name}"), help, family);
    }
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(disk_failure)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}
