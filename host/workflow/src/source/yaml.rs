//! The YAML parser, with the limits that make it safe on a tenant's file. JSON is read as YAML.

use serde::de::{DeserializeOwned, Error as _};
use serde_saphyr::{Error, MessageFormatter, UserMessageFormatter};

use super::on_large_stack;
use crate::mistake::invalid;
use crate::{Code, Failure, did_you_mean};

/// Parses `text`, in which `no` and `007` are strings. The budget bounds nesting and what aliases
/// expand to.
pub(super) fn parse<T: DeserializeOwned + Send>(text: &str) -> Result<T, Error> {
    let parsed = on_large_stack(|| {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_depth: 128,
                max_events: 8_000_000,
                max_nodes: 4_000_000,
                enforce_alias_anchor_ratio: false,
            },
        };
        serde_saphyr::from_str_with_options(text, options)
    });
    parsed.map_err(Error::custom)?
}

/// The parser's error in the product's words, without its location.
pub(super) fn to_failure(error: &Error) -> Failure {
    match error.without_snippet() {
        Error::SerdeUnknownField { field, expected, .. } => {
            Failure::of(Code::UnknownKey, format!("unknown key `{field}`"))
                .hint(did_you_mean(field, expected.iter().copied()))
        }
        Error::SerdeUnknownVariant { variant, expected, .. } => {
            invalid(format!("`{variant}` is not a choice here"))
                .hint(did_you_mean(variant, expected.iter().copied()))
        }
        other => invalid(UserMessageFormatter.format_message(other)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{Step, Workflow};

    #[test]
    fn words_and_codes_are_not_taken_for_booleans_and_numbers() {
        assert_eq!(parse::<Value>("[no, 007, true, 7]").unwrap(), json!(["no", "007", true, 7]));
    }

    #[test]
    fn a_mistyped_key_or_choice_gets_a_suggestion() {
        let key = to_failure(&parse::<Step>("paralel: []").unwrap_err());
        assert_eq!(key.code, Code::UnknownKey);
        assert_eq!(key.hints, ["did you mean `parallel`?"]);

        let choice = to_failure(&parse::<Step>("exclusive: wiat").unwrap_err());
        assert_eq!(choice.hints, ["did you mean `wait`?"]);
    }

    #[test]
    fn deep_nesting_and_alias_bombs_are_refused() {
        let nested =
            |levels| format!("{}{{ serial: [] }}{}", "{ serial: [".repeat(levels), "] }".repeat(levels));
        Workflow::parse(&nested(50)).unwrap();
        Workflow::parse(&nested(5000)).unwrap_err();

        let bomb: String = (1..30).map(|n| format!("  v{n}: &v{n} [*v{0}, *v{0}, *v{0}]\n", n - 1)).collect();
        Workflow::parse(&format!("serial: []\nvariables:\n  v0: &v0 x\n{bomb}")).unwrap_err();
    }
}
