//! An activity or an agent that is ready to run, and what it has said about itself.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sluicegate_workflow::{Code, Failure};

use super::linked::LinkedComponent;
use super::{Description, Digest, Wasm};
use crate::Runtime;
use crate::budget::Demand;
use crate::native::Native;
use crate::prepare::Schema;

const MOST_CACHED_DESCRIPTIONS: usize = 64;

/// An activity or an agent that is ready to run: a compiled and linked component, or a native activity.
/// Get one from [`Runtime::component`]. Cloning it is cheap, and it stays loaded while a clone exists.
#[derive(Clone)]
pub struct Component {
    pub(super) loaded: Arc<Loaded>,
}

pub(super) struct Loaded {
    digest: Digest,
    implementation: Implementation,
    description: Arc<Description>,
    imports: Vec<String>,
    /// It is compiled when a configuration is first checked.
    schema: OnceLock<Result<Option<Schema>, Failure>>,
    /// What `describe` said of each configuration, by the configuration's digest.
    descriptions: Mutex<HashMap<Digest, Arc<Description>>>,
}

pub(crate) enum Implementation {
    Sandboxed(LinkedComponent),
    Native(Native),
}

impl Component {
    pub(super) async fn link(
        runtime: &Runtime,
        wasm: &Wasm,
        compiled: wasmtime::component::Component,
    ) -> Result<Self, Failure> {
        let linked = LinkedComponent::new(runtime.sandbox(), wasm, &compiled)?;
        let description = linked.describe(runtime, wasm.label(), None).await?;
        let imports =
            compiled.component_type().imports(compiled.engine()).map(|(name, _)| name.to_owned()).collect();
        Ok(Self::new(wasm.digest(), Implementation::Sandboxed(linked), description, imports))
    }

    pub(crate) fn native(native: Native) -> Self {
        let description = native.activity.describe();
        Self::new(native.digest(), Implementation::Native(native), description, Vec::new())
    }

    fn new(
        digest: Digest,
        implementation: Implementation,
        description: Description,
        imports: Vec<String>,
    ) -> Self {
        let loaded = Loaded {
            digest,
            implementation,
            description: Arc::new(description),
            imports,
            schema: OnceLock::new(),
            descriptions: Mutex::default(),
        };
        Self { loaded: Arc::new(loaded) }
    }

    /// The digest of its `.wasm` file.
    pub fn digest(&self) -> Digest {
        self.loaded.digest
    }

    /// What it says about itself when it is given no configuration.
    pub fn description(&self) -> &Description {
        &self.loaded.description
    }

    /// The interfaces that it imports.
    pub fn imports(&self) -> &[String] {
        &self.loaded.imports
    }

    /// Whether it consumes a change log, and so cannot be part of a pipeline.
    pub fn is_agent(&self) -> bool {
        matches!(self.implementation(), Implementation::Sandboxed(linked) if linked.is_agent())
    }

    pub(crate) fn require_activity(self) -> Result<Self, Failure> {
        if !self.is_agent() {
            return Ok(self);
        }
        let message = format!("`{}` is an agent, not an activity", self.description().name);
        Err(Failure::of(Code::NotAnActivity, message)
            .hint("name it in an agent's file, for `sluicegate agent run`"))
    }

    pub(crate) fn require_agent(self) -> Result<Self, Failure> {
        if self.is_agent() {
            return Ok(self);
        }
        let message = format!("`{}` is an activity, not an agent", self.description().name);
        Err(Failure::of(Code::NotAnAgent, message).hint("list it under `pipeline`, to run it for each entry"))
    }

    pub(crate) fn implementation(&self) -> &Implementation {
        &self.loaded.implementation
    }

    pub(crate) fn demand(&self) -> Demand {
        match self.implementation() {
            Implementation::Sandboxed(linked) => linked.demand,
            Implementation::Native(_) => Native::DEMAND,
        }
    }

    pub(crate) fn schema(&self) -> Result<Option<&Schema>, Failure> {
        let compile = || self.description().config_schema.clone().map(Schema::new).transpose();
        match self.loaded.schema.get_or_init(compile) {
            Ok(schema) => Ok(schema.as_ref()),
            Err(failure) => Err(failure.clone()),
        }
    }

    /// What it says about itself when it is given `config`, or no configuration.
    pub(crate) async fn describe(
        &self,
        runtime: &Runtime,
        config: Option<&str>,
    ) -> Result<Arc<Description>, Failure> {
        let Some(config) = config else { return Ok(self.loaded.description.clone()) };
        let key = Digest::of(config.as_bytes());
        if let Some(cached) = self.loaded.descriptions.lock().get(&key) {
            return Ok(cached.clone());
        }
        let description = Arc::new(match self.implementation() {
            Implementation::Sandboxed(linked) => {
                linked.describe(runtime, &self.description().name, Some(config.to_owned())).await?
            }
            Implementation::Native(native) => {
                let mut description = self.description().clone();
                description.needs.grants = native.activity.check(config)?;
                description
            }
        });
        let mut cache = self.loaded.descriptions.lock();
        if cache.len() >= MOST_CACHED_DESCRIPTIONS {
            cache.clear();
        }
        cache.insert(key, description.clone());
        Ok(description)
    }
}
