//! From the text of a `use` to the code that it names.

use std::path::Path;

use sluicegate_workflow::{Code, Failure, Workflow, did_you_mean};

use super::{ActivityCode, ActivityCodes, Digest, Wasm};
use crate::Runtime;
use crate::registry::{self, Access, Downloads};

/// The standard activities that a runtime has only once they have been added.
const CONNECTORS: [&str; 3] = ["deliver-to-smtp", "sql-load", "sql-query"];

pub(super) fn missing_native(name: &str) -> Failure {
    let call = if CONNECTORS.contains(&name) { ".with(sluicegate_connectors::add)" } else { ".native(…)" };
    Failure::of(
        Code::UnknownActivity,
        format!("`{name}` runs in the host, and this runtime does not have it"),
    )
    .hint(format!("build the runtime with `{call}`"))
}

impl Runtime {
    /// Reads what a `use` names: a standard or native activity, a file relative to `folder`, or an
    /// artifact in an OCI registry. Any of them may be pinned with `@sha256:…`, which is verified. A
    /// [confined](Self::confined) runtime reads no file, and reaches only granted registries.
    pub async fn fetch(&self, reference: &str, folder: &Path) -> Result<ActivityCode, Failure> {
        if reference.starts_with(registry::SCHEME) {
            return Ok(self.pull(reference).await?.into());
        }
        let (name, pin) = Digest::split_pin(reference)?;
        let code = if Self::is_bare(name) {
            self.find_built_in(name)?
        } else if self.policy().is_none() {
            Wasm::read(folder, name)?.into()
        } else {
            let message = format!("`{name}` is a path, and a server reads none");
            return Err(Failure::of(Code::UnknownActivity, message)
                .hint("upload the component and use its name, or let `sluicegate deploy` do so"));
        };
        if let Some(pin) = pin {
            pin.verify(name, code.digest())?;
        }
        Ok(code)
    }

    /// Reads what each `use` of a workflow names, unless it is among those that are `known`. A host
    /// that records its runs stores the result, and gives it to [`program`](Self::program).
    pub async fn fetch_all(
        &self,
        workflow: &Workflow,
        mut known: ActivityCodes,
    ) -> Result<ActivityCodes, Failure> {
        let mut codes = ActivityCodes::new();
        for (reference, at) in workflow.uses() {
            let code = match known.swap_remove(reference) {
                Some(code) => code,
                None => {
                    let fetched = self.fetch(reference, &workflow.source().folder).await;
                    fetched.map_err(|failure| workflow.locate(&at, failure))?
                }
            };
            codes.insert(reference.to_owned(), code);
        }
        Ok(codes)
    }

    /// Whether a `use` is a name, and not a path or a place in a registry. A host that keeps
    /// components of its own looks such a name up among them.
    pub fn is_bare(reference: &str) -> bool {
        let (name, _pin) = reference.split_once('@').unwrap_or((reference, ""));
        !reference.contains('/') && !name.ends_with(".wasm")
    }

    /// All that a bare name can mean: the standard activities, and then the native ones.
    pub fn built_in(&self) -> impl Iterator<Item = ActivityCode> {
        let natives = self.natives();
        let is_hidden = |wasm: &Wasm| natives.iter().any(|native| native.name() == wasm.label());
        Wasm::standard()
            .filter(move |wasm| !is_hidden(wasm))
            .map(ActivityCode::Component)
            .chain(natives.iter().cloned().map(ActivityCode::Native))
    }

    /// The native activity that a recorded run stored as `digest`, if it is one that this runtime has.
    /// A host asks this first when it loads the code of a run that it has stored.
    pub fn native_by_digest(&self, digest: Digest) -> Option<ActivityCode> {
        let native = self.natives().iter().find(|native| native.digest() == digest)?;
        Some(ActivityCode::Native(native.clone()))
    }

    fn find_built_in(&self, name: &str) -> Result<ActivityCode, Failure> {
        if let Some(code) = self.built_in().find(|code| code.label() == name) {
            return Ok(code);
        }
        if CONNECTORS.contains(&name) {
            return Err(missing_native(name));
        }
        let all: Vec<ActivityCode> = self.built_in().collect();
        Err(Failure::of(Code::UnknownActivity, format!("there is no standard activity `{name}`"))
            .hint(did_you_mean(name, all.iter().map(ActivityCode::label))))
    }

    async fn pull(&self, reference: &str) -> Result<Wasm, Failure> {
        let Some(registry) = self.registry() else {
            let message = format!("`{reference}` is in a registry, and this runtime has no registry client");
            return Err(Failure::of(Code::InvalidReference, message)
                .hint("build the runtime with `.registry(sluicegate_oci::OciRegistry)`"));
        };
        let policy = self.policy();
        let access = match &policy {
            Some(policy) => Access::Confined { network: self.network(), grants: &policy.grants },
            None => Access::User(Downloads { cache: self.loader().cache.as_ref() }),
        };
        registry.pull(reference, access).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Policy;

    fn runtime() -> Runtime {
        Runtime::builder().instances(1).cache(None).build().unwrap()
    }

    async fn refusal(runtime: &Runtime, reference: &str) -> Failure {
        runtime.fetch(reference, Path::new(".")).await.err().unwrap()
    }

    #[test]
    fn a_name_is_bare_unless_it_looks_like_a_file_or_an_artifact() {
        for name in ["jq", "my.tool", "jq@sha256:00"] {
            assert!(Runtime::is_bare(name), "{name}");
        }
        for name in ["./jq", "jq.wasm", "jq.wasm@sha256:00", "oci://example.com/jq"] {
            assert!(!Runtime::is_bare(name), "{name}");
        }
    }

    #[tokio::test]
    async fn a_pin_is_verified_for_components_and_native_activities_alike() {
        let runtime = runtime();
        for name in ["head", "store-get"] {
            let digest = runtime.fetch(name, Path::new(".")).await.unwrap().digest();
            assert!(runtime.fetch(&format!("{name}@{digest}"), Path::new(".")).await.is_ok());
            let wrong = format!("{name}@{}", Digest::of(b""));
            assert_eq!(refusal(&runtime, &wrong).await.code, Code::DigestMismatch);
        }
    }

    #[tokio::test]
    async fn a_confined_runtime_reads_no_path() {
        let tenant = runtime().confined(Policy::default(), Arc::new(|_: &str| None));
        assert!(refusal(&tenant, "./Cargo.toml").await.message.contains("a server reads none"));
    }

    #[tokio::test]
    async fn without_the_connectors_the_error_says_how_to_add_them() {
        let for_a_new_run = refusal(&runtime(), "sql-load").await;
        assert!(for_a_new_run.hints[0].contains("sluicegate_connectors"));
        let for_a_restart =
            ActivityCode::stored_component("sql-load", "sluicegate connector sql-load".into());
        assert_eq!(for_a_restart.err(), Some(for_a_new_run));
    }

    #[tokio::test]
    async fn without_a_registry_client_the_error_says_how_to_add_one() {
        let failure = refusal(&runtime(), "oci://example.com/upper:1").await;
        assert!(failure.hints[0].contains("sluicegate_oci"));
    }
}
