//! Uploading a component, as the machine's own user.

use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::json;
use sluicegate_runtime::registry::SCHEME;
use sluicegate_runtime::{Component, Runtime, Wasm};
use sluicegate_workflow::Failure;

use crate::artifact::{Artifact, WASM_MEDIA_TYPE};
use crate::user::{Session, to_failure};

const CONFIG_MEDIA_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// Uploads a component to `oci://…`, once `runtime` has checked it, and returns the reference that pins it.
pub async fn push(runtime: &Runtime, wasm: &Wasm, name: &str) -> Result<String, Failure> {
    let component = runtime.component(wasm).await?;
    let artifact = Artifact::parse(name)?;
    let Session { client, auth, .. } = Session::new(&artifact)?;

    let config = config_of(&component, wasm);
    let layers = [layer_of(&component, wasm)];
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
        ..OciImageManifest::build(&layers, &config, None)
    };

    let reference = &artifact.reference;
    let failed = |error| to_failure(&artifact, &error);
    client.push(reference, &layers, config, &auth, Some(manifest)).await.map_err(failed)?;
    let digest = client.fetch_manifest_digest(reference, &auth).await.map_err(failed)?;
    Ok(format!("{SCHEME}{}/{}@{digest}", reference.registry(), reference.repository()))
}

/// What the layout has other tools read to learn about a component without downloading it.
fn config_of(component: &Component, wasm: &Wasm) -> Config {
    let export = if component.is_agent() {
        "sluicegate:activity/consumer@1.0.0"
    } else {
        "sluicegate:activity/stage@1.0.0"
    };
    let config = json!({
        "created": jiff::Timestamp::now(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [wasm.digest().to_string()],
        "component": { "exports": [export], "imports": component.imports() },
    });
    Config::new(config.to_string(), CONFIG_MEDIA_TYPE.to_owned(), None)
}

/// The title is the name that other tools give to the file when they pull it.
fn layer_of(component: &Component, wasm: &Wasm) -> ImageLayer {
    let title = format!("{}.wasm", component.description().name);
    let annotations = [("org.opencontainers.image.title".to_owned(), title)];
    ImageLayer::new(wasm.bytes().clone(), WASM_MEDIA_TYPE.to_owned(), Some(annotations.into()))
}
