//! Where secrets come from, and keeping their values out of everything that is shown or stored.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use sluicegate_workflow::{Code, Failure};

/// Gives the value of a secret by name. It is asked only for secrets that a workflow grants.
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
    spellings: Option<AhoCorasick>,
    /// What stands in place of each spelling.
    covers: Vec<String>,
}

/// A line of a longer secret is hidden by itself only from this length, or `{` would be.
const SHORTEST_PART: usize = 8;

impl Vault {
    /// Looks up each of `names`. Those without a value are left out.
    pub fn open<'a>(secrets: &dyn Secrets, names: impl IntoIterator<Item = &'a String>) -> Self {
        let values: HashMap<_, _> =
            names.into_iter().filter_map(|name| Some((name.clone(), secrets.get(name)?))).collect();
        let (spellings, covers): (Vec<String>, Vec<String>) = values
            .iter()
            .flat_map(|(name, value)| {
                spellings(value).map(move |spelling| (spelling, format!("[secret {name}]")))
            })
            .unzip();
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        let spellings =
            (!covers.is_empty()).then(|| build().expect("only gigabytes of patterns are too many"));
        Self { values, spellings, covers }
    }

    /// The value of a secret that must have one.
    pub fn require(&self, name: &str) -> Result<&str, Failure> {
        self.get(name).ok_or_else(|| {
            Failure::of(Code::MissingSecret, format!("the secret `{name}` has no value")).hint(format!(
                "set the environment variable {name} or, on a server, `PUT /v1/secrets/{name}`"
            ))
        })
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spellings.is_none()
    }

    /// How far past a cut one must see to know that no secret is cut in two.
    pub(crate) fn longest(&self) -> usize {
        self.spellings.as_ref().map_or(0, AhoCorasick::max_pattern_len)
    }

    /// The first `limit` bytes with every secret hidden, even one that the limit falls in.
    pub(crate) fn hide_bytes(&self, bytes: &[u8], limit: usize) -> Vec<u8> {
        let seen = &bytes[..bytes.len().min(limit.saturating_add(self.longest()))];
        let (mut shown, mut from) = (Vec::new(), 0);
        for found in self
            .spellings
            .iter()
            .flat_map(|all| all.find_iter(seen))
            .take_while(|found| found.start() < limit)
        {
            shown.extend_from_slice(&seen[from..found.start()]);
            shown.extend_from_slice(self.covers[found.pattern()].as_bytes());
            from = found.end();
        }
        shown.extend_from_slice(&seen[from..seen.len().min(limit).max(from)]);
        shown
    }

    /// As `hide_bytes`, as text that shows where it was cut.
    pub(crate) fn hide(&self, text: impl AsRef<[u8]>, limit: usize) -> String {
        let cut = if text.as_ref().len() > limit { "… [cut]" } else { "" };
        String::from_utf8_lossy(&self.hide_bytes(text.as_ref(), limit)).into_owned() + cut
    }

    /// Hides secrets in every string, key and number, and says whether there were any.
    pub(crate) fn hide_in_json(&self, value: &mut Value) -> bool {
        let Some(spellings) = &self.spellings else { return false };
        let hidden = |text: &str| spellings.is_match(text).then(|| self.hide(text, usize::MAX));
        let replacement = match value {
            Value::String(text) => hidden(text),
            Value::Number(number) => hidden(&number.to_string()),
            Value::Array(items) => {
                return items.iter_mut().filter_map(|item| self.hide_in_json(item).then_some(())).count() > 0;
            }
            Value::Object(entries) => {
                let mut found = false;
                for (key, mut entry) in std::mem::take(entries) {
                    let cover = hidden(&key);
                    found |= self.hide_in_json(&mut entry) | cover.is_some();
                    entries.insert(cover.unwrap_or(key), entry);
                }
                return found;
            }
            Value::Null | Value::Bool(_) => None,
        };
        replacement.map(|text| *value = text.into()).is_some()
    }

    /// The failure with its secrets hidden and its texts cut to the limits.
    pub fn clean(&self, mut failure: Failure) -> Failure {
        use crate::limits::{ERROR_CAUSES, ERROR_TEXT};
        let facts = &mut *failure;
        facts.code = self.hide(facts.code.as_str(), 128).into();
        facts.causes.truncate(ERROR_CAUSES);
        for text in [&mut facts.message].into_iter().chain(&mut facts.causes).chain(&mut facts.hints) {
            *text = self.hide(&text, ERROR_TEXT);
        }
        if let Some(details) = &mut facts.details {
            self.hide_in_json(details);
        }
        failure
    }
}

/// The ways in which a value turns up by accident: as it is, quoted, in a URL, in a header, and
/// line by line or as the password of a connection string.
fn spellings(value: &str) -> impl Iterator<Item = String> + use<> {
    let unquote = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let in_url = const { &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~') };
    let whole = [
        value.to_owned(),
        value.trim().to_owned(),
        unquote(Value::from(value).to_string()),
        unquote(format!("{value:?}")),
        utf8_percent_encode(value, in_url).to_string(),
        url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
    ];
    let password = url::Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned));
    let parts = value
        .lines()
        .map(|line| line.trim().to_owned())
        .chain(password)
        .chain([STANDARD_NO_PAD.encode(value)]);
    let parts: Vec<String> = parts.filter(|part| part.len() >= SHORTEST_PART).collect();
    whole.into_iter().filter(|spelling| !spelling.is_empty()).chain(parts)
}
