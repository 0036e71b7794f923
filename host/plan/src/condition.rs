//! Which branch of a `case` a value chooses.

use std::cmp::Ordering;

use serde_json::Value;
use sluicegate_workflow::Condition;
use sluicegate_workflow::template::as_text;

pub(crate) fn holds(condition: &Condition, value: &Value) -> bool {
    match condition {
        Condition::IsNull(wanted) => value.is_null() == *wanted,
        Condition::Equals(other) => compare(value, other) == Some(Ordering::Equal),
        Condition::NotEquals(other) => compare(value, other) != Some(Ordering::Equal),
        Condition::LessThan(other) => compare(value, other) == Some(Ordering::Less),
        Condition::GreaterThan(other) => compare(value, other) == Some(Ordering::Greater),
    }
}

/// Two numbers compare as numbers, even if they came as text. Anything else compares as text, except
/// that null is neither less than, equal to nor greater than anything.
fn compare(value: &Value, other: &Value) -> Option<Ordering> {
    if value.is_null() {
        return None;
    }
    let left = as_text(value);
    let right = as_text(other);
    // Integers come first, since a float cannot tell large ones apart.
    if let Some(left) = parse_integer(&left)
        && let Some(right) = parse_integer(&right)
    {
        Some(left.cmp(&right))
    } else if let Some(left) = parse_float(&left)
        && let Some(right) = parse_float(&right)
    {
        left.partial_cmp(&right)
    } else {
        Some(left.cmp(&right))
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    text.trim().parse().ok()
}

fn parse_float(text: &str) -> Option<f64> {
    text.trim().parse::<f64>().ok().filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_compare_as_numbers_and_the_rest_as_text() {
        assert!(holds(&Condition::GreaterThan(json!("9")), &json!("10")));
        assert!(holds(&Condition::Equals(json!(1)), &json!(" 1.0 ")));
        assert!(holds(&Condition::NotEquals(json!("9007199254740993")), &json!("9007199254740992")));
        assert!(holds(&Condition::LessThan(json!("v9")), &json!("v10")));
    }

    #[test]
    fn null_differs_from_everything_and_has_no_order() {
        assert!(holds(&Condition::NotEquals(json!("null")), &Value::Null));
        assert!(!holds(&Condition::LessThan(json!("z")), &Value::Null));
        assert!(!holds(&Condition::GreaterThan(json!("a")), &Value::Null));
    }
}
