//! Checking a configuration against a guest's JSON Schema, which may itself be hostile.

use jsonschema::error::ValidationErrorKind;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;
use sluicegate_workflow::template::{Misfit, as_text};
use sluicegate_workflow::{Code, Failure, Pointer, did_you_mean};

use crate::limits;

pub(crate) struct Schema {
    root: Value,
    validator: Validator,
}

fn unusable(why: &str) -> Failure {
    Failure::of(Code::InvalidDescription, format!("its configuration schema {why}"))
}

impl Schema {
    pub(crate) fn new(root: Value) -> Result<Self, Failure> {
        Unfolding::check(&root, 0)?;
        let patterns = PatternOptions::fancy_regex().backtrack_limit(10_000).size_limit(1 << 20);
        let validator = jsonschema::options().with_pattern_options(patterns).build(&root);
        Ok(Self { validator: validator.map_err(|error| unusable("is not valid").because(&error))?, root })
    }

    /// Checks `config`, except for the places whose values are not known yet.
    pub(super) fn check(&self, config: &Value, unknown: &[&Pointer]) -> Result<(), Misfit> {
        Unfolding::check(&self.root, depth(config)).map_err(|failure| (Pointer::default(), failure))?;
        let rests_on_unknown = |error: &ValidationError<'_>| {
            let is_about_keys = matches!(
                error.kind(),
                ValidationErrorKind::AdditionalProperties { .. } | ValidationErrorKind::Required { .. }
            );
            let at = error.instance_path().as_str();
            let is_within = |place: &&Pointer| {
                place.as_str().strip_prefix(at).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            !is_about_keys && unknown.iter().any(is_within)
        };
        let errors = self.validator.iter_errors(config).filter(|error| !rests_on_unknown(error)).take(100);
        // A mistyped key is also a missing one, and the first says more.
        let worst = errors
            .min_by_key(|error| !matches!(error.kind(), ValidationErrorKind::AdditionalProperties { .. }));
        worst.map_or(Ok(()), |error| Err(self.misfit(&error)))
    }

    fn misfit(&self, error: &ValidationError<'_>) -> Misfit {
        let at = Pointer::default().join(error.instance_path().as_str());
        let parts = self.parts_at(&at);
        if let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind()
            && let Some(key) = unexpected.first()
        {
            let known =
                parts.iter().filter_map(|part| part["properties"].as_object()).flat_map(|keys| keys.keys());
            let failure = Failure::of(Code::InvalidConfig, format!("unknown configuration key `{key}`"));
            return (at.child(key), failure.hint(did_you_mean(key, known.map(String::as_str))));
        }
        let subject = if at.as_str().is_empty() {
            "the configuration".to_owned()
        } else {
            format!("`{}`", at.keys().collect::<Vec<_>>().join("."))
        };
        let offered: Vec<&str> = parts.iter().copied().flat_map(choices).filter_map(Value::as_str).collect();
        let failure = match error.instance().as_str() {
            Some(typed) if !offered.is_empty() => {
                Failure::of(Code::InvalidConfig, format!("{subject} cannot be `{typed}`"))
                    .hint(did_you_mean(typed, offered))
            }
            _ => Failure::of(Code::InvalidConfig, format!("{subject} is wrong: {error}")),
        };
        (at, failure)
    }

    /// Gives a value from a variable or the command line the type that the schema wants at `at`.
    pub(super) fn fit(&self, at: &Pointer, value: &mut Value) {
        let parts = self.parts_at(at);
        let named = parts.iter().flat_map(|part| one_or_many(&part["type"])).filter_map(Value::as_str);
        let wanted: Vec<&str> =
            named.chain(parts.iter().copied().flat_map(choices).map(|choice| type_of(choice))).collect();
        let fits = |value: &Value| {
            wanted.contains(&type_of(value)) || (value.is_number() && wanted.contains(&"number"))
        };
        if wanted.is_empty() || fits(value) {
            return;
        }
        let text = as_text(value).into_owned();
        let as_number = || text.trim().parse::<i64>().ok().map(Value::from);
        let as_json =
            || serde_json::from_str(&text).or_else(|_| serde_json::from_str(&text.to_lowercase())).ok();
        let as_string = || (!value.is_null()).then(|| Value::from(text.as_str()));
        let as_list = || Some(Value::from(vec![value.clone()]));
        if let Some(fitted) =
            [as_number(), as_json(), as_string(), as_list()].into_iter().flatten().find(fits)
        {
            *value = fitted;
        }
    }

    pub(super) fn annotation(&self, at: &Pointer, keyword: &str) -> Option<&Value> {
        self.parts_at(at).into_iter().find_map(|part| part.get(keyword))
    }

    /// Every part of the schema that may apply at `at`.
    fn parts_at(&self, at: &Pointer) -> Vec<&Value> {
        at.keys().fold(self.alternatives(vec![&self.root]), |parts, key| {
            let inner = parts.iter().filter_map(|part| {
                let items = key
                    .parse::<usize>()
                    .ok()
                    .and_then(|index| part["prefixItems"].get(index).or(part.get("items")));
                part["properties"].get(&key).or(items).or(part.get("additionalProperties"))
            });
            self.alternatives(inner.collect())
        })
    }

    fn alternatives<'a>(&'a self, mut parts: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut next = 0;
        while let Some(part) = parts.get(next).filter(|_| next < limits::SCHEMA_PARTS) {
            let branches =
                ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| part[key].as_array()).flatten();
            let more: Vec<&Value> =
                branches.chain(part["$ref"].as_str().and_then(|to| resolve(&self.root, to))).collect();
            parts.extend(more);
            next += 1;
        }
        parts
    }
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn choices(part: &Value) -> impl Iterator<Item = &Value> {
    part["enum"].as_array().into_iter().flatten().chain(part.get("const"))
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

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(&percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
}

/// Follows every `$ref` as a validator would, to bound its work and the depth of its stack.
struct Unfolding<'a> {
    root: &'a Value,
    parts: usize,
    /// The references being followed, each with the number of levels that were left at the time.
    open: Vec<(&'a str, isize)>,
}

impl<'a> Unfolding<'a> {
    /// `levels` is how deep the value to be checked nests, and so how often a schema can recurse.
    fn check(root: &'a Value, levels: usize) -> Result<(), Failure> {
        Self { root, parts: 0, open: Vec::new() }.visit(root, levels as isize, 0)
    }

    fn visit(&mut self, part: &'a Value, levels: isize, depth: usize) -> Result<(), Failure> {
        self.parts += 1;
        if self.parts > limits::SCHEMA_PARTS || depth > limits::SCHEMA_DEPTH {
            return Err(unusable("is too large or too deep once its references are followed"));
        }
        for (key, value) in part.as_object().into_iter().flatten() {
            let each_value = || value.as_object().into_iter().flat_map(|entries| entries.values()).collect();
            let (inner, descends): (Vec<&Value>, bool) = match key.as_str() {
                "properties" | "patternProperties" => (each_value(), true),
                "dependentSchemas" | "dependencies" => (each_value(), false),
                "items"
                | "prefixItems"
                | "additionalItems"
                | "contains"
                | "additionalProperties"
                | "propertyNames"
                | "unevaluatedItems"
                | "unevaluatedProperties"
                | "contentSchema" => (one_or_many(value).iter().collect(), true),
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    (one_or_many(value).iter().collect(), false)
                }
                "$dynamicRef" | "$recursiveRef" => return Err(unusable("uses dynamic references")),
                "$id" | "id" if depth > 0 && value.is_string() => {
                    return Err(unusable("has an `$id` below its top"));
                }
                "$ref" => {
                    self.follow(value.as_str().unwrap_or_default(), levels, depth)?;
                    continue;
                }
                _ => continue,
            };
            inner
                .into_iter()
                .try_for_each(|inner| self.visit(inner, levels - isize::from(descends), depth + 1))?;
        }
        Ok(())
    }

    fn follow(&mut self, reference: &'a str, levels: isize, depth: usize) -> Result<(), Failure> {
        let target =
            resolve(self.root, reference).ok_or_else(|| unusable("refers to something outside itself"))?;
        match self.open.iter().rfind(|(open, _)| *open == reference) {
            Some((_, before)) if *before == levels => return Err(unusable("refers to itself without end")),
            Some(_) if levels < 0 => return Ok(()),
            _ => self.open.push((reference, levels)),
        }
        self.visit(target, levels, depth + 1)?;
        self.open.pop();
        Ok(())
    }
}
