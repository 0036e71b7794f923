//! Checking what a guest's `describe` returned, and making a [`Description`] of it.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value};
use sluicegate_workflow::{Code, Failure, check_name};

use super::{Arity, Content, Description, Needs, Port};
use crate::limits;
use crate::sandbox::bindings::manifest;

pub(super) fn read_description(given: manifest::Description) -> Result<Description, Failure> {
    check_size(&given)?;
    check_names(&given)?;
    let config_schema = given.config_schema.as_deref().map(serde_json::from_str).transpose();
    let config_schema =
        config_schema.map_err(|error| invalid("has a schema that is not JSON").because(&error))?;
    let needs = match &given.extra {
        Some(extra) => {
            read_needs(extra).map_err(|error| invalid("has an `extra` that is wrong").because(&error))?
        }
        None => Needs::default(),
    };
    Ok(Description {
        name: given.name,
        version: given.version,
        summary: given.summary,
        config_schema,
        inputs: given.inputs.into_iter().map(read_port).collect(),
        outputs: given.outputs.into_iter().map(read_port).collect(),
        needs,
    })
}

fn invalid(why: &str) -> Failure {
    Failure::of(Code::InvalidDescription, format!("its description {why}"))
}

fn ports(given: &manifest::Description) -> impl Iterator<Item = &manifest::Port> {
    given.inputs.iter().chain(&given.outputs)
}

fn check_size(given: &manifest::Description) -> Result<(), Failure> {
    let mut size = given.name.len() + given.version.len() + given.summary.len();
    size += given.config_schema.as_ref().map_or(0, String::len);
    size += given.extra.as_ref().map_or(0, String::len);
    size += ports(given).map(|port| port.name.len() + port.summary.len()).sum::<usize>();
    if size > limits::DESCRIPTION.bytes() || ports(given).count() > limits::PORTS {
        return Err(invalid(&format!(
            "has more than {} of text or {} ports",
            limits::DESCRIPTION,
            limits::PORTS
        )));
    }
    Ok(())
}

fn check_names(given: &manifest::Description) -> Result<(), Failure> {
    for name in std::iter::once(&given.name).chain(ports(given).map(|port| &port.name)) {
        check_name("an activity or a port", name)
            .map_err(|wrong| invalid(&format!("is wrong: {}", wrong.message)))?;
    }
    // An input and an output may have the same name.
    for side in [&given.inputs, &given.outputs] {
        let mut seen = HashSet::new();
        for port in side {
            if !seen.insert(&port.name) {
                return Err(invalid(&format!("has two ports named `{}`", port.name)));
            }
        }
    }
    Ok(())
}

/// Reads `extra`. Unknown keys are ignored at both levels, so that a newer guest still loads.
fn read_needs(extra: &str) -> serde_json::Result<Needs> {
    #[derive(Deserialize)]
    struct Extra {
        needs: Option<Map<String, Value>>,
    }
    let mut needs = serde_json::from_str::<Extra>(extra)?.needs.unwrap_or_default();
    let memory = serde_json::from_value(needs.remove("memory").unwrap_or_default())?;
    needs.retain(|key, _| ["read", "write", "net", "secrets"].contains(&key.as_str()));
    Ok(Needs { grants: serde_json::from_value(needs.into())?, memory })
}

fn read_port(port: manifest::Port) -> Port {
    let content = match port.content {
        manifest::Content::Bytes => Content::Bytes,
        manifest::Content::Text => Content::Text,
        manifest::Content::Json => Content::Json,
        manifest::Content::Any => Content::Any,
    };
    let arity = match port.arity {
        manifest::Arity::One => Arity::One,
        manifest::Arity::Optional => Arity::Optional,
        manifest::Arity::Many => Arity::Many,
    };
    Port { name: port.name, summary: port.summary, content, arity }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn needs_ignore_unknown_keys_but_not_wrong_values() {
        let needs = read_needs(r#"{"new": 1, "needs": {"gpu": true, "secrets": ["A"]}}"#).unwrap();
        assert_eq!(needs.grants.secrets, ["A"]);
        assert!(read_needs(r#"{"needs": {"memory": "lots"}}"#).is_err());
    }
}
