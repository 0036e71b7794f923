//! A tenant's components, and their versions.
//!
//! A component has one current version, which its bare name means, and may have older ones. An upload
//! is compiled, and then tried in every workflow and agent that follows the name. Only if they all pass
//! their checks is it stored, and they are then switched over to it. So an upload either breaks nothing
//! or changes nothing. A version that something needs is never deleted.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use sluicegate_runtime::{Code, Component, Digest, Failure, Wasm};
use sluicegate_store::hosting::{ComponentVersion, Components, NewVersion};
use tokio::io::AsyncBufRead;

use super::agents::StoredAgent;
use super::definitions::too_many;
use super::workflows::LoadedWorkflow;
use super::{Bindings, Change, Saved, StoredFile, Tenant};
use crate::failures::{disk_failure, not_found};

/// How many versions of a component are kept, besides older ones that are pinned.
const KEPT_VERSIONS: usize = 10;

/// What an upload is to become.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    /// The current version.
    Current,
    /// A version to be pinned. It becomes the current one only if nothing follows the name.
    Aside,
}

/// The workflows and agents that follow a component, checked against its new version.
#[derive(Default)]
struct Followers {
    workflows: Vec<(String, Arc<LoadedWorkflow>)>,
    agents: Vec<(String, StoredAgent)>,
}

impl Tenant {
    pub(crate) fn components(&self) -> Components<'_> {
        Components::of(self.store())
    }

    /// The versions that `NAME` or `NAME@sha256:…` has: the current one, and then the newest first.
    pub(crate) fn component_versions(&self, reference: &str) -> Result<Vec<ComponentVersion>, Failure> {
        let (name, pin) = Digest::split_pin(reference)?;
        let mut versions = self.components().versions(name)?;
        if let Some(pin) = pin {
            versions.retain(|version| version.digest == pin);
        }
        Ok(versions)
    }

    /// Stores `body` as a version of the component `name`, unless that would break what uses it.
    pub(crate) async fn put_component(
        self: &Arc<Self>,
        name: &str,
        body: impl AsyncBufRead + Unpin,
        placement: Placement,
    ) -> Result<Saved<ComponentVersion>, Failure> {
        // The upload waits for its turn on disk, so that only a few are in memory at once.
        let received = self.receive(body).await?;
        // It is charged again if it is kept.
        self.runtime().meter().release(received.bytes);
        self.deploy(self.install_component(name, &received.path, placement)).await
    }

    async fn install_component(
        self: &Arc<Self>,
        name: &str,
        path: &Path,
        placement: Placement,
    ) -> Result<Saved<ComponentVersion>, Failure> {
        let wasm = Wasm::new(name, std::fs::read(path).map_err(disk_failure)?)?;
        let component = self.compile_within_quotas(&wasm).await?;
        let earlier = self.component_versions(name)?;
        let is_current_already =
            earlier.iter().any(|version| version.current && version.digest == wasm.digest());
        let stays_aside = placement == Placement::Aside
            && !is_current_already
            && self.find_user(|bindings| bindings.follows(name))?.is_some();
        let followers = if is_current_already || stays_aside {
            Followers::default()
        } else {
            self.check_followers(name, &wasm).await?
        };

        let version = NewVersion { current: !stays_aside, ..current_version(&wasm, &component) };
        self.components().put(version).await?;
        self.loaded_workflows.write().extend(followers.workflows);
        for (agent, stored) in &followers.agents {
            self.restart_agent(agent, stored).await;
        }
        self.delete_old_versions(name).await?;

        let change = if earlier.is_empty() { Change::Created } else { Change::Replaced };
        let stored = self.component_versions(&format!("{name}@{}", wasm.digest()))?.swap_remove(0);
        Ok(Saved { change, value: stored })
    }

    /// Stores a component that came from a registry, within the same quotas as an upload.
    pub(super) async fn keep_fetched_component(&self, wasm: &Wasm) -> Result<(), Failure> {
        let component = self.compile_within_quotas(wasm).await?;
        self.components().put(current_version(wasm, &component)).await
    }

    async fn compile_within_quotas(&self, wasm: &Wasm) -> Result<Component, Failure> {
        let versions = self.components().versions(wasm.label())?;
        let limits = self.limits();
        let quota = limits.settings.quotas.definitions;
        if versions.is_empty() && self.components().page("", quota)?.len() >= quota as usize {
            return Err(too_many("component", quota));
        }
        if !self.components().has_digest(wasm.digest())? {
            limits.count_compile()?;
        }
        if !versions.iter().any(|version| version.digest == wasm.digest()) {
            self.runtime().meter().store(wasm.bytes().len() as u64)?;
        }
        self.runtime().component(wasm).await
    }

    async fn check_followers(&self, name: &str, candidate: &Wasm) -> Result<Followers, Failure> {
        let mut followers = Followers::default();
        for (workflow, file) in self.definitions().all::<StoredFile>()? {
            if file.uses.follows(name) {
                match self.check_workflow(&workflow, &file, Some(candidate)).await {
                    Ok(loaded) => followers.workflows.push((workflow, loaded)),
                    Err(cause) => return Err(would_break(name, "workflow", &workflow, &cause)),
                }
            }
        }
        for (agent, stored) in self.definitions().all::<StoredAgent>()? {
            if stored.file.uses.follows(name) {
                match self.check_agent(&agent, &stored.file, Some(candidate)).await {
                    Ok(_) => followers.agents.push((agent, stored)),
                    Err(cause) => return Err(would_break(name, "agent", &agent, &cause)),
                }
            }
        }
        Ok(followers)
    }

    async fn delete_old_versions(&self, name: &str) -> Result<(), Failure> {
        for old in self.component_versions(name)?.iter().skip(KEPT_VERSIONS) {
            if self.find_user(|bindings| bindings.needs(old))?.is_none() {
                self.delete_version(old).await?;
            }
        }
        Ok(())
    }

    /// Deletes all versions of `NAME`, or the one that `NAME@sha256:…` pins.
    pub(crate) async fn delete_component(&self, reference: &str) -> Result<(), Failure> {
        self.deploy(async {
            let versions = self.component_versions(reference)?;
            let first = versions.first().ok_or_else(|| not_found("component", reference))?;
            // The versions that stay would have no current one among them.
            if first.current && self.components().versions(&first.name)?.len() > versions.len() {
                return Err(in_use(reference, "its bare name"));
            }
            for version in &versions {
                if let Some(user) = self.find_user(|bindings| bindings.needs(version))? {
                    return Err(in_use(reference, &user));
                }
            }
            for version in &versions {
                self.delete_version(version).await?;
            }
            Ok(())
        })
        .await
    }

    async fn delete_version(&self, version: &ComponentVersion) -> Result<(), Failure> {
        self.components().delete(version).await?;
        self.runtime().meter().release(version.bytes.into());
        Ok(())
    }

    /// Finds a workflow or an agent whose bindings pass `test`, and names it as a message would.
    fn find_user(&self, test: impl Fn(&Bindings) -> bool) -> Result<Option<String>, Failure> {
        for (name, file) in self.definitions().all::<StoredFile>()? {
            if test(&file.uses) {
                return Ok(Some(format!("the workflow `{name}`")));
            }
        }
        for (name, agent) in self.definitions().all::<StoredAgent>()? {
            if test(&agent.file.uses) {
                return Ok(Some(format!("the agent `{name}`")));
            }
        }
        Ok(None)
    }
}

fn current_version(wasm: &Wasm, component: &Component) -> NewVersion {
    let mut description = json!(component.description());
    description["agent"] = component.is_agent().into();
    NewVersion { wasm: wasm.clone(), description, current: true }
}

fn in_use(reference: &str, user: &str) -> Failure {
    Failure::of(Code::InUse, format!("`{reference}` is used by {user}")).hint("change or delete that first")
}

fn would_break(component: &str, kind: &str, user: &str, cause: &Failure) -> Failure {
    Failure::of(Code::WouldBreak, format!("this would break the {kind} `{user}`"))
        .because(cause)
        .with_details(json!({ kind: user, "error": cause }))
        .hint(format!("change that first, or pin it to the version that it has with `{component}@sha256:…`"))
}
