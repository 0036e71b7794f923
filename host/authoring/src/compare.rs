//! Comparing an activity's output with what a case expects, and saying where the two differ.

use serde_json::Value;
use sluicegate_runtime::Content;

/// JSON is compared by value, and the last line of text need not be written with its ending.
/// `content` is that of the activity's first output, if it has one.
pub(crate) fn is_same(content: Option<Content>, expected: &[u8], actual: &[u8]) -> bool {
    if expected == actual {
        return true;
    }
    match content {
        Some(Content::Json) => match (json_values(expected), json_values(actual)) {
            (Ok(expected), Ok(actual)) => expected == actual,
            _ => false,
        },
        Some(Content::Text) => {
            String::from_utf8_lossy(expected).lines().eq(String::from_utf8_lossy(actual).lines())
        }
        _ => false,
    }
}

fn json_values(bytes: &[u8]) -> serde_json::Result<Vec<Value>> {
    serde_json::Deserializer::from_slice(bytes).into_iter().collect()
}

/// A sentence about the first line that differs.
pub(crate) fn first_difference(expected: &[u8], actual: &[u8]) -> String {
    let expected = quoted_lines(expected);
    let actual = quoted_lines(actual);
    let equal_lines =
        expected.iter().zip(&actual).take_while(|(expected, actual)| expected == actual).count();
    let expected_line = expected.get(equal_lines).map_or("nothing", String::as_str);
    let actual_line = actual.get(equal_lines).map_or("nothing", String::as_str);
    format!("line {} of the output is {actual_line}, and {expected_line} was expected", equal_lines + 1)
}

/// Each line in quotes and with its ending, so that a difference in white space shows.
fn quoted_lines(bytes: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(bytes).split_inclusive('\n').map(|line| format!("{line:.200?}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_compared_by_value_and_must_be_valid() {
        let json = Some(Content::Json);
        assert!(is_same(json, br#"{ "a": 1, "b": 2 } 3"#, b"{\"b\":2,\"a\":1}\n3\n"));
        assert!(!is_same(json, b"1 2", b"2 1"));
        assert!(!is_same(json, b"{", b"["));
    }

    #[test]
    fn only_text_may_lack_its_last_line_ending() {
        assert!(is_same(Some(Content::Text), b"a\nb", b"a\nb\n"));
        assert!(!is_same(Some(Content::Text), b"a\nb", b"a\nb\n\n"));
        assert!(!is_same(Some(Content::Bytes), b"a\nb", b"a\nb\n"));
    }

    #[test]
    fn a_difference_is_shown_by_its_line() {
        assert_eq!(
            first_difference(b"a\nb\n", b"a\nb \n"),
            r#"line 2 of the output is "b \n", and "b\n" was expected"#
        );
        assert_eq!(
            first_difference(b"a\n", b""),
            r#"line 1 of the output is nothing, and "a\n" was expected"#
        );
    }
}
