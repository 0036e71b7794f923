//! `${variable}` and `{ secret: NAME }` inside parsed values.
//!
//! Substitution is one pass over values that are already parsed, so what a variable holds is
//! never read as YAML, as another variable or as a reference to a secret. Only strings are
//! substituted in, and never the keys of a map.
//!
//! A string that is exactly one variable becomes that variable's value, of whatever type. In a longer
//! string the value is written as text. `$${` stands for a literal `${`.
//!
//! The same [`expand`] serves before a run and during it. Before, the lookup answers
//! [`Lookup::Later`] for a value that is not known yet, and the [`Expansion`] says where those are, so
//! that the rest of a configuration can be checked. It never sees the value of a secret: it leaves a
//! placeholder, and says where the runtime must put the value.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::mistake::invalid;
use crate::{Failure, Mistake, Pointer};

/// What is known of a variable.
#[derive(Clone, Debug)]
pub enum Lookup {
    /// Its value.
    Known(Value),
    /// It gets a value only once the run is under way.
    Later,
}

/// A value after substitution, with the places that need more work.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    /// The value. Secrets and variables that come later are left as placeholder strings.
    pub value: Value,
    /// The places that were exactly one variable, and so take the type of their schema.
    pub untyped: Vec<Pointer>,
    /// The places of all strings but secrets.
    pub strings: Vec<Pointer>,
    /// The places that hold a variable which is not known yet.
    pub pending: Vec<Pointer>,
    /// The places that stand for a secret, with its name.
    pub secrets: Vec<(Pointer, String)>,
}

/// Substitutes variables in every string of `value`, and finds its secrets.
pub fn expand(
    mut value: Value,
    lookup: &dyn Fn(&str) -> Result<Lookup, Failure>,
) -> Result<Expansion, Mistake> {
    let mut expander = Expander { lookup, found: Expansion::default() };
    expander.visit(&mut value, &Pointer::default())?;
    Ok(Expansion { value, ..expander.found })
}

/// A value as it reads inside a string: a string itself, and anything else as JSON.
pub fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// A string in which nothing is substituted.
pub fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}

/// Sets a key, or makes a list of it if it is given again.
pub fn append(map: &mut Map<String, Value>, key: &str, value: Value) {
    match map.get_mut(key) {
        Some(Value::Array(items)) => items.push(value),
        Some(first) => *first = vec![first.take(), value].into(),
        None => {
            map.insert(key.to_owned(), value);
        }
    }
}

struct Expander<'a> {
    lookup: &'a dyn Fn(&str) -> Result<Lookup, Failure>,
    found: Expansion,
}

impl Expander<'_> {
    fn visit(&mut self, value: &mut Value, at: &Pointer) -> Result<(), Mistake> {
        // A whole configuration whose only key happens to be `secret` is no reference.
        if !at.is_root()
            && let Some(name) = secret_name(value)
        {
            self.found.secrets.push((at.clone(), name.to_owned()));
            *value = format!("[secret {name}]").into();
            return Ok(());
        }
        match value {
            Value::String(text) => {
                self.found.strings.push(at.clone());
                if text.contains("${") {
                    *value =
                        self.substitute(text, at).map_err(|failure| Mistake::new(at.clone(), failure))?;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &at.child(index))?;
                }
            }
            Value::Object(entries) => {
                for (key, entry) in entries {
                    self.visit(entry, &at.child(key))?;
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
        Ok(())
    }

    fn substitute(&mut self, template: &str, at: &Pointer) -> Result<Value, Failure> {
        let mut result = String::new();
        let mut rest = template;
        while let Some((before, after_opening)) = rest.split_once("${") {
            if let Some(before_escape) = before.strip_suffix('$') {
                result.push_str(before_escape);
                result.push_str("${");
                rest = after_opening;
                continue;
            }
            let Some((name, after_closing)) = after_opening.split_once('}') else {
                return Err(invalid("`${` has no closing `}`").hint("write `$${` for a literal `${`"));
            };
            let is_whole_template = template.len() == "${}".len() + name.len();
            result.push_str(before);
            match (self.lookup)(name.trim())? {
                Lookup::Known(value) if is_whole_template => {
                    self.found.untyped.push(at.clone());
                    return Ok(value);
                }
                Lookup::Known(value) => result.push_str(&as_text(&value)),
                Lookup::Later => {
                    self.found.pending.push(at.clone());
                    result.extend(["${", name, "}"]);
                }
            }
            rest = after_closing;
        }
        result.push_str(rest);
        Ok(result.into())
    }
}

/// The name in a value that is exactly `{ secret: NAME }`.
fn secret_name(value: &Value) -> Option<&str> {
    match value {
        Value::Object(entries) if entries.len() == 1 => entries.get("secret")?.as_str(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;

    use super::*;

    fn lookup(name: &str) -> Result<Lookup, Failure> {
        Ok(match name {
            "count" => Lookup::Known(json!(3)),
            "sly" => Lookup::Known(json!({ "secret": "TOKEN" })),
            _ => Lookup::Later,
        })
    }

    fn pointer(text: &str) -> Pointer {
        Pointer::default().join(text)
    }

    #[test]
    fn a_lone_variable_keeps_its_type_and_an_unknown_one_is_left_for_later() {
        let expansion = expand(json!(["${count}", "n=${ count }", "${day}.csv"]), &lookup).unwrap();
        assert_eq!(expansion.value, json!([3, "n=3", "${day}.csv"]));
        assert_eq!(expansion.untyped, [pointer("/0")]);
        assert_eq!(expansion.pending, [pointer("/2")]);
    }

    #[test]
    fn only_a_reference_that_is_written_in_the_file_is_a_secret() {
        let expansion = expand(json!({ "a": { "secret": "KEY" }, "b": "${sly}" }), &lookup).unwrap();
        assert_eq!(expansion.value["a"], "[secret KEY]");
        assert_eq!(expansion.secrets, [(pointer("/a"), "KEY".to_owned())]);
        assert!(expand(json!({ "secret": "KEY" }), &lookup).unwrap().secrets.is_empty());
    }

    #[test]
    fn an_unclosed_variable_is_refused_at_its_place() {
        let Mistake { at, failure } = expand(json!({ "a": ["ok", "${count"] }), &lookup).unwrap_err();
        assert_eq!(at, pointer("/a/1"));
        assert_eq!(failure.message, "`${` has no closing `}`");
    }

    #[test]
    fn an_escaped_template_expands_to_its_text_and_a_value_is_never_expanded_again() {
        for seed in 0..2000 {
            let mut random = Rng::with_seed(seed);
            let text: String =
                (0..random.u8(..8)).map(|_| ["${", "}", "$", "a", "{"][random.usize(..5)]).collect();
            let lookup = |_: &str| Ok(Lookup::Known(Value::from(text.as_str())));
            let expansion = expand(json!([literal(&text), "${a}", "<${a}>"]), &lookup).unwrap();
            assert_eq!(expansion.value, json!([text, text, format!("<{text}>")]));
        }
    }
}
