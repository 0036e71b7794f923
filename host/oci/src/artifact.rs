//! An `oci://` reference, and the checks on what a registry sends for it.

use oci_client::Reference;
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use sluicegate_runtime::registry::SCHEME;
use sluicegate_runtime::{Digest, Wasm};
use sluicegate_workflow::{Code, Failure, Origin};
use url::Url;

pub(crate) const WASM_MEDIA_TYPE: &str = "application/wasm";

pub(crate) struct Artifact<'a> {
    /// The reference as it was written, for messages.
    pub(crate) name: &'a str,
    pub(crate) reference: Reference,
}

impl<'a> Artifact<'a> {
    pub(crate) fn parse(name: &'a str) -> Result<Self, Failure> {
        if let Some(rest) = name.strip_prefix(SCHEME)
            && let Ok(reference) = rest.parse()
        {
            return Ok(Self { name, reference });
        }
        let message =
            format!("`{name}` is not like `oci://registry/name:tag` or `oci://registry/name@sha256:…`");
        Err(Failure::of(Code::InvalidReference, message))
    }

    /// Every registry is spoken to over TLS, except one on this machine.
    pub(crate) fn uses_tls(&self) -> bool {
        let url = Url::parse(&format!("https://{}", self.reference.resolve_registry())).ok();
        let is_loopback = url.as_ref().and_then(Origin::of).is_some_and(|origin| origin.is_loopback());
        !is_loopback
    }

    /// The digest of the manifest, if the reference has one.
    pub(crate) fn pinned_digest(&self) -> Result<Option<Digest>, Failure> {
        self.reference.digest().map(str::parse).transpose()
    }

    pub(crate) fn verify_manifest(&self, manifest: &[u8]) -> Result<(), Failure> {
        match self.pinned_digest()? {
            Some(pinned) => pinned.verify(self.name, Digest::of(manifest)),
            None => Ok(()),
        }
    }

    /// The manifest's entry for the component.
    pub(crate) fn wasm_layer(&self, manifest: &[u8]) -> Result<OciDescriptor, Failure> {
        let not_wasm = || Failure::of(Code::NotAnActivity, format!("`{}` is not a Wasm artifact", self.name));
        let manifest: OciImageManifest = serde_json::from_slice(manifest).map_err(|_| not_wasm())?;
        manifest.layers.into_iter().find(|layer| layer.media_type == WASM_MEDIA_TYPE).ok_or_else(not_wasm)
    }

    /// The component, if the bytes of its layer are not too many and have the digest that was `expected`.
    pub(crate) fn verified_wasm(&self, bytes: Vec<u8>, expected: Digest) -> Result<Wasm, Failure> {
        let wasm = Wasm::new(self.name, bytes)?;
        expected.verify(self.name, wasm.digest())?;
        Ok(wasm)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::json;

    use super::*;

    /// A manifest with one layer.
    pub(crate) fn manifest_of(media_type: &str, content: &str) -> String {
        let digest = Digest::of(content.as_bytes()).to_string();
        let layer = json!({ "mediaType": media_type, "digest": digest, "size": content.len() });
        json!({ "schemaVersion": 2, "config": layer, "layers": [layer] }).to_string()
    }

    #[test]
    fn only_a_registry_on_this_machine_goes_without_tls() {
        let uses_tls = |name| Artifact::parse(name).unwrap().uses_tls();
        assert!(!uses_tls("oci://localhost:5000/tool:1"));
        assert!(!uses_tls("oci://127.0.0.1:5000/tool:1"));
        assert!(uses_tls("oci://localhost.registry.test/tool:1"));
    }

    #[test]
    fn a_pin_admits_only_its_own_manifest() {
        let name = format!("oci://registry.test/tool@{}", Digest::of(b"manifest"));
        let artifact = Artifact::parse(&name).unwrap();
        artifact.verify_manifest(b"manifest").unwrap();
        artifact.verify_manifest(b"another").unwrap_err();
    }

    #[test]
    fn a_container_image_is_not_an_activity() {
        let artifact = Artifact::parse("oci://registry.test/tool:1").unwrap();
        artifact.wasm_layer(manifest_of(WASM_MEDIA_TYPE, "").as_bytes()).unwrap();
        let image = manifest_of("application/vnd.oci.image.layer.v1.tar", "");
        assert_eq!(artifact.wasm_layer(image.as_bytes()).unwrap_err().code, Code::NotAnActivity);
    }
}
