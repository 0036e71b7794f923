//! An activity's `with`: variables substituted, types fitted, checked, and offered to the guest.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::template::{Misfit, expand};
use sluicegate_workflow::{Activity, Code, ErrorKind, Failure, Pointer};

use super::{Schema, VariableLookup};
use crate::advanced::Vault;
use crate::{Component, Description, Runtime, limits};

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
        activity: &Activity,
        component: &Component,
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Misfit> {
        let whole = |failure| (Pointer::default(), failure);
        let (with, schema) = (activity.with.clone().unwrap_or_default(), component.schema().map_err(whole)?);
        if let Some(schema) = schema {
            with.iter().try_for_each(|(key, value)| check_written(schema, key, value))?;
        }
        let mut config = expand(with.into(), variables)?;
        for at in if activity.is_untyped { &config.strings } else { &config.untyped } {
            if let Some((schema, value)) = schema.zip(config.value.pointer_mut(at.as_str())) {
                schema.fit(at, value);
            }
        }
        let json = config.value.to_string();
        if json.len() > limits::CONFIG.bytes() {
            return Err(whole(Failure::of(
                Code::InvalidConfig,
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
            .map_err(|error| Failure::of(Code::InvalidConfig, error.to_string()))?;
        for (at, name) in &self.secrets {
            if let Some(place) = config.pointer_mut(at.as_str()) {
                *place = vault.require(name)?.into();
            }
        }
        Ok(config.to_string().into())
    }
}

/// Checks what the schema says of how a key may be written: as code that no variable gets into, or as a secret.
fn check_written(schema: &Schema, key: &str, value: &Value) -> Result<(), Misfit> {
    let at = Pointer::default().child(key);
    if let Some(instead) = schema.annotation(&at, "x-variables-go-in").and_then(Value::as_str) {
        let refuse = |name: &str| {
            let failure = Failure::of(
                Code::VariableInCode,
                format!("`${{{name}}}` would become part of the code in `{key}`"),
            );
            Err(failure.hint(format!("pass it in `{}`", crate::printable(instead))))
        };
        expand(value.clone(), &refuse).map_err(|(_, failure)| (at.clone(), failure))?;
    }
    if schema.annotation(&at, "x-secret") == Some(&Value::Bool(true))
        && !value.is_null()
        && !value["secret"].is_string()
    {
        let failure =
            Failure::of(Code::InvalidConfig, format!("`{key}` is a credential, so it comes from a secret"));
        // Located at the activity, so that the line which holds it is not quoted.
        return Err((
            Pointer::default(),
            failure.hint("write `{ secret: NAME }`, and list NAME in `allow.secrets`"),
        ));
    }
    Ok(())
}
