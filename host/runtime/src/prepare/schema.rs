//! Checking a configuration against a guest's JSON Schema, which may itself be hostile.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use sluicegate_workflow::template::as_text;
use sluicegate_workflow::{Code, Failure, Mistake, Pointer, did_you_mean};

use super::schema_size::{check_size, one_or_many, resolve, unusable};
use crate::limits;

/// How many of a configuration's errors are looked through for the most useful one.
const MOST_ERRORS: usize = 100;

pub(crate) struct Schema {
    root: Value,
    validator: Validator,
}

impl Schema {
    pub(crate) fn new(root: Value) -> Result<Self, Failure> {
        check_size(&root, 0)?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(10_000).size_limit(1 << 20);
        let validator = jsonschema::options()
            .with_pattern_options(patterns)
            .build(&root)
            .map_err(|error| unusable("is not valid").because(&error))?;
        Ok(Self { root, validator })
    }

    /// Checks `config`, except for the places whose values are not known yet.
    pub(super) fn check(&self, config: &Value, unknown: &[&Pointer]) -> Result<(), Mistake> {
        check_size(&self.root, depth(config)).map_err(|failure| Mistake::new(Pointer::default(), failure))?;
        let errors = self.validator.iter_errors(config).filter(|error| !depends_on_unknown(error, unknown));
        // A mistyped key is also a missing one, and the first says more.
        let most_useful = errors.take(MOST_ERRORS).min_by_key(|error| match error.kind() {
            ValidationErrorKind::AdditionalProperties { .. } => 0,
            _ => 1,
        });
        match most_useful {
            Some(error) => Err(self.explain(&error)),
            None => Ok(()),
        }
    }

    fn explain(&self, error: &ValidationError<'_>) -> Mistake {
        let at = Pointer::default().join(error.instance_path().as_str());
        let subschemas = self.subschemas_at(&at);
        if let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind()
            && let Some(key) = unexpected.first()
        {
            let properties = subschemas.iter().filter_map(|schema| schema["properties"].as_object());
            let known = properties.flat_map(|keys| keys.keys()).map(String::as_str);
            let failure = Failure::of(Code::InvalidConfig, format!("unknown configuration key `{key}`"));
            return Mistake::new(at.child(key), failure.hint(did_you_mean(key, known)));
        }

        let subject = if at.as_str().is_empty() {
            "the configuration".to_owned()
        } else {
            format!("`{}`", at.keys().collect::<Vec<_>>().join("."))
        };
        let offered: Vec<&str> =
            subschemas.iter().copied().flat_map(choices).filter_map(Value::as_str).collect();
        let failure = match error.instance().as_str() {
            Some(given) if !offered.is_empty() => {
                Failure::of(Code::InvalidConfig, format!("{subject} cannot be `{given}`"))
                    .hint(did_you_mean(given, offered))
            }
            _ => Failure::of(Code::InvalidConfig, format!("{subject} is wrong: {error}")),
        };
        Mistake::new(at, failure)
    }

    /// Gives a value from a variable or the command line the type that the schema wants at `at`. One
    /// that cannot have that type is left for [`check`](Self::check) to refuse.
    pub(super) fn coerce(&self, at: &Pointer, value: &mut Value) {
        let mut wanted: Vec<&str> = Vec::new();
        for schema in self.subschemas_at(at) {
            wanted.extend(one_or_many(&schema["type"]).iter().filter_map(Value::as_str));
            for choice in choices(schema) {
                wanted.push(type_of(choice));
            }
        }
        let fits = |value: &Value| {
            wanted.contains(&type_of(value)) || (value.is_number() && wanted.contains(&"number"))
        };
        if wanted.is_empty() || fits(value) {
            return;
        }
        let text = as_text(value).into_owned();
        let as_integer = text.trim().parse::<i64>().ok().map(Value::from);
        let as_json =
            serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text.to_lowercase())).ok();
        let as_string = (!value.is_null()).then(|| Value::from(text));
        let as_list = Some(Value::from(vec![value.clone()]));
        if let Some(coerced) = [as_integer, as_json, as_string, as_list].into_iter().flatten().find(fits) {
            *value = coerced;
        }
    }

    /// The value of a keyword, such as `x-secret`, in the schema for the place `at`.
    pub(super) fn annotation(&self, at: &Pointer, keyword: &str) -> Option<&Value> {
        self.subschemas_at(at).into_iter().find_map(|schema| schema.get(keyword))
    }

    /// Every part of the schema that may apply at `at`.
    fn subschemas_at(&self, at: &Pointer) -> Vec<&Value> {
        let mut schemas = self.with_branches(vec![&self.root]);
        for key in at.keys() {
            let children = schemas.into_iter().filter_map(|schema| child_schema(schema, &key));
            schemas = self.with_branches(children.collect());
        }
        schemas
    }

    /// Adds all that `schemas` lead to through `anyOf`, `oneOf`, `allOf` and `$ref`.
    fn with_branches<'a>(&'a self, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while next < schemas.len().min(limits::SCHEMA_PARTS) {
            let schema = schemas[next];
            for keyword in ["anyOf", "oneOf", "allOf"] {
                if let Some(branches) = schema[keyword].as_array() {
                    schemas.extend(branches);
                }
            }
            if let Some(reference) = schema["$ref"].as_str() {
                schemas.extend(resolve(&self.root, reference));
            }
            next += 1;
        }
        schemas
    }
}

/// Whether an error may go away once the `unknown` places have their values. One about keys cannot.
fn depends_on_unknown(error: &ValidationError<'_>, unknown: &[&Pointer]) -> bool {
    if let ValidationErrorKind::AdditionalProperties { .. } | ValidationErrorKind::Required { .. } =
        error.kind()
    {
        return false;
    }
    let at = error.instance_path().as_str();
    unknown
        .iter()
        .filter_map(|place| place.as_str().strip_prefix(at))
        .any(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The schema for one key of an object, or for one index of an array.
fn child_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    let item = match key.parse::<usize>() {
        Ok(index) => schema["prefixItems"].get(index).or(schema.get("items")),
        Err(_) => None,
    };
    schema["properties"].get(key).or(item).or(schema.get("additionalProperties"))
}

/// The values that `enum` and `const` offer.
fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(entries) => 1 + entries.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Schema {
        let keys = json!({
            "count": { "$ref": "#/$defs/count" },
            "strict": { "type": "boolean" },
            "names": { "type": "array" },
            "mode": { "enum": ["append", "replace"] },
        });
        let definitions = json!({ "count": { "type": "integer" } });
        let root = json!({ "properties": keys, "required": ["count"], "additionalProperties": false, "$defs": definitions });
        Schema::new(root).unwrap()
    }

    fn coerced(key: &str, mut value: Value) -> Value {
        schema().coerce(&Pointer::default().child(key), &mut value);
        value
    }

    #[test]
    fn text_becomes_the_type_that_the_schema_wants() {
        assert_eq!(coerced("count", json!(" 007")), json!(7));
        assert_eq!(coerced("strict", json!("True")), json!(true));
        assert_eq!(coerced("names", json!("a")), json!(["a"]));
        assert_eq!(coerced("count", json!("many")), json!("many"));
    }

    #[test]
    fn a_mistyped_key_or_choice_gets_a_suggestion() {
        let Mistake { at, failure } = schema().check(&json!({ "cuont": 1 }), &[]).unwrap_err();
        assert_eq!(at.as_str(), "/cuont");
        assert!(failure.hints[0].contains("count"));
        let Mistake { failure, .. } =
            schema().check(&json!({ "count": 1, "mode": "apend" }), &[]).unwrap_err();
        assert_eq!(failure.message, "`mode` cannot be `apend`");
    }

    #[test]
    fn a_value_that_is_not_known_yet_is_not_judged() {
        let config = json!({ "count": "${later}" });
        assert!(schema().check(&config, &[]).is_err());
        assert!(schema().check(&config, &[&Pointer::default().child("count")]).is_ok());
    }
}
