//! Bearer tokens. Only their digests are stored: each is 256 random bits, so none can be worked out.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Digest, Failure};
use sluicegate_store::hosting::{TokenRow, Tokens, random_bytes};

use super::Roster;
use crate::names;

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
        match (text, text.strip_prefix("run:")) {
            ("all", _) => Ok(Self::All),
            ("read", _) => Ok(Self::Read),
            ("upload", _) => Ok(Self::Upload),
            (_, Some(workflow)) => {
                names::check("workflow", workflow).map(|()| Self::Run(workflow.to_owned()))
            }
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
    /// Its tenant's id.
    #[serde(skip)]
    pub(crate) owner: Option<String>,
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

impl Roster {
    /// Makes a token for a tenant or, without one, for the operator.
    pub async fn add_token(&self, tenant: Option<&str>, scope: Scope) -> Result<Issued, Failure> {
        if tenant.is_none() && !matches!(scope, Scope::All | Scope::Read) {
            return Err(Failure::of(Code::InvalidScope, "an operator's token has the scope `all` or `read`"));
        }
        let (tenant, issued) = (tenant.map(|name| self.tenant(name)).transpose()?, Issued::new());
        let digest = issued.digest();
        self.change(async move |store| {
            Tokens::of(&store).add(digest, tenant.map(|tenant| tenant.id), scope).await
        })
        .await?;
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
            owner: row.tenant_id,
        };
        Ok(Tokens::of(&self.store).all()?.into_iter().map(info).collect())
    }

    /// Revokes the token that is, or has the id, `which`. A running server refuses it from its next request on.
    pub async fn revoke(&self, which: &str) -> Result<(), Failure> {
        let digest = Digest::of(which.as_bytes());
        let found = self.tokens()?.into_iter().find(|token| token.id == which || token.digest == digest);
        let digest = found.ok_or_else(|| names::not_found("token", &format!("{which:.ID_LENGTH$}")))?.digest;
        self.change(async move |store| Tokens::of(&store).revoke(digest).await).await
    }
}
