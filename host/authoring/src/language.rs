//! The languages that have an SDK, and their names.

use std::str::FromStr;

use serde::Deserialize;
use sluicegate_workflow::did_you_mean;

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Language {
    /// Built with cargo.
    Rust,
    /// Built with componentize-py.
    Python,
    /// JavaScript or TypeScript, built with esbuild and componentize-js.
    JavaScript,
    /// Built with clang.
    C,
}

impl Language {
    /// Its name in `sluicegate.yaml`, and that of its folder in `templates/`.
    pub(crate) fn short_name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
            Self::C => "c",
        }
    }

    /// Its folder in `guest-sdk/`.
    pub(crate) fn sdk_folder(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "javascript",
            Self::C => "c",
        }
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "rust" | "rs" => Ok(Self::Rust),
            "python" | "py" => Ok(Self::Python),
            "js" | "javascript" | "ts" | "typescript" => Ok(Self::JavaScript),
            "c" => Ok(Self::C),
            _ => Err(format!(
                "there is no SDK for `{name}`; {}",
                did_you_mean(name, ["rust", "python", "js", "c"])
            )),
        }
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_language_may_be_named_in_any_case_and_a_near_miss_gets_a_suggestion() {
        assert_eq!("TypeScript".parse(), Ok(Language::JavaScript));
        let message = "pyhton".parse::<Language>().unwrap_err();
        assert!(
            message.starts_with("there is no SDK for `pyhton`") && message.contains("`python`"),
            "{message}"
        );
    }
}
