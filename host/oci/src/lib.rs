//! Components in OCI registries, in the CNCF layout for Wasm artifacts.
//!
//! ```
//! let runtime = sluicegate_runtime::Runtime::builder().registry(sluicegate_oci::OciRegistry).build()?;
//! # Ok::<(), sluicegate_runtime::Failure>(())
//! ```

mod fenced;

use std::time::Duration;

use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;
use sluicegate_workflow::{Code, Failure, Grants, Origin, Size};
use tokio::io::AsyncReadExt;

use self::fenced::Fenced;
use sluicegate_runtime::registry::{Access, Downloads, Registry, SCHEME};
use sluicegate_runtime::{Digest, Network, Runtime, Wasm};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// Fetches `oci://` references, with the credentials of `docker login` unless the runtime is confined.
pub struct OciRegistry;

#[async_trait::async_trait]
impl Registry for OciRegistry {
    async fn pull(&self, reference: &str, access: Access<'_>) -> Result<Wasm, Failure> {
        match access {
            Access::User(downloads) => pull(reference, downloads).await,
            Access::Confined { network, grants } => pull_granted(reference, network, grants).await,
        }
    }
}

struct Artifact<'a> {
    name: &'a str,
    reference: Reference,
}

impl<'a> Artifact<'a> {
    fn parse(name: &'a str) -> Result<Self, Failure> {
        let reference = name.strip_prefix(SCHEME).and_then(|rest| rest.parse().ok()).ok_or_else(|| {
            Failure::of(
                Code::InvalidReference,
                format!("`{name}` is not like `oci://registry/name:tag` or `oci://registry/name@sha256:…`"),
            )
        })?;
        Ok(Self { name, reference })
    }

    /// A registry on this machine is spoken to without TLS.
    fn is_local(&self) -> bool {
        let url = url::Url::parse(&format!("https://{}", self.reference.resolve_registry())).ok();
        url.as_ref().and_then(Origin::of).is_some_and(|origin| origin.is_loopback())
    }

    /// The layer that is the component.
    fn layer(&self, manifest: &[u8]) -> Result<OciDescriptor, Failure> {
        let layers = serde_json::from_slice::<OciImageManifest>(manifest).map(|manifest| manifest.layers);
        let layer = layers.unwrap_or_default().into_iter().find(|layer| layer.media_type == LAYER_TYPE);
        layer.ok_or_else(|| {
            Failure::of(Code::NotAnActivity, format!("`{}` is not a Wasm artifact", self.name))
        })
    }

    /// A client, and the credentials that `docker login` or `podman login` stored.
    fn connect(&self) -> Result<(Client, RegistryAuth), Failure> {
        let registry = self.reference.resolve_registry();
        let config = ClientConfig {
            protocol: if self.is_local() { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(Duration::from_secs(30)),
            read_timeout: Some(Duration::from_secs(120)),
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        let auth = match docker_credential::get_credential(registry)
            .or_else(|_| docker_credential::get_podman_credential(registry))
        {
            Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
            Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".to_owned(), token),
            Err(_) => RegistryAuth::Anonymous,
        };
        Ok((Client::try_from(config).map_err(|error| self.failed(&error))?, auth))
    }

    fn failed(&self, error: &OciDistributionError) -> Failure {
        use OciDistributionError::{
            AuthenticationFailure, IoError, RequestError, ServerError, UnauthorizedError,
        };
        let name = self.name;
        match error {
            AuthenticationFailure(_) | UnauthorizedError { .. } | ServerError { code: 401 | 403, .. } => {
                Failure::of(Code::RegistryRefused, format!("the registry refused access to `{name}`"))
                    .hint(format!("sign in with `docker login {}`", self.reference.registry()))
            }
            RequestError(_) | IoError(_) | ServerError { code: 429 | 500.., .. } => {
                Failure::of(Code::RegistryUnavailable, format!("cannot reach the registry of `{name}`"))
            }
            _ => Failure::of(
                Code::RegistryRefused,
                format!("the registry has no `{name}`, or will not take it"),
            ),
        }
        .because(error)
    }
}

/// Fetches a component. What is pinned by a digest and in the cache needs no network.
async fn pull(name: &str, downloads: Downloads<'_>) -> Result<Wasm, Failure> {
    let artifact = Artifact::parse(name)?;
    let pinned = artifact.reference.digest().map(str::parse::<Digest>).transpose()?;
    let cached = |digest| downloads.get(digest);
    let manifest = match pinned.and_then(cached) {
        Some(manifest) => manifest,
        None => {
            let (client, auth) = artifact.connect()?;
            let pulled = client.pull_manifest_raw(&artifact.reference, &auth, &[OCI_IMAGE_MEDIA_TYPE]).await;
            let manifest = pulled.map_err(|error| artifact.failed(&error))?.0.to_vec();
            pinned.iter().try_for_each(|pinned| pinned.verify(name, Digest::of(&manifest)))?;
            downloads.keep(&manifest);
            manifest
        }
    };
    let layer = &artifact.layer(&manifest)?;
    let digest: Digest = layer.digest.parse()?;
    if let Some(bytes) = cached(digest) {
        return Wasm::new(name, bytes);
    }

    let ((client, auth), mut bytes) = (artifact.connect()?, Vec::new());
    let download = async {
        client.auth(&artifact.reference, &auth, RegistryOperation::Pull).await?;
        let stream =
            client.pull_blob_stream(&artifact.reference, layer).await?.map_err(std::io::Error::other);
        Ok(tokio_util::io::StreamReader::new(stream)
            .take(Wasm::LARGEST.0 + 1)
            .read_to_end(&mut bytes)
            .await?)
    };
    download.await.map_err(|error| artifact.failed(&error))?;
    let wasm = Wasm::new(name, bytes)?;
    digest.verify(name, wasm.digest())?;
    downloads.keep(wasm.bytes());
    Ok(wasm)
}

/// Fetches a component for a tenant. The cache is not asked, since another may have filled it.
async fn pull_granted(name: &str, network: &Network, grants: &Grants) -> Result<Wasm, Failure> {
    let (artifact, client) = (Artifact::parse(name)?, Fenced { network, grants, token: Default::default() });
    let (reference, scheme) = (&artifact.reference, if artifact.is_local() { "http" } else { "https" });
    let url = |path: String| {
        url::Url::parse(&format!(
            "{scheme}://{}/v2/{}/{path}",
            reference.resolve_registry(),
            reference.repository()
        ))
        .map_err(|error| {
            Failure::of(Code::InvalidReference, format!("`{name}` is not valid")).because(&error)
        })
    };
    let version = reference.digest().or(reference.tag()).unwrap_or("latest");
    let manifest =
        client.get(&url(format!("manifests/{version}"))?, OCI_IMAGE_MEDIA_TYPE, Size::mib(4)).await?;
    reference
        .digest()
        .iter()
        .try_for_each(|pin| pin.parse::<Digest>()?.verify(name, Digest::of(&manifest)))?;
    let digest: Digest = artifact.layer(&manifest)?.digest.parse()?;
    let wasm =
        Wasm::new(name, client.get(&url(format!("blobs/{digest}"))?, LAYER_TYPE, Wasm::LARGEST).await?)?;
    digest.verify(name, wasm.digest()).map(|()| wasm)
}

/// Uploads a component to `oci://…`, once `runtime` has checked it, and returns the reference that pins it.
pub async fn push(runtime: &Runtime, wasm: &Wasm, name: &str) -> Result<String, Failure> {
    let component = runtime.component(wasm).await?;
    let artifact = Artifact::parse(name)?;
    let (client, auth) = artifact.connect()?;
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
    let config = Config::new(config.to_string(), CONFIG_TYPE.to_owned(), None);
    let title =
        ("org.opencontainers.image.title".to_owned(), format!("{}.wasm", component.description().name));
    let layers = [ImageLayer::new(wasm.bytes().clone(), LAYER_TYPE.to_owned(), Some([title].into()))];
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.to_owned()),
        ..OciImageManifest::build(&layers, &config, None)
    };
    let upload = async {
        client.push(&artifact.reference, &layers, config, &auth, Some(manifest)).await?;
        client.fetch_manifest_digest(&artifact.reference, &auth).await
    };
    let digest = upload.await.map_err(|error| artifact.failed(&error))?;
    Ok(format!("{SCHEME}{}/{}@{digest}", artifact.reference.registry(), artifact.reference.repository()))
}
