//! `${variable}` and `{ secret: NAME }` inside parsed values.
//!
//! Substitution is one pass over values that are already parsed, so what a variable holds is
//! never read as YAML, as another variable or as a reference to a secret.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::{Code, Failure, Pointer};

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

/// A failure, and the place in the value that it is about.
pub type Misfit = (Pointer, Failure);

/// Substitutes variables in every string of `value`, and finds its secrets.
pub fn expand(
    mut value: Value,
    lookup: &dyn Fn(&str) -> Result<Lookup, Failure>,
) -> Result<Expansion, Misfit> {
    let mut expansion = Expansion::default();
    expansion.visit(&mut value, &Pointer::default(), lookup)?;
    Ok(Expansion { value, ..expansion })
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
        None => drop(map.insert(key.to_owned(), value)),
    }
}

impl Expansion {
    fn visit(
        &mut self,
        value: &mut Value,
        at: &Pointer,
        lookup: &dyn Fn(&str) -> Result<Lookup, Failure>,
    ) -> Result<(), Misfit> {
        match value {
            Value::String(text) => {
                self.strings.push(at.clone());
                if text.contains("${") {
                    *value = self.substitute(text, at, lookup).map_err(|failure| (at.clone(), failure))?;
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &at.child(index), lookup)?;
                }
            }
            Value::Object(entries) => match entries.get("secret") {
                Some(Value::String(name)) if entries.len() == 1 && !at.as_str().is_empty() => {
                    self.secrets.push((at.clone(), name.clone()));
                    *value = format!("[secret {name}]").into();
                }
                _ => {
                    for (key, entry) in entries {
                        self.visit(entry, &at.child(key), lookup)?;
                    }
                }
            },
            _ => {}
        }
        Ok(())
    }

    fn substitute(
        &mut self,
        template: &str,
        at: &Pointer,
        lookup: &dyn Fn(&str) -> Result<Lookup, Failure>,
    ) -> Result<Value, Failure> {
        let (mut result, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                result.extend([before, "${"]);
                rest = after;
                continue;
            }
            let (name, after) = after.split_once('}').ok_or_else(|| {
                Failure::of(Code::InvalidWorkflow, "`${` has no closing `}`")
                    .hint("write `$${` for a literal `${`")
            })?;
            match lookup(name.trim())? {
                Lookup::Known(value) if template.len() == name.len() + "${}".len() => {
                    self.untyped.push(at.clone());
                    return Ok(value);
                }
                Lookup::Known(value) => result.extend([before, &as_text(&value)]),
                Lookup::Later => {
                    self.pending.push(at.clone());
                    result.extend([before, "${", name, "}"]);
                }
            }
            rest = after;
        }
        Ok((result + rest).into())
    }
}
