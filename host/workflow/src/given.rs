//! The values that a run is given for its variables, with `--var` or over HTTP.
//!
//! A given value replaces a default at the top of the file. Further down it only fills in a variable
//! that is declared as `null`, so that a step which overrides a variable keeps its override.

use serde_json::Value;

use crate::{Code, Failure, Step, Variables, Workflow, did_you_mean};

/// A variable whose default is `null`.
struct Required<'a> {
    name: &'a str,
    declared_by: &'a Step,
}

impl Workflow {
    /// Reads each given text as a number or a boolean, where the variable's default is one.
    pub fn typed(&self, mut given: Variables) -> Variables {
        for (name, default) in self.enabled_steps().flat_map(|step| &step.variables) {
            if let Some(value) = given.get_mut(name)
                && let Some(typed) = value.as_str().and_then(|text| parse_like(text, default))
            {
                *value = typed;
            }
        }
        given
    }

    /// Checks the values given for a run: each names a variable, and none that is required is missing.
    ///
    /// With `partial`, one that is required may be missing.
    pub fn check_variables(&self, given: &Variables, partial: bool) -> Result<(), Failure> {
        let required = self.required_variables();
        let mut settable: Vec<&str> = self.root().variables.keys().map(String::as_str).collect();
        settable.extend(required.iter().map(|variable| variable.name));

        if let Some(name) = given.keys().find(|name| !settable.contains(&name.as_str())) {
            let message = format!("the workflow has no variable `{name}` to set");
            return Err(Failure::of(Code::UnknownVariable, message).hint(did_you_mean(name, settable)));
        }
        if !partial && let Some(missing) = required.iter().find(|variable| !given.contains_key(variable.name))
        {
            let name = missing.name;
            let hint =
                format!("set it with `--var {name}=…`; over HTTP with `?var.{name}=…`, or in `variables`");
            let failure = Failure::of(Code::MissingVariable, format!("the variable `{name}` is required"));
            return Err(
                self.locate(&missing.declared_by.at.child("variables").child(name), failure.hint(hint))
            );
        }
        Ok(())
    }

    /// The value that `step` declares for a variable, once the `given` values are applied.
    pub fn declared<'a>(step: &'a Step, name: &str, given: &'a Variables) -> Option<&'a Value> {
        let default = step.variables.get(name)?;
        let is_settable = default.is_null() || step.at.is_root();
        match given.get(name) {
            Some(value) if is_settable => Some(value),
            _ => Some(default),
        }
    }

    fn required_variables(&self) -> Vec<Required<'_>> {
        let mut required = Vec::new();
        for step in self.enabled_steps() {
            for (name, default) in &step.variables {
                if default.is_null() {
                    required.push(Required { name, declared_by: step });
                }
            }
        }
        required
    }
}

/// Reads `text` as a boolean or a number, if `default` is of that type and nothing is lost.
fn parse_like(text: &str, default: &Value) -> Option<Value> {
    let text = text.trim().to_lowercase();
    let parsed: Value = serde_json::from_str(&text).ok()?;
    let fits = match (&parsed, default) {
        (Value::Bool(_), Value::Bool(_)) => true,
        // An integer that is too large is parsed as a float, and would lose digits.
        (Value::Number(number), Value::Number(_)) => !number.is_f64() || text.contains(['.', 'e']),
        _ => false,
    };
    fits.then_some(parsed)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FILE: &str = "variables: { count: 1, dry: false, label: x }
serial:
  - { variables: { day: null, label: inner, own: 1 }, serial: [] }";

    fn given(values: Value) -> Variables {
        serde_json::from_value(values).unwrap()
    }

    #[test]
    fn text_takes_the_type_of_the_default_unless_digits_would_be_lost() {
        let workflow = Workflow::parse(FILE).unwrap();
        let typed = workflow.typed(given(json!({ "count": " 12 ", "dry": "TRUE", "label": "7" })));
        assert_eq!(typed, given(json!({ "count": 12, "dry": true, "label": "7" })));

        let huge = given(json!({ "count": "123456789012345678901234567890" }));
        assert_eq!(workflow.typed(huge.clone()), huge);
    }

    #[test]
    fn a_required_variable_must_be_given_and_an_inner_default_cannot_be() {
        let workflow = Workflow::parse(FILE).unwrap();
        workflow.check_variables(&given(json!({ "day": 1, "count": 2 })), false).unwrap();
        workflow.check_variables(&Variables::new(), true).unwrap();

        let missing = workflow.check_variables(&Variables::new(), false).unwrap_err();
        assert_eq!(missing.code, Code::MissingVariable);
        assert_eq!(missing.location.as_ref().unwrap().line, 3);

        let unknown = workflow.check_variables(&given(json!({ "own": 2 })), true).unwrap_err();
        assert_eq!(unknown.code, Code::UnknownVariable);
    }

    #[test]
    fn a_step_keeps_its_override_of_a_given_value() {
        let workflow = Workflow::parse(FILE).unwrap();
        let inner = workflow.root().children().next().unwrap();
        let given = given(json!({ "label": "given", "day": "monday" }));
        assert_eq!(Workflow::declared(workflow.root(), "label", &given).unwrap(), "given");
        assert_eq!(Workflow::declared(inner, "label", &given).unwrap(), "inner");
        assert_eq!(Workflow::declared(inner, "day", &given).unwrap(), "monday");
    }
}
