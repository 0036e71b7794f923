//! An activity's `with`: variables substituted, types fitted, checked, and offered to the guest.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Map, Value};
use sluicegate_workflow::template::{Misfit, expand};
use sluicegate_workflow::{ErrorKind, Failure, Pointer};

use super::VariableLookup;
use crate::{Component, Description, Runtime, Vault, limits};

/// A configuration in which only the secrets are still to be filled in.
pub(crate) struct Config {
    json: String,
    secrets: Vec<(Pointer, String)>,
    /// Whether it holds a variable that is not known yet.
    pub(super) pending: bool,
}

impl Config {
    /// Substitutes and checks. A failure comes with its place inside `with`.
    pub(crate) fn new(
        with: Option<&Map<String, Value>>,
        component: &Component,
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Misfit> {
        let whole = |failure| (Pointer::default(), failure);
        let mut config = expand(with.cloned().unwrap_or_default().into(), variables)?;
        let schema = component.schema().map_err(whole)?;
        for at in &config.untyped {
            if let Some((schema, value)) = schema.zip(config.value.pointer_mut(at.as_str())) {
                schema.fit(at, value);
            }
        }
        let json = config.value.to_string();
        if json.len() > limits::CONFIG.bytes() {
            return Err(whole(Failure::user(
                "invalid-config",
                format!("the configuration is larger than {}", limits::CONFIG),
            )));
        }
        let unknown: Vec<&Pointer> =
            config.pending.iter().chain(config.secrets.iter().map(|(at, _)| at)).collect();
        schema.map_or(Ok(()), |schema| schema.check(&config.value, &unknown))?;
        Ok(Self { json, pending: !config.pending.is_empty(), secrets: config.secrets })
    }

    /// Lets the guest refuse the configuration or fit its ports to it. It never sees a secret here.
    pub(super) async fn describe(
        &self,
        runtime: &Runtime,
        component: &Component,
    ) -> Result<Arc<Description>, Failure> {
        match component.describe(runtime, Some(&self.json)).await {
            // It may only be the placeholders that it objects to.
            Err(refusal) if refusal.kind == ErrorKind::User && (self.pending || !self.secrets.is_empty()) => {
                component.describe(runtime, None).await
            }
            answer => answer,
        }
    }

    pub(crate) fn secrets(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().map(|(_, name)| name)
    }

    /// The JSON that the guest runs with.
    pub(crate) fn reveal(&self, vault: &Vault) -> Result<Cow<'_, str>, Failure> {
        if self.secrets.is_empty() {
            return Ok(self.json.as_str().into());
        }
        let mut config: Value = serde_json::from_str(&self.json)
            .map_err(|error| Failure::user("invalid-config", error.to_string()))?;
        for (at, name) in &self.secrets {
            if let Some(place) = config.pointer_mut(at.as_str()) {
                *place = vault.require(name)?.into();
            }
        }
        Ok(config.to_string().into())
    }
}
