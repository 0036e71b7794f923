//! The names of tenants and of what they store. They stand in URLs and paths, so they are plain.

use sluicegate_runtime::{Code, Failure};

pub(crate) fn check(what: &str, name: &str) -> Result<(), Failure> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && (1..=128).contains(&name.len()) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Failure::of(Code::InvalidName, format!("`{name:.200}` cannot name a {what}"))
        .hint("use up to 128 ASCII letters, digits, `-`, `_` and `.`, and begin with none of `-` and `.`"))
}

pub(crate) fn not_found(what: &str, name: &str) -> Failure {
    Failure::of(Code::NotFound, format!("there is no {what} `{name:.200}`"))
}
