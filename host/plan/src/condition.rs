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

/// Two numbers compare as numbers, even if they came as text. Anything else but null compares as text.
fn compare(value: &Value, other: &Value) -> Option<Ordering> {
    let (left, right) = (as_text(value), as_text(other));
    let whole = |text: &str| text.trim().parse::<i128>().ok();
    let real = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    match (whole(&left).zip(whole(&right)), real(&left).zip(real(&right))) {
        _ if value.is_null() => None,
        (Some((left, right)), _) => Some(left.cmp(&right)),
        (_, Some((left, right))) => left.partial_cmp(&right),
        _ => Some(left.cmp(&right)),
    }
}
