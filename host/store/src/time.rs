//! Times as the store keeps them: milliseconds since 1970, in UTC.

use jiff::Timestamp;

/// The present time.
pub fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// The moment that a stored time stands for.
pub fn timestamp(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}
