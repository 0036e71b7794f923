//! Bounding the work that a guest's schema can make the validator do.
//!
//! The validator runs in the host, where no timeout reaches it. A small schema whose references refer
//! to one another can unfold into billions of parts, or recurse until the stack overflows. So every
//! `$ref` is first followed here as the validator would follow it, and the parts are counted.

use serde_json::Value;
use sluicegate_workflow::{Code, Failure};

use crate::limits;

/// `value_depth` is how deep the value to be checked nests, and so how often a schema can recurse.
pub(super) fn check_size(root: &Value, value_depth: usize) -> Result<(), Failure> {
    Walk { root, parts: 0, following: Vec::new() }.visit(root, value_depth as isize, 0)
}

pub(super) fn unusable(why: &str) -> Failure {
    Failure::of(Code::InvalidDescription, format!("its configuration schema {why}"))
}

/// What a `$ref` refers to, if that is within the schema.
pub(super) fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    let fragment = reference.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(fragment).decode_utf8().ok()?)
}

pub(super) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(many) => many,
        one => std::slice::from_ref(one),
    }
}

struct Walk<'a> {
    root: &'a Value,
    parts: usize,
    following: Vec<OpenReference<'a>>,
}

struct OpenReference<'a> {
    reference: &'a str,
    /// How many levels of the value were left when it was followed.
    levels_left: isize,
}

impl<'a> Walk<'a> {
    /// `levels_left` counts down as the walk goes into the value, and `depth` up as it goes into the schema.
    fn visit(&mut self, schema: &'a Value, levels_left: isize, depth: usize) -> Result<(), Failure> {
        self.parts += 1;
        if self.parts > limits::SCHEMA_PARTS || depth > limits::SCHEMA_DEPTH {
            return Err(unusable("is too large or too deep once its references are followed"));
        }
        let Some(keywords) = schema.as_object() else { return Ok(()) };
        for (keyword, value) in keywords {
            let by_name = value.as_object().into_iter().flat_map(|entries| entries.values());
            match keyword.as_str() {
                // These apply to what is inside the value.
                "properties" | "patternProperties" => self.visit_all(by_name, levels_left - 1, depth)?,
                "items"
                | "prefixItems"
                | "additionalItems"
                | "contains"
                | "additionalProperties"
                | "propertyNames"
                | "unevaluatedItems"
                | "unevaluatedProperties"
                | "contentSchema" => {
                    self.visit_all(one_or_many(value), levels_left - 1, depth)?;
                }
                // These apply to the value itself.
                "dependentSchemas" | "dependencies" => self.visit_all(by_name, levels_left, depth)?,
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.visit_all(one_or_many(value), levels_left, depth)?;
                }
                "$ref" => self.follow(value.as_str().unwrap_or_default(), levels_left, depth)?,
                // These would have the validator resolve references in another way than this does.
                "$dynamicRef" | "$recursiveRef" => return Err(unusable("uses dynamic references")),
                "$id" | "id" if depth > 0 && value.is_string() => {
                    return Err(unusable("has an `$id` below its top"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn visit_all(
        &mut self,
        children: impl IntoIterator<Item = &'a Value>,
        levels_left: isize,
        parent_depth: usize,
    ) -> Result<(), Failure> {
        for child in children {
            self.visit(child, levels_left, parent_depth + 1)?;
        }
        Ok(())
    }

    fn follow(&mut self, reference: &'a str, levels_left: isize, depth: usize) -> Result<(), Failure> {
        let target =
            resolve(self.root, reference).ok_or_else(|| unusable("refers to something outside itself"))?;
        if let Some(earlier) = self.following.iter().rfind(|open| open.reference == reference) {
            if earlier.levels_left == levels_left {
                return Err(unusable("refers to itself without end"));
            }
            // The value has no more levels for the recursion to go into.
            if levels_left < 0 {
                return Ok(());
            }
        }
        self.following.push(OpenReference { reference, levels_left });
        self.visit(target, levels_left, depth + 1)?;
        self.following.pop();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn recursion_is_bounded_by_the_depth_of_the_value() {
        let tree = json!({ "properties": { "left": { "$ref": "#" }, "right": { "$ref": "#" } } });
        assert!(check_size(&tree, 3).is_ok());
        assert!(check_size(&tree, 20).unwrap_err().message.contains("too large"));
    }

    #[test]
    fn a_reference_may_neither_loop_nor_leave_the_schema() {
        let refusal = |schema| check_size(&schema, 0).unwrap_err().message.clone();
        assert!(refusal(json!({ "allOf": [{ "$ref": "#" }] })).ends_with("without end"));
        assert!(refusal(json!({ "$ref": "other.json" })).ends_with("outside itself"));
    }
}
