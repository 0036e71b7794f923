//! Where the program's own logs and traces go.
//!
//! The host's crates log through `tracing`, and `main` sets up one of two subscribers before a command
//! starts. Both write to standard error. What guests log during a command is not handled here, but by
//! the [`Screen`](crate::show::Screen).
//!
//! A command that a person runs shows warnings as plain lines. `serve` and `worker` are services, whose
//! logs a machine collects, so they write one JSON object for each event. A service also exports its
//! spans over OTLP, if OpenTelemetry's standard variables name a collector. Without one, no span is even
//! made, so tracing costs a call nothing.

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::show::Verbosity;

/// The target of every event and span of the host's crates begins with this.
const OWN_TARGETS: &str = "sluicegate";
const SERVICE_NAME: &str = "sluicegate";

type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

pub fn init_for_command(verbosity: Verbosity) {
    let filter = if verbosity.verbose {
        Targets::new().with_target(OWN_TARGETS, Level::DEBUG).with_default(Level::WARN)
    } else {
        Targets::new().with_target(OWN_TARGETS, Level::WARN).with_default(Level::ERROR)
    };
    let plain_lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .without_time()
        .with_target(false);
    tracing_subscriber::registry().with(plain_lines.with_filter(filter)).init();
}

/// Gives the exporter of traces, if there is a collector. Keep it until the service has ended.
pub fn init_for_service(verbosity: Verbosity) -> anyhow::Result<Option<TraceExporter>> {
    let exporter = TraceExporter::from_environment()?;
    // This is a list because a layer that is `None` would still have every span made.
    let mut layers = vec![json_lines(verbosity)];
    if let Some(exporter) = &exporter {
        layers.push(exporter.layer());
    }
    tracing_subscriber::registry().with(layers).init();
    Ok(exporter)
}

fn json_lines(verbosity: Verbosity) -> BoxedLayer {
    let level = match verbosity {
        Verbosity { verbose: true, .. } => Level::DEBUG,
        Verbosity { quiet: true, .. } => Level::WARN,
        _ => Level::INFO,
    };
    let levels = Targets::new().with_target(OWN_TARGETS, level).with_default(Level::WARN);
    let no_spans = filter_fn(|metadata| metadata.is_event());
    tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_writer(std::io::stderr)
        .with_filter(levels.and(no_spans))
        .boxed()
}

/// Sends spans to a collector in batches, and sends the last of them when it is dropped.
pub struct TraceExporter {
    provider: SdkTracerProvider,
}

impl TraceExporter {
    fn from_environment() -> anyhow::Result<Option<Self>> {
        if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(None);
        }
        let mut resource = Resource::builder();
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name(SERVICE_NAME);
        }
        let exporter = SpanExporter::builder().with_http().build()?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Ok(Some(Self { provider }))
    }

    fn layer(&self) -> BoxedLayer {
        tracing_opentelemetry::layer()
            .with_tracer(self.provider.tracer(SERVICE_NAME))
            .with_location(false)
            .with_threads(false)
            .with_filter(Targets::new().with_target(OWN_TARGETS, Level::INFO))
            .boxed()
    }
}

impl Drop for TraceExporter {
    fn drop(&mut self) {
        // If the collector is away, that has been logged already.
        let _ = self.provider.shutdown();
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
