//! Where the program's own logs and traces go.

use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::prelude::*;

/// For a command that a person runs: plain warnings.
pub fn plain(verbose: bool) {
    let (ours, others) = if verbose { (Level::DEBUG, Level::WARN) } else { (Level::WARN, Level::ERROR) };
    let filter = Targets::new().with_target("sluicegate", ours).with_default(others);
    let layer = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(false)
        .without_time()
        .with_target(false);
    tracing_subscriber::registry().with(layer.with_filter(filter)).init();
}

/// Sends the last traces when it is dropped.
pub struct Traces(Option<SdkTracerProvider>);

impl Drop for Traces {
    fn drop(&mut self) {
        // A collector that is away has been complained of already.
        let _ = self.0.take().map(|provider| provider.shutdown());
    }
}

/// For a server or a worker: JSON lines, and traces if OpenTelemetry's variables name a collector.
pub fn service(quiet: bool, verbose: bool) -> anyhow::Result<Traces> {
    let level = if verbose {
        Level::DEBUG
    } else if quiet {
        Level::WARN
    } else {
        Level::INFO
    };
    let events = Targets::new()
        .with_target("sluicegate", level)
        .with_default(Level::WARN)
        .and(filter_fn(|site| site.is_event()));
    let logs = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false);

    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let provider = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        .into_iter()
        .any(is_set)
        .then(|| {
            let resource = if is_set("OTEL_SERVICE_NAME") {
                Resource::builder()
            } else {
                Resource::builder().with_service_name("sluicegate")
            };
            let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
            anyhow::Ok(
                SdkTracerProvider::builder()
                    .with_resource(resource.build())
                    .with_batch_exporter(exporter)
                    .build(),
            )
        });
    let provider = provider.transpose()?;
    let traces = provider.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("sluicegate"))
            .with_location(false)
            .with_threads(false);
        layer.with_filter(Targets::new().with_target("sluicegate", Level::INFO))
    });
    let logs = logs.with_writer(std::io::stderr).with_filter(events).boxed();
    // A layer that is `None` would still have every span made.
    tracing_subscriber::registry()
        .with([logs].into_iter().chain(traces.map(|layer| layer.boxed())).collect::<Vec<_>>())
        .init();
    Ok(Traces(provider))
}
