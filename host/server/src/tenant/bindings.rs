//! What each `use` in a workflow's or an agent's file stands for on this server.
//!
//! A server never reads a path in a `use`. The client uploads the component, and sends a *binding* from
//! the path to the component's name with the file. A `use` with no binding stands for itself: one of
//! the tenant's components, a standard activity, or an artifact in a registry.
//!
//! Once a file has been checked, a binding for every `use` is stored with it. One to a bare `NAME`
//! *follows* the component's current version. One to `NAME@sha256:…` is *pinned*. What comes from a
//! registry is kept as a component and pinned, so a run never depends on the registry.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_runtime::{ActivityCode, Code, Digest, Failure, Wasm};
use sluicegate_store::Blobs;
use sluicegate_store::hosting::ComponentVersion;
use sluicegate_workflow::{Pointer, Source};

use super::Tenant;

/// What each `use` of a file stands for on this server: `NAME` or `NAME@sha256:…`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Bindings(BTreeMap<String, String>);

impl FromIterator<(String, String)> for Bindings {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl Bindings {
    fn target_of<'a>(&'a self, reference: &'a str) -> &'a str {
        self.0.get(reference).map_or(reference, String::as_str)
    }

    fn bind(&mut self, reference: &str, target: String) {
        self.0.insert(reference.to_owned(), target);
    }

    /// Whether the file uses whichever version of this component is current.
    pub(super) fn follows(&self, name: &str) -> bool {
        self.0.values().any(|target| target == name)
    }

    /// Whether the file could not run without this version.
    pub(super) fn needs(&self, version: &ComponentVersion) -> bool {
        let pinned = version.pinned();
        self.0.values().any(|target| *target == pinned) || (version.current && self.follows(&version.name))
    }
}

/// The code for each `use` of a file, and the bindings to store with the file.
pub(super) struct Resolved {
    pub(super) codes: ActivityCodes,
    pub(super) bindings: Bindings,
}

/// The code for one `use`, and what names that code from here on.
struct Found {
    code: ActivityCode,
    target: String,
}

impl Tenant {
    /// Finds the code for each of `uses`. `candidate` is taken for the current version of its name, so
    /// that an upload can be tried before it is stored.
    pub(super) async fn resolve(
        &self,
        source: &Source,
        uses: IndexMap<&str, Pointer>,
        given: &Bindings,
        candidate: Option<&Wasm>,
    ) -> Result<Resolved, Failure> {
        let mut resolved = Resolved { codes: ActivityCodes::new(), bindings: Bindings::default() };
        for (reference, position) in uses {
            let target = given.target_of(reference);
            let found = match candidate {
                Some(wasm) if wasm.label() == target => {
                    Found { code: wasm.into(), target: target.to_owned() }
                }
                _ => self.find_code(target).await.map_err(|failure| source.locate(&position, failure))?,
            };
            resolved.codes.insert(reference.to_owned(), found.code);
            resolved.bindings.bind(reference, found.target);
        }
        Ok(resolved)
    }

    async fn find_code(&self, reference: &str) -> Result<Found, Failure> {
        let is_remote = reference.contains("://");
        if let Some(version) = self.find_stored_version(reference, is_remote)? {
            let wasm = Wasm::new(&version.name, Blobs::of(self.store()).get(version.digest)?)?;
            let target = if is_remote { version.pinned() } else { reference.to_owned() };
            return Ok(Found { code: wasm.into(), target });
        }

        let code = self.runtime().fetch(reference, &self.files_folder()).await.map_err(|mut failure| {
            if failure.code == Code::UnknownActivity && !reference.contains('/') {
                failure.message =
                    format!("`{reference}` is neither an uploaded component nor a standard activity");
            }
            failure
        })?;
        match code {
            ActivityCode::Component(wasm) if is_remote => {
                self.keep_fetched_component(&wasm).await?;
                let target = format!("{}@{}", wasm.label(), wasm.digest());
                Ok(Found { code: wasm.into(), target })
            }
            built_in => Ok(Found { code: built_in, target: reference.to_owned() }),
        }
    }

    fn find_stored_version(
        &self,
        reference: &str,
        is_remote: bool,
    ) -> Result<Option<ComponentVersion>, Failure> {
        let (_, pin) = Digest::split_pin(reference)?;
        // A tag may have moved, so the registry is asked again each time that a file which names it is stored.
        if is_remote && pin.is_none() {
            return Ok(None);
        }
        let mut versions = self.component_versions(reference)?;
        // A registry's own pin is of a manifest, and so is part of the name that it was fetched under.
        versions.extend(self.components().versions(reference)?);
        Ok(versions.into_iter().find(|version| pin.is_some() || version.current))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(content: &str, current: bool) -> ComponentVersion {
        ComponentVersion {
            name: "upper".to_owned(),
            digest: Digest::of(content.as_bytes()),
            current,
            bytes: 0,
            uploaded: jiff::Timestamp::UNIX_EPOCH,
            description: serde_json::Value::Null,
        }
    }

    fn bound_to(target: &str) -> Bindings {
        Bindings::from_iter([("./upper.wasm".to_owned(), target.to_owned())])
    }

    #[test]
    fn a_bare_name_needs_only_the_current_version() {
        let bindings = bound_to("upper");
        assert!(bindings.follows("upper"));
        assert!(bindings.needs(&version("new", true)));
        assert!(!bindings.needs(&version("old", false)));
    }

    #[test]
    fn a_pin_needs_its_own_version_and_follows_nothing() {
        let bindings = bound_to(&version("old", false).pinned());
        assert!(!bindings.follows("upper"));
        assert!(bindings.needs(&version("old", false)));
        assert!(!bindings.needs(&version("new", true)));
    }

    #[test]
    fn a_use_without_a_binding_stands_for_itself() {
        let bindings = bound_to("upper");
        assert_eq!(bindings.target_of("./upper.wasm"), "upper");
        assert_eq!(bindings.target_of("csv-to-json"), "csv-to-json");
    }
}
