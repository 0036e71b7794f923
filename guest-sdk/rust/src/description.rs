//! What an activity says about itself before it runs.
//!
//! The code that `#[activity]` or `#[agent]` generates builds a [`Description`] through the hidden
//! methods here. The public ones are for an author's `describe` function, which runs after that.

use schemars::JsonSchema;
use serde::Serialize;

use crate::bindings::manifest;

/// The activity's description, which `#[activity(describe = f)]` lets `f` fit to a configuration.
pub struct Description {
    pub(crate) manifest: manifest::Description,
    /// What the activity asks to be granted.
    pub needs: Needs,
    /// How `needs` becomes JSON. The attribute sets it only where `needs` can be filled, so that the
    /// linker leaves the JSON writer out of an activity that has no other use for it.
    encode_needs: Option<fn(&Needs) -> String>,
}

/// What an activity asks for. It grants nothing, but lets `sluicegate check` say what is missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Needs {
    /// Folders to read.
    pub read: Vec<String>,
    /// Folders to write.
    pub write: Vec<String>,
    /// Origins to call.
    pub net: Vec<String>,
    /// Secrets to read.
    pub secrets: Vec<String>,
    /// The memory limit that it needs, such as `512MiB`.
    pub memory: Option<String>,
}

impl Description {
    /// Takes away an optional port that this configuration has no use for.
    pub fn remove_port(&mut self, name: &str) {
        self.manifest.inputs.retain(|port| port.name != name);
        self.manifest.outputs.retain(|port| port.name != name);
    }

    /// Makes an optional port one that this configuration cannot do without.
    pub fn require_port(&mut self, name: &str) {
        for port in self.manifest.inputs.iter_mut().chain(&mut self.manifest.outputs) {
            if port.name == name && port.arity == manifest::Arity::Optional {
                port.arity = manifest::Arity::One;
            }
        }
    }

    /// Makes a JSON output one of text, for [`write_raw`](crate::Output::write_raw) to write any text to.
    pub fn make_text(&mut self, name: &str) {
        for port in self.manifest.outputs.iter_mut().filter(|port| port.name == name) {
            port.content = manifest::Content::Text;
        }
    }

    #[doc(hidden)]
    pub fn new(name: &str, version: &str, summary: &str) -> Self {
        let manifest = manifest::Description {
            name: name.to_owned(),
            version: version.to_owned(),
            summary: summary.to_owned(),
            config_schema: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            extra: None,
        };
        Self { manifest, needs: Needs::default(), encode_needs: None }
    }

    #[doc(hidden)]
    pub fn configured_by<C: JsonSchema>(&mut self) {
        self.manifest.config_schema = Some(schemars::schema_for!(C).as_value().to_string());
    }

    #[doc(hidden)]
    pub fn declare_needs(&mut self) {
        self.encode_needs = Some(|needs| serde_json::json!({ "needs": needs }).to_string());
    }

    pub(crate) fn into_manifest(self) -> manifest::Description {
        let extra = self.encode_needs.map(|encode| encode(&self.needs));
        manifest::Description { extra, ..self.manifest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Input;
    use crate::ports::Port;

    #[test]
    fn requiring_a_port_changes_only_an_optional_one() {
        let mut description = Description::new("test", "1.0.0", "");
        <Option<Input<str>>>::declare("optional", "", &mut description);
        <Vec<Input<str>>>::declare("many", "", &mut description);
        <Option<Input<str>>>::declare("unused", "", &mut description);
        description.require_port("optional");
        description.require_port("many");
        description.remove_port("unused");

        let arities: Vec<_> = description.manifest.inputs.iter().map(|port| port.arity).collect();
        assert_eq!(arities, [manifest::Arity::One, manifest::Arity::Many]);
    }

    #[test]
    fn needs_that_are_filled_in_after_being_declared_reach_the_manifest() {
        let mut description = Description::new("test", "1.0.0", "");
        description.declare_needs();
        description.needs.secrets.push("TOKEN".to_owned());
        let extra: serde_json::Value =
            serde_json::from_str(&description.into_manifest().extra.unwrap()).unwrap();
        assert_eq!(extra["needs"]["secrets"][0], "TOKEN");
    }
}
