//! Who may use a route.

use std::sync::Arc;

use axum::http::{HeaderMap, header};
use sluicegate_runtime::{Code, Digest, Failure};

use crate::Scope;
use crate::host::{Bearer, Host};

/// What a route asks of a token, besides being of the right party. The scope `all` always does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Needs {
    All,
    Read,
    Upload,
    /// To run the workflow that the path names.
    Run,
    /// To read, or to run the workflow of the run that the path names.
    Watch,
    /// To run the workflow of the run that the path names.
    Stop,
}

impl Needs {
    pub(super) fn scopes(self) -> &'static str {
        match self {
            Self::All => "`all`",
            Self::Read => "`all` or `read`",
            Self::Upload => "`all` or `upload`",
            Self::Run | Self::Stop => "`all` or `run:WORKFLOW`",
            Self::Watch => "`all`, `read` or `run:WORKFLOW`",
        }
    }

    pub(super) fn check(self, bearer: &Bearer, name: &str) -> Result<(), Failure> {
        let is_enough = match (&bearer.scope, self, &bearer.tenant) {
            (Scope::All, ..)
            | (Scope::Read, Self::Read | Self::Watch, _)
            | (Scope::Upload, Self::Upload, _) => true,
            (Scope::Run(workflow), Self::Run, _) => workflow == name,
            (Scope::Run(workflow), Self::Watch | Self::Stop, Some(tenant)) => {
                tenant.store().run(name)?.workflow == *workflow
            }
            _ => false,
        };
        let refuse = || {
            forbidden(format!(
                "this token has the scope `{}`, and this needs {}",
                bearer.scope,
                self.scopes()
            ))
        };
        let refuse = || match (&bearer.scope, self) {
            (Scope::Run(workflow), Self::Run | Self::Watch | Self::Stop) => {
                forbidden(format!("this token is for the workflow `{workflow}` alone"))
            }
            _ => refuse(),
        };
        is_enough.then_some(()).ok_or_else(refuse)
    }
}

pub(super) fn forbidden(why: impl Into<String>) -> Failure {
    Failure::of(Code::Forbidden, why)
}

pub(super) fn authenticate(host: &Host, headers: &HeaderMap) -> Result<Arc<Bearer>, Failure> {
    let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Err(Failure::of(Code::Unauthenticated, "there is no token")
            .hint("send it as `Authorization: Bearer TOKEN`"));
    };
    recognise(host, Digest::of(token.trim().as_bytes()))
}

pub(super) fn recognise(host: &Host, digest: Digest) -> Result<Arc<Bearer>, Failure> {
    let bearer = host.with_known(|known| known.bearers.get(&digest).cloned())?;
    bearer.ok_or_else(|| Failure::of(Code::Unauthenticated, "the token is unknown, or has been revoked"))
}
