//! Bearer tokens. Only their digests are stored: each is 256 random bits, so none can be worked out.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Digest, Failure};
use sluicegate_store::hosting::{TokenRow, Tokens, random_bytes};

use super::TenantDirectory;
use crate::failures::not_found;
use crate::names;

/// A token's id is this many of the first hex digits of its digest.
const ID_LENGTH: usize = 16;

/// What a token may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Scope {
    /// All that its tenant, or the operator, may do.
    #[default]
    All,
    /// Look, and change nothing.
    Read,
    /// Store components and workflows.
    Upload,
    /// Call and start one workflow, and watch and stop its runs.
    Run(String),
}

impl FromStr for Scope {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        if let Some(workflow) = text.strip_prefix("run:") {
            names::check("workflow", workflow)?;
            return Ok(Self::Run(workflow.to_owned()));
        }
        match text {
            "all" => Ok(Self::All),
            "read" => Ok(Self::Read),
            "upload" => Ok(Self::Upload),
            _ => Err(Failure::of(Code::InvalidScope, "a scope is `all`, `read`, `upload` or `run:WORKFLOW`")),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Read => f.write_str("read"),
            Self::Upload => f.write_str("upload"),
            Self::Run(workflow) => write!(f, "run:{workflow}"),
        }
    }
}

impl From<Scope> for String {
    fn from(scope: Scope) -> Self {
        scope.to_string()
    }
}

impl TryFrom<String> for Scope {
    type Error = Failure;

    fn try_from(text: String) -> Result<Self, Failure> {
        text.parse()
    }
}

/// A token, without the token itself.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TokenInfo {
    /// What revokes it.
    pub id: String,
    /// Its tenant's name. The operator's tokens have none.
    pub tenant: Option<String>,
    /// `all`, `read`, `upload` or `run:WORKFLOW`.
    #[schemars(with = "String")]
    pub scope: Scope,
    /// When it was made.
    #[schemars(with = "String")]
    pub created: jiff::Timestamp,
    #[serde(skip)]
    pub(crate) digest: Digest,
    #[serde(skip)]
    pub(crate) tenant_id: Option<String>,
}

/// A new token. This is the only time that it is shown.
#[derive(Serialize, JsonSchema)]
pub struct Issued {
    /// What revokes it.
    pub id: String,
    /// What goes after `Authorization: Bearer`.
    pub token: String,
}

impl Issued {
    pub(super) fn new() -> Self {
        let token = format!("sg_{}", hex::encode(random_bytes()));
        Self { id: id_of(Digest::of(token.as_bytes())), token }
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(self.token.as_bytes())
    }
}

fn id_of(digest: Digest) -> String {
    digest.hex()[..ID_LENGTH].to_owned()
}

impl TenantDirectory {
    /// Makes a token for a tenant or, without one, for the operator.
    pub async fn add_token(&self, tenant: Option<&str>, scope: Scope) -> Result<Issued, Failure> {
        if tenant.is_none() && !matches!(scope, Scope::All | Scope::Read) {
            return Err(Failure::of(Code::InvalidScope, "an operator's token has the scope `all` or `read`"));
        }
        let tenant_id = match tenant {
            Some(name) => Some(self.tenant(name)?.id),
            None => None,
        };
        let issued = Issued::new();
        let digest = issued.digest();
        self.change(async move |store| Tokens::of(&store).add(digest, tenant_id, scope).await).await?;
        Ok(issued)
    }

    /// Every token, in the order of their ids.
    pub fn tokens(&self) -> Result<Vec<TokenInfo>, Failure> {
        let info = |row: TokenRow<Scope>| TokenInfo {
            id: id_of(row.digest),
            tenant: row.tenant_name,
            scope: row.scope,
            created: row.created,
            digest: row.digest,
            tenant_id: row.tenant_id,
        };
        Ok(Tokens::of(&self.store).all()?.into_iter().map(info).collect())
    }

    /// Revokes a token, given its id or the token itself. A running server refuses it from its next request on.
    pub async fn revoke(&self, id_or_token: &str) -> Result<(), Failure> {
        let digest = Digest::of(id_or_token.as_bytes());
        let found =
            self.tokens()?.into_iter().find(|token| token.id == id_or_token || token.digest == digest);
        let Some(token) = found else {
            // It may be a mistyped token, so no more than its start is repeated.
            return Err(not_found("token", &format!("{id_or_token:.ID_LENGTH$}")));
        };
        self.change(async move |store| Tokens::of(&store).revoke(token.digest).await).await
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_store::Store;

    use super::*;

    #[test]
    fn a_scope_is_read_as_it_is_written() {
        for text in ["all", "read", "upload", "run:nightly"] {
            assert_eq!(text.parse::<Scope>().unwrap().to_string(), text);
        }
        assert_eq!("write".parse::<Scope>().unwrap_err().code, Code::InvalidScope);
        assert_eq!("run:".parse::<Scope>().unwrap_err().code, Code::InvalidName);
    }

    #[tokio::test]
    async fn an_operators_token_cannot_have_a_scope_that_is_for_tenants() {
        let data = tempfile::tempdir().unwrap();
        let directory = TenantDirectory::open(Store::open(data.path()).unwrap()).unwrap();
        assert_eq!(directory.add_token(None, Scope::Upload).await.err().unwrap().code, Code::InvalidScope);
        let issued = directory.add_token(None, Scope::Read).await.unwrap();
        assert_eq!(directory.tokens().unwrap()[0].id, issued.id);
    }
}
