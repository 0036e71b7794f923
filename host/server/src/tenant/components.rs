//! A tenant's components: their versions, and what a `use` names among them.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_runtime::{ActivityCode, Code, Component, Digest, Failure, Wasm};
use sluicegate_store::Blobs;
use sluicegate_store::hosting::{ComponentVersion, Components, NewVersion};
use sluicegate_workflow::{Pointer, Source};

use super::agents::StoredAgent;
use super::definitions::too_many;
use super::{StoredWorkflow, Tenant};
use crate::names;

/// How many versions of a component are kept besides those that are pinned.
const VERSIONS: usize = 10;

/// What each `use` of a file stands for on this server: `NAME` or `NAME@sha256:…`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Bindings(pub(crate) BTreeMap<String, String>);

impl Bindings {
    fn follows(&self, name: &str) -> bool {
        self.0.values().any(|bound| bound == name)
    }

    /// Whether it needs this version, which `is_current` or not.
    fn needs(&self, version: &ComponentVersion) -> bool {
        let pinned = version.pinned();
        self.0.values().any(|bound| *bound == pinned) || (version.current && self.follows(&version.name))
    }
}

fn in_use(name: &str, user: &str) -> Failure {
    Failure::of(Code::InUse, format!("`{name}` is used by {user}")).hint("change or delete that first")
}

impl Tenant {
    pub(crate) fn components(&self) -> Components<'_> {
        Components::of(self.store())
    }

    /// The versions that `NAME` or `NAME@sha256:…` has, the current one first and then the newest.
    pub(crate) fn versions(&self, reference: &str) -> Result<Vec<ComponentVersion>, Failure> {
        let (name, pin) = Digest::split_pin(reference)?;
        let mut versions = self.components().versions(name)?;
        versions.retain(|version| pin.is_none_or(|pin| pin == version.digest));
        Ok(versions)
    }

    /// What each `use` names: what `given` says or, failing that, what it says itself. `trial` is
    /// taken for the current version of its name.
    pub(super) async fn resolve(
        &self,
        (source, uses): (&Source, IndexMap<&str, Pointer>),
        given: &Bindings,
        trial: Option<&Wasm>,
    ) -> Result<(ActivityCodes, Bindings), Failure> {
        let (mut files, mut bindings) = (ActivityCodes::new(), Bindings::default());
        for (reference, at) in uses {
            let wanted = given.0.get(reference).map_or(reference, String::as_str);
            let (wasm, bound) = match trial.filter(|trial| trial.label() == wanted) {
                Some(trial) => (trial.into(), wanted.to_owned()),
                None => self.fetch(wanted).await.map_err(|failure| source.locate(&at, failure))?,
            };
            files.insert(reference.to_owned(), wasm);
            bindings.0.insert(reference.to_owned(), bound);
        }
        Ok((files, bindings))
    }

    /// A component, and the reference that names it from now on.
    async fn fetch(&self, reference: &str) -> Result<(ActivityCode, String), Failure> {
        let (is_remote, is_pinned) = (reference.contains("://"), Digest::split_pin(reference)?.1.is_some());
        // A registry's own pin is of a manifest, and so is part of the name that it was fetched under.
        let known = self
            .versions(reference)?
            .into_iter()
            .chain(self.components().versions(reference)?)
            .find(|version| is_pinned || version.current);
        // A tag is asked for again each time that a file which names it is stored.
        if let Some(version) = known.filter(|_| is_pinned || !is_remote) {
            let bound = if is_remote { version.pinned() } else { reference.to_owned() };
            return Ok((
                Wasm::new(&version.name, Blobs::of(self.store()).get(version.digest)?)?.into(),
                bound,
            ));
        }
        let code = self.runtime().fetch(reference, &self.files()).await.map_err(|mut failure| {
            if failure.code == Code::UnknownActivity && !reference.contains('/') {
                failure.message =
                    format!("`{reference}` is neither an uploaded component nor a standard activity");
            }
            failure
        })?;
        let wasm = match code {
            ActivityCode::Component(wasm) if is_remote => wasm,
            built_in => return Ok((built_in, reference.to_owned())),
        };
        let component = self.admit(&wasm).await?;
        self.save(&wasm, &component, true).await?;
        let pinned = format!("{}@{}", wasm.label(), wasm.digest());
        Ok((wasm.into(), pinned))
    }

    /// Compiles a component, if the quotas allow it.
    async fn admit(&self, wasm: &Wasm) -> Result<Component, Failure> {
        let (versions, limits) = (self.components().versions(wasm.label())?, self.limits());
        let most = limits.settings.quotas.definitions;
        if versions.is_empty() && self.components().page("", most)?.len() >= most as usize {
            return Err(too_many("component", most));
        }
        if !self.components().has_digest(wasm.digest())? {
            limits.compile()?;
        }
        if !versions.iter().any(|version| version.digest == wasm.digest()) {
            self.runtime().meter().store(wasm.bytes().len() as u64)?;
        }
        self.runtime().component(wasm).await
    }

    async fn save(&self, wasm: &Wasm, component: &Component, current: bool) -> Result<(), Failure> {
        let mut description = json!(component.description());
        description["agent"] = component.is_agent().into();
        self.components().put(NewVersion { wasm: wasm.clone(), description, current }).await
    }

    /// Makes the file at `path` the current version of `name`, unless that would break what uses it.
    /// `aside` leaves the current version as it is, if anything uses that. It says whether the name is new.
    pub(crate) async fn put_component(
        self: &std::sync::Arc<Self>,
        name: &str,
        path: &std::path::Path,
        aside: bool,
    ) -> Result<(bool, ComponentVersion), Failure> {
        self.deploy(async {
            let wasm = Wasm::new(name, std::fs::read(path).map_err(crate::roster::disk_failure)?)?;
            let (component, before) = (self.admit(&wasm).await?, self.versions(name)?);
            let breaks = |what: &str, user: &str, failure: Failure| {
                Failure::of(Code::WouldBreak, format!("this would break the {what} `{user}`"))
                    .because(&failure)
                    .with_details(json!({ what: user, "error": failure }))
                    .hint(format!(
                        "change that first, or pin it to the version that it has with `{name}@sha256:…`"
                    ))
            };
            let is_change = !before.iter().any(|version| version.current && version.digest == wasm.digest());
            let stays_aside = aside && is_change && self.user(|uses| uses.follows(name))?.is_some();
            let is_change = is_change && !stays_aside;
            let (mut workflows, mut agents) = (Vec::new(), Vec::new());
            for (user, stored) in self.definitions().all::<StoredWorkflow>()? {
                if is_change && stored.uses.follows(name) {
                    let checked = self.check_workflow(&user, &stored, Some(&wasm)).await;
                    workflows.push((checked.map_err(|failure| breaks("workflow", &user, failure))?.0, user));
                }
            }
            for (user, stored) in self.definitions().all::<StoredAgent>()? {
                if is_change && stored.file.uses.follows(name) {
                    let checked = self.check_agent(&user, &stored.file, Some(&wasm)).await;
                    checked.map_err(|failure| breaks("agent", &user, failure))?;
                    agents.push((user, stored));
                }
            }
            self.save(&wasm, &component, !stays_aside).await?;
            self.workflows.write().extend(workflows.into_iter().map(|(deployed, user)| (user, deployed)));
            for (user, stored) in &agents {
                self.restart_agent(user, stored).await;
            }
            let mut versions = self.versions(name)?;
            for old in versions.split_off(VERSIONS.min(versions.len())) {
                if self.user(|uses| uses.needs(&old))?.is_none() {
                    self.forget(old).await?;
                }
            }
            Ok((before.is_empty(), self.versions(&format!("{name}@{}", wasm.digest()))?.swap_remove(0)))
        })
        .await
    }

    /// Deletes one version, or all of them.
    pub(crate) async fn delete_component(&self, reference: &str) -> Result<(), Failure> {
        self.deploy(async {
            let versions = self.versions(reference)?;
            let first = versions.first().ok_or_else(|| names::not_found("component", reference))?;
            if first.current && self.components().versions(&first.name)?.len() > versions.len() {
                return Err(in_use(reference, "its bare name"));
            }
            for version in &versions {
                self.user(|uses| uses.needs(version))?
                    .map_or(Ok(()), |user| Err(in_use(reference, &user)))?;
            }
            for version in versions {
                self.forget(version).await?;
            }
            Ok(())
        })
        .await
    }

    /// The first workflow or agent whose bindings pass `test`.
    fn user(&self, test: impl Fn(&Bindings) -> bool) -> Result<Option<String>, Failure> {
        let workflows = self
            .definitions()
            .all::<StoredWorkflow>()?
            .into_iter()
            .map(|(name, file)| ("workflow", name, file));
        let agents = self
            .definitions()
            .all::<StoredAgent>()?
            .into_iter()
            .map(|(name, agent)| ("agent", name, agent.file));
        Ok(workflows
            .chain(agents)
            .find(|(.., file)| test(&file.uses))
            .map(|(kind, name, _)| format!("the {kind} `{name}`")))
    }

    async fn forget(&self, version: ComponentVersion) -> Result<(), Failure> {
        self.components().delete(&version).await?;
        self.runtime().meter().release(version.bytes.into());
        Ok(())
    }
}
