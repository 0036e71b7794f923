//! Turning the configuration that the host passes, as JSON, into the author's type.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Blame, Error, Result};

/// Parses the configuration of an activity that has a `config` parameter.
pub fn parse_config<C: DeserializeOwned>(config: &str) -> Result<C> {
    // Going through a `Value` keeps a line and a column out of the message. They would refer to
    // JSON that the host wrote, and that the user has never seen.
    let value: Value = serde_json::from_str(config).or_user("invalid-config")?;
    serde_json::from_value(value).or_user("invalid-config")
}

/// Checks the configuration of an activity that has no `config` parameter.
pub fn expect_no_config(config: &str) -> Result {
    if config == "{}" {
        Ok(())
    } else {
        Err(Error::user("invalid-config", "this activity takes no configuration"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_misfit_is_a_user_error_that_names_no_line() {
        let error = parse_config::<HashMap<String, u8>>(r#"{"count":"many"}"#).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::User);
        assert_eq!(error.message(), r#"invalid type: string "many", expected u8"#);
    }

    #[test]
    fn an_activity_without_a_configuration_refuses_any_key() {
        assert!(expect_no_config("{}").is_ok());
        assert_eq!(expect_no_config(r#"{"key":1}"#).unwrap_err().code(), "invalid-config");
    }
}
