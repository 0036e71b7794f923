//! An activity's `with`: variables substituted, types fitted, checked, and offered to the guest.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::template::expand;
use sluicegate_workflow::{Activity, Code, ErrorKind, Failure, Mistake, Pointer};

use super::{Schema, VariableLookup};
use crate::secrets::Vault;
use crate::{Component, Description, Runtime, limits};

/// A configuration in which only the secrets are still to be filled in.
pub(crate) struct Config {
    json: String,
    /// The place and the name of each secret. Until a run, `json` has `[secret NAME]` there.
    secrets: Vec<(Pointer, String)>,
    pub(super) has_unknown_variable: bool,
}

impl Config {
    /// Substitutes and checks. A failure comes with its place inside `with`.
    pub(crate) fn new(
        activity: &Activity,
        component: &Component,
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Mistake> {
        let with = activity.with.clone().unwrap_or_default();
        let schema = component.schema().map_err(|failure| Mistake::new(Pointer::default(), failure))?;
        if let Some(schema) = schema {
            for (key, value) in &with {
                check_no_variable_in_code(schema, key, value)?;
                check_credential_is_secret(schema, key, value)?;
            }
        }

        let mut config = expand(with.into(), variables)?;
        if let Some(schema) = schema {
            // On the command line every value is text, so any string may stand for another type.
            let untyped = if activity.is_untyped { &config.strings } else { &config.untyped };
            for at in untyped {
                if let Some(value) = config.value.pointer_mut(at.as_str()) {
                    schema.coerce(at, value);
                }
            }
        }

        let json = config.value.to_string();
        if json.len() > limits::CONFIG.bytes() {
            let message = format!("the configuration is larger than {}", limits::CONFIG);
            return Err(Mistake::new(Pointer::default(), Failure::of(Code::InvalidConfig, message)));
        }
        if let Some(schema) = schema {
            let secret_places = config.secrets.iter().map(|(at, _)| at);
            let unknown: Vec<&Pointer> = config.pending.iter().chain(secret_places).collect();
            schema.check(&config.value, &unknown)?;
        }
        Ok(Self { json, has_unknown_variable: !config.pending.is_empty(), secrets: config.secrets })
    }

    /// Lets the guest refuse the configuration or fit its ports to it. It never sees a secret here.
    pub(super) async fn describe(
        &self,
        runtime: &Runtime,
        component: &Component,
    ) -> Result<Arc<Description>, Failure> {
        let has_placeholders = self.has_unknown_variable || !self.secrets.is_empty();
        match component.describe(runtime, Some(&self.json)).await {
            // It may only be the placeholders that it objects to.
            Err(refusal) if refusal.kind == ErrorKind::User && has_placeholders => {
                component.describe(runtime, None).await
            }
            answer => answer,
        }
    }

    pub(crate) fn secret_names(&self) -> impl Iterator<Item = &String> {
        self.secrets.iter().map(|(_, name)| name)
    }

    /// The JSON that the guest runs with.
    pub(crate) fn with_secrets(&self, vault: &Vault) -> Result<Cow<'_, str>, Failure> {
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

/// A key that holds code, such as SQL, names in `x-variables-go-in` the key that takes its parameters.
fn check_no_variable_in_code(schema: &Schema, key: &str, value: &Value) -> Result<(), Mistake> {
    let at = Pointer::default().child(key);
    let Some(instead) = schema.annotation(&at, "x-variables-go-in").and_then(Value::as_str) else {
        return Ok(());
    };
    let refuse_any_variable = |name: &str| {
        let message = format!("`${{{name}}}` would become part of the code in `{key}`");
        Err(Failure::of(Code::VariableInCode, message)
            .hint(format!("pass it in `{}`", crate::printable(instead))))
    };
    expand(value.clone(), &refuse_any_variable).map_err(|inner| Mistake::new(at, inner.failure))?;
    Ok(())
}

/// A key that is marked `x-secret` may not have its value written in the file.
fn check_credential_is_secret(schema: &Schema, key: &str, value: &Value) -> Result<(), Mistake> {
    let is_credential =
        schema.annotation(&Pointer::default().child(key), "x-secret") == Some(&Value::Bool(true));
    if !is_credential || value.is_null() || value["secret"].is_string() {
        return Ok(());
    }
    let failure =
        Failure::of(Code::InvalidConfig, format!("`{key}` is a credential, so it comes from a secret"))
            .hint("write `{ secret: NAME }`, and list NAME in `allow.secrets`");
    // It is located at the activity, so that the line which holds the value is not quoted.
    Err(Mistake::new(Pointer::default(), failure))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Schema {
        let keys = json!({ "sql": { "x-variables-go-in": "params" }, "password": { "x-secret": true } });
        Schema::new(json!({ "properties": keys })).unwrap()
    }

    #[test]
    fn a_variable_may_not_become_part_of_code() {
        let Mistake { failure, .. } =
            check_no_variable_in_code(&schema(), "sql", &json!("select ${x}")).unwrap_err();
        assert_eq!(failure.hints, ["pass it in `params`"]);
        assert!(check_no_variable_in_code(&schema(), "params", &json!(["${x}"])).is_ok());
    }

    #[test]
    fn a_credential_has_to_come_from_a_secret() {
        assert!(check_credential_is_secret(&schema(), "password", &json!("plain")).is_err());
        assert!(check_credential_is_secret(&schema(), "password", &json!({ "secret": "P" })).is_ok());
    }
}
