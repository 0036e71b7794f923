//! What the server says about itself: its health, usage, metrics and description.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::Json;
use axum::extract::State;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use sluicegate_store::hosting::Tenants;

use crate::api::Api;
use crate::api::extract::{Anyone, AsOperator, AsTenant, scope};
use crate::api::media::{AnyJson, OpenMetrics};
use crate::api::problem::Problem;
use crate::api::response::Raw;
use crate::failures::disk_failure;
use crate::tenant::UsageInfo;

/// A metric that has a value for each tenant.
struct TenantMetric {
    name: &'static str,
    help: &'static str,
    value: fn(&UsageInfo) -> f64,
}

const COUNTERS: [TenantMetric; 6] = [
    TenantMetric {
        name: "tenant_cpu_seconds",
        help: "Time on a processor",
        value: |info| info.usage.cpu_seconds,
    },
    TenantMetric {
        name: "tenant_memory_byte_seconds",
        help: "Each activity's peak memory times its lifetime",
        value: |info| info.usage.memory_byte_seconds,
    },
    TenantMetric {
        name: "tenant_read_bytes",
        help: "Bytes that activities read from pipes",
        value: |info| info.usage.bytes_in as f64,
    },
    TenantMetric {
        name: "tenant_written_bytes",
        help: "Bytes that activities wrote to pipes",
        value: |info| info.usage.bytes_out as f64,
    },
    TenantMetric {
        name: "tenant_runs",
        help: "Calls, and attempts at steps",
        value: |info| info.usage.runs as f64,
    },
    TenantMetric {
        name: "tenant_failures",
        help: "Calls and attempts that failed",
        value: |info| info.usage.failures as f64,
    },
];

const GAUGES: [TenantMetric; 4] = [
    TenantMetric {
        name: "tenant_memory_bytes",
        help: "The memory of guests and pipes",
        value: |info| info.memory_bytes as f64,
    },
    TenantMetric {
        name: "tenant_storage_bytes",
        help: "What is stored",
        value: |info| info.storage_bytes as f64,
    },
    TenantMetric {
        name: "tenant_running",
        help: "Calls and recorded runs that are under way",
        value: |info| info.running.into(),
    },
    TenantMetric {
        name: "tenant_unfinished",
        help: "Recorded runs that have not ended",
        value: |info| info.unfinished.into(),
    },
];

pub(crate) async fn health(_: Anyone, State(api): State<Arc<Api>>) -> Result<Raw<AnyJson>, Problem> {
    Tenants::of(&api.shared.store).check_readable()?;
    Ok(Raw::new(r#"{"status":"ok"}"#))
}

pub(crate) async fn openapi(_: Anyone, State(api): State<Arc<Api>>) -> Raw<AnyJson> {
    Raw::new(api.openapi_json.clone())
}

pub(crate) async fn usage(tenant: AsTenant<scope::Read>) -> Json<UsageInfo> {
    Json(tenant.usage())
}

pub(crate) async fn metrics(
    _: AsOperator<scope::Read>,
    State(api): State<Arc<Api>>,
) -> Result<Raw<OpenMetrics>, Problem> {
    // The registry is made for each request, so that a tenant that has been removed leaves no series behind.
    let mut registry = Registry::with_prefix("sluicegate");
    api.metrics.register(&mut registry);
    let usages: Vec<UsageInfo> = api.tenants.all()?.iter().map(|tenant| tenant.usage()).collect();
    register_usage(&mut registry, &usages);

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(disk_failure)?;
    Ok(Raw::new(text))
}

fn register_usage(registry: &mut Registry, usages: &[UsageInfo]) {
    let label = |info: &UsageInfo| [("tenant", info.tenant.clone())];
    for TenantMetric { name, help, value } in COUNTERS {
        let family = Family::<_, Counter<f64, AtomicU64>>::default();
        for info in usages {
            family.get_or_create(&label(info)).inc_by(value(info));
        }
        registry.register(name, help, family);
    }
    for TenantMetric { name, help, value } in GAUGES {
        let family = Family::<_, Gauge<f64, AtomicU64>>::default();
        for info in usages {
            family.get_or_create(&label(info)).set(value(info));
        }
        registry.register(name, help, family);
    }
}
