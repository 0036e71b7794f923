//! Registries as the machine's own user reaches them, with the credentials of `docker login`.
//!
//! Manifests and layers are cached by their digests. A tag can move, so its manifest is always fetched.
//! A pinned reference that is in the cache needs no network at all.

use std::time::Duration;

use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError as RegistryError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, RegistryOperation};
use sluicegate_runtime::registry::Downloads;
use sluicegate_runtime::{Digest, Wasm};
use sluicegate_workflow::{Code, Failure};
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use crate::artifact::Artifact;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) async fn pull(artifact: &Artifact<'_>, downloads: Downloads<'_>) -> Result<Wasm, Failure> {
    let cached_manifest = artifact.pinned_digest()?.and_then(|pinned| downloads.get(pinned));
    let manifest = match cached_manifest {
        Some(manifest) => manifest,
        None => {
            let session = Session::new(artifact)?;
            let manifest = session.pull_manifest().await.map_err(|error| to_failure(artifact, &error))?;
            artifact.verify_manifest(&manifest)?;
            downloads.keep(&manifest);
            manifest
        }
    };

    let layer = artifact.wasm_layer(&manifest)?;
    let digest: Digest = layer.digest.parse()?;
    if let Some(bytes) = downloads.get(digest) {
        return Wasm::new(artifact.name, bytes);
    }
    let session = Session::new(artifact)?;
    let bytes = session.pull_layer(&layer).await.map_err(|error| to_failure(artifact, &error))?;
    let wasm = artifact.verified_wasm(bytes, digest)?;
    downloads.keep(wasm.bytes());
    Ok(wasm)
}

/// A client for one artifact's registry, with the user's credentials for it.
pub(crate) struct Session<'a> {
    artifact: &'a Artifact<'a>,
    pub(crate) client: Client,
    pub(crate) auth: RegistryAuth,
}

impl<'a> Session<'a> {
    pub(crate) fn new(artifact: &'a Artifact<'a>) -> Result<Self, Failure> {
        let config = ClientConfig {
            protocol: if artifact.uses_tls() { ClientProtocol::Https } else { ClientProtocol::Http },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            use_monolithic_push: true,
            ..ClientConfig::default()
        };
        let auth = stored_credentials(artifact.reference.resolve_registry());
        let client = Client::try_from(config).map_err(|error| to_failure(artifact, &error))?;
        Ok(Self { artifact, client, auth })
    }

    async fn pull_manifest(&self) -> Result<Vec<u8>, RegistryError> {
        let reference = &self.artifact.reference;
        let (manifest, _digest) =
            self.client.pull_manifest_raw(reference, &self.auth, &[OCI_IMAGE_MEDIA_TYPE]).await?;
        Ok(manifest.to_vec())
    }

    /// It stops one byte past the largest component, which is enough for that to be refused.
    async fn pull_layer(&self, layer: &OciDescriptor) -> Result<Vec<u8>, RegistryError> {
        let reference = &self.artifact.reference;
        self.client.auth(reference, &self.auth, RegistryOperation::Pull).await?;
        let stream = self.client.pull_blob_stream(reference, layer).await?;
        let reader = StreamReader::new(stream.map_err(std::io::Error::other));
        let mut bytes = Vec::new();
        reader.take(u64::from(Wasm::LARGEST) + 1).read_to_end(&mut bytes).await?;
        Ok(bytes)
    }
}

/// What `docker login` or `podman login` has stored for a registry.
fn stored_credentials(registry: &str) -> RegistryAuth {
    let stored = docker_credential::get_credential(registry)
        .or_else(|_| docker_credential::get_podman_credential(registry));
    match stored {
        Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".to_owned(), token),
        Err(_) => RegistryAuth::Anonymous,
    }
}

pub(crate) fn to_failure(artifact: &Artifact<'_>, error: &RegistryError) -> Failure {
    let name = artifact.name;
    let failure = match error {
        RegistryError::AuthenticationFailure(_)
        | RegistryError::UnauthorizedError { .. }
        | RegistryError::ServerError { code: 401 | 403, .. } => {
            Failure::of(Code::RegistryRefused, format!("the registry refused access to `{name}`"))
                .hint(format!("sign in with `docker login {}`", artifact.reference.registry()))
        }
        RegistryError::RequestError(_)
        | RegistryError::IoError(_)
        | RegistryError::ServerError { code: 429 | 500.., .. } => {
            Failure::of(Code::RegistryUnavailable, format!("cannot reach the registry of `{name}`"))
        }
        _ => Failure::of(Code::RegistryRefused, format!("the registry has no `{name}`, or will not take it")),
    };
    failure.because(error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_registry_is_worth_a_retry_and_a_locked_one_says_how_to_sign_in() {
        let artifact = Artifact::parse("oci://registry.test/tool:1").unwrap();
        let failure_for = |code| {
            to_failure(
                &artifact,
                &RegistryError::ServerError { code, url: String::new(), message: String::new() },
            )
        };
        assert_eq!(failure_for(429).code, Code::RegistryUnavailable);
        assert_eq!(failure_for(404).code, Code::RegistryRefused);
        assert_eq!(failure_for(403).hints, ["sign in with `docker login registry.test`"]);
    }
}
