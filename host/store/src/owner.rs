//! Whose a run or an agent is.

use std::sync::Arc;

use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

/// Whose a run or an agent is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Owner {
    /// The user of the command line, or the program that embeds the engine.
    Local,
    /// A tenant, by its id.
    Tenant(Arc<str>),
}

impl Owner {
    /// The owner that [`key`](Self::key) stands for.
    pub fn from_key(key: &str) -> Self {
        if key.is_empty() { Self::Local } else { Self::Tenant(key.into()) }
    }

    /// What stands for the owner in rows, payloads and idempotency keys: a tenant's id, or nothing.
    pub fn key(&self) -> &str {
        match self {
            Self::Local => "",
            Self::Tenant(id) => id,
        }
    }

    /// Whether it is a tenant, whose runs a server drives and answers for.
    pub fn is_tenant(&self) -> bool {
        matches!(self, Self::Tenant(_))
    }
}

impl From<String> for Owner {
    fn from(key: String) -> Self {
        Self::from_key(&key)
    }
}

impl From<Owner> for String {
    fn from(owner: Owner) -> Self {
        owner.key().to_owned()
    }
}

impl ToSql for Owner {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.key().to_sql(parameter)
    }
}

impl FromSql for Owner {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str().map(Self::from_key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_stored_as_its_key() {
        let owners = [Owner::Local, Owner::Tenant("acme.01".into())];
        let json = serde_json::to_string(&owners).unwrap();
        assert_eq!(json, r#"["","acme.01"]"#);
        assert_eq!(serde_json::from_str::<[Owner; 2]>(&json).unwrap(), owners);
    }
}
