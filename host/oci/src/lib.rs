//! Components in OCI registries, in the CNCF layout for Wasm artifacts.
//!
//! ```
//! let runtime = sluicegate_runtime::Runtime::builder().registry(sluicegate_oci::OciRegistry).build()?;
//! # Ok::<(), sluicegate_runtime::Failure>(())
//! ```
//!
//! An artifact is a manifest that lists one `application/wasm` layer, which is the component. A pull
//! fetches the manifest and then that layer. A reference that ends in `@sha256:…` pins the manifest, and
//! the manifest pins the layer. Both digests are verified here, so a registry cannot swap a pinned
//! component for another.
//!
//! There are two ways to pull. The machine's own user pulls with their credentials and their cache
//! (`user.rs`). A tenant pulls with neither, and only from origins that it is granted (`confined/`).

mod artifact;
mod confined;
mod push;
mod user;

use sluicegate_runtime::Wasm;
use sluicegate_runtime::registry::{Access, Registry};
use sluicegate_workflow::Failure;

use self::artifact::Artifact;
pub use self::push::push;

/// Fetches `oci://` references, with the credentials of `docker login` unless the runtime is confined.
pub struct OciRegistry;

#[async_trait::async_trait]
impl Registry for OciRegistry {
    async fn pull(&self, reference: &str, access: Access<'_>) -> Result<Wasm, Failure> {
        let artifact = Artifact::parse(reference)?;
        match access {
            Access::User(downloads) => user::pull(&artifact, downloads).await,
            Access::Confined { network, grants } => confined::pull(&artifact, network, grants).await,
        }
    }
}
