//! Where secrets come from, and keeping their values out of everything that is shown or stored.
//!
//! As a run starts, a [`Vault`] looks up every secret that any of its activities is granted, and works
//! out the [`spellings`] in which each value is likely to turn up. Every text that comes from a guest
//! and goes to a log, an error or the report passes through the vault, which puts `[secret NAME]` in
//! place of each spelling.
//!
//! Hiding and cutting to size are one step. If a text were cut first, the half of a secret that was
//! left would not be recognised.
//!
//! This guards against accidents. A guest that wants to leak a secret can spell it in some other way.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sluicegate_workflow::{Code, Failure};

use crate::limits;

/// Gives the value of a secret by name. It is asked only for secrets that a workflow grants.
///
/// Any closure from `&str` to `Option<String>` is one. It is called as each run starts, so a value that
/// has changed is picked up by the next run.
pub trait Secrets: Send + Sync {
    /// The value, if there is one.
    fn get(&self, name: &str) -> Option<String>;
}

impl<F: Fn(&str) -> Option<String> + Send + Sync> Secrets for F {
    fn get(&self, name: &str) -> Option<String> {
        self(name)
    }
}

/// The secrets of one run, and the means to hide them.
#[derive(Default)]
pub struct Vault {
    values: HashMap<String, String>,
    /// Finds every spelling of every value. It is absent if there are none.
    matcher: Option<AhoCorasick>,
    /// What stands in place of each of the matcher's patterns.
    replacements: Vec<String>,
}

/// A line of a longer secret is hidden by itself only from this length, or `{` would be.
const SHORTEST_PART: usize = 8;

/// The characters that are percent-encoded in a URL.
const ESCAPED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

impl Vault {
    /// Looks up each of `names`. Those without a value are left out.
    pub fn open<'a>(secrets: &dyn Secrets, names: impl IntoIterator<Item = &'a String>) -> Self {
        let mut vault = Self::default();
        for name in names {
            if let Some(value) = secrets.get(name) {
                vault.values.insert(name.clone(), value);
            }
        }
        let mut patterns = Vec::new();
        for (name, value) in &vault.values {
            for spelling in spellings(value) {
                patterns.push(spelling);
                vault.replacements.push(format!("[secret {name}]"));
            }
        }
        if !patterns.is_empty() {
            let matcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&patterns);
            vault.matcher = Some(matcher.expect("only gigabytes of patterns are too many"));
        }
        vault
    }

    /// The value of a secret that must have one.
    pub fn require(&self, name: &str) -> Result<&str, Failure> {
        let Some(value) = self.values.get(name) else {
            let hint =
                format!("set the environment variable {name} or, on a server, `PUT /v1/secrets/{name}`");
            return Err(
                Failure::of(Code::MissingSecret, format!("the secret `{name}` has no value")).hint(hint)
            );
        };
        Ok(value)
    }

    /// Whether there is nothing to hide.
    pub(crate) fn is_empty(&self) -> bool {
        self.matcher.is_none()
    }

    /// How far past a cut one must see to know that no secret is cut in two.
    pub(crate) fn longest(&self) -> usize {
        self.matcher.as_ref().map_or(0, AhoCorasick::max_pattern_len)
    }

    /// The first `limit` bytes with every secret hidden, even one that the limit falls in.
    pub(crate) fn hide_bytes(&self, bytes: &[u8], limit: usize) -> Vec<u8> {
        let mut shown = Vec::new();
        let mut copied_to = 0;
        if let Some(matcher) = &self.matcher {
            let searched = &bytes[..bytes.len().min(limit.saturating_add(self.longest()))];
            for found in matcher.find_iter(searched).take_while(|found| found.start() < limit) {
                shown.extend_from_slice(&bytes[copied_to..found.start()]);
                shown.extend_from_slice(self.replacements[found.pattern()].as_bytes());
                copied_to = found.end();
            }
        }
        let end = bytes.len().min(limit);
        if copied_to < end {
            shown.extend_from_slice(&bytes[copied_to..end]);
        }
        shown
    }

    /// As [`hide_bytes`](Self::hide_bytes), as text that shows where it was cut.
    pub(crate) fn hide(&self, text: impl AsRef<[u8]>, limit: usize) -> String {
        let text = text.as_ref();
        let mut shown = String::from_utf8_lossy(&self.hide_bytes(text, limit)).into_owned();
        if text.len() > limit {
            shown.push_str("… [cut]");
        }
        shown
    }

    /// Hides secrets in every string, key and number, and says whether there were any.
    pub(crate) fn hide_in_json(&self, value: &mut Value) -> bool {
        let Some(matcher) = &self.matcher else { return false };
        let hide_if_secret = |text: &str| matcher.is_match(text).then(|| self.hide(text, usize::MAX));
        let mut found = false;
        let mut replacement = None;
        match value {
            Value::String(text) => replacement = hide_if_secret(text),
            Value::Number(number) => replacement = hide_if_secret(&number.to_string()),
            Value::Array(items) => {
                for item in items {
                    found |= self.hide_in_json(item);
                }
            }
            Value::Object(entries) => {
                for (key, mut entry) in std::mem::take(entries) {
                    let hidden_key = hide_if_secret(&key);
                    found |= hidden_key.is_some();
                    found |= self.hide_in_json(&mut entry);
                    entries.insert(hidden_key.unwrap_or(key), entry);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
        if let Some(text) = replacement {
            *value = Value::String(text);
            found = true;
        }
        found
    }

    /// The failure with its secrets hidden and its texts cut to the limits.
    pub fn clean(&self, mut failure: Failure) -> Failure {
        let facts = &mut *failure;
        facts.code = self.hide(facts.code.as_str(), limits::QUOTED_NAME).into();
        facts.message = self.hide(&facts.message, limits::ERROR_TEXT);
        facts.causes.truncate(limits::ERROR_CAUSES);
        for text in facts.causes.iter_mut().chain(&mut facts.hints) {
            *text = self.hide(&text, limits::ERROR_TEXT);
        }
        if let Some(details) = &mut facts.details {
            self.hide_in_json(details);
        }
        failure
    }
}

/// The ways in which a value turns up by accident: as it is, quoted, in a URL, in a header, and
/// line by line or as the password of a connection string.
fn spellings(value: &str) -> Vec<String> {
    let without_quotes = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let mut spellings = vec![
        value.to_owned(),
        value.trim().to_owned(),
        without_quotes(Value::from(value).to_string()),
        without_quotes(format!("{value:?}")),
        utf8_percent_encode(value, ESCAPED_IN_URL).to_string(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    spellings.retain(|spelling| !spelling.is_empty());

    let lines = value.lines().map(|line| line.trim().to_owned());
    let password = url::Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned));
    let parts = lines.chain(password).chain([STANDARD_NO_PAD.encode(value)]);
    spellings.extend(parts.filter(|part| part.len() >= SHORTEST_PART));
    spellings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn vault(value: &str) -> Vault {
        Vault::open(&|_: &str| Some(value.to_owned()), [&"S".to_owned()])
    }

    #[test]
    fn a_value_is_hidden_in_each_of_its_usual_spellings() {
        let vault = vault("a \"b\"/c");
        for spelling in ["a \"b\"/c", r#"a \"b\"/c"#, "a%20%22b%22%2Fc", "a+%22b%22%2Fc", "YSAiYiIvYw"] {
            assert_eq!(vault.hide(format!("<{spelling}>"), 100), "<[secret S]>");
        }
    }

    #[test]
    fn long_parts_of_a_value_are_hidden_by_themselves() {
        assert_eq!(vault("postgres://me:long-password@db.test").hide("long-password", 100), "[secret S]");
        assert_eq!(vault("{\n  a long line\n}").hide("{ a long line }", 100), "{ [secret S] }");
    }

    #[test]
    fn a_cut_never_shows_the_start_of_a_secret() {
        assert_eq!(vault("hunter22").hide("it is hunter22, hunter22", 9), "it is [secret S]… [cut]");
    }

    #[test]
    fn keys_and_numbers_are_hidden_in_json() {
        let vault = vault("4711");
        let mut value = json!({ "4711": [4711, "4711", 1] });
        assert!(vault.hide_in_json(&mut value));
        assert_eq!(value, json!({ "[secret S]": ["[secret S]", "[secret S]", 1] }));
        assert!(!vault.hide_in_json(&mut value));
    }

    #[test]
    fn an_empty_value_is_a_value_and_hides_nothing() {
        let vault = vault("");
        assert_eq!(vault.require("S"), Ok(""));
        assert_eq!(vault.require("T").unwrap_err().code, Code::MissingSecret);
        assert_eq!(vault.hide("text", 100), "text");
    }
}
