//! The names of tenants and of what they store. They appear in URLs and paths, so they are plain.

use sluicegate_runtime::{Code, Failure};

const MAX_LENGTH: usize = 128;

/// Checks the name of something new. `kind` is a word such as "workflow", for the message.
pub(crate) fn check(kind: &str, name: &str) -> Result<(), Failure> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_plain && (1..=MAX_LENGTH).contains(&name.len()) && !name.starts_with(['.', '-']) {
        return Ok(());
    }
    Err(Failure::of(Code::InvalidName, format!("`{name:.200}` cannot name a {kind}"))
        .hint("use up to 128 ASCII letters, digits, `-`, `_` and `.`, and begin with none of `-` and `.`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_of_up_to_128_characters_are_accepted() {
        for name in ["a", "_a", "Load-orders_2.v1", &"a".repeat(128)] {
            assert_eq!(check("workflow", name), Ok(()));
        }
    }

    #[test]
    fn a_name_cannot_look_like_a_path_an_option_or_a_pin() {
        for name in ["", "..", ".hidden", "-v", "a/b", "a b", "a@sha256:0", "é", &"a".repeat(129)] {
            assert_eq!(check("workflow", name).unwrap_err().code, Code::InvalidName, "{name}");
        }
    }
}
