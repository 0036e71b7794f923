//! Who may use a route. Every handler takes one of these extractors as its first argument:
//!
//! | Argument | Admits |
//! |---|---|
//! | `AsTenant<scope::Read>` | A tenant's token whose scope allows reading. It gives the [`Tenant`] |
//! | `AsOperator<scope::All>` | An operator's token with the scope `all` |
//! | `Anyone` | Every request |
//!
//! The same type checks the token and describes the route's security in OpenAPI, so the two agree.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::{Operation, SecurityRequirement};
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use sluicegate_runtime::{Code, Digest, Failure};

use super::load::{self, Load};
use super::scope::{Action, RequiredScope};
use crate::Scope;
use crate::api::Api;
use crate::api::middleware::RequestClaims;
use crate::api::problem::Problem;
use crate::failures::bad_request;
use crate::live_tenants::{Holder, Identity};
use crate::tenant::Tenant;

pub(crate) const TENANT_SCHEME: &str = "tenant";
pub(crate) const OPERATOR_SCHEME: &str = "operator";

/// A request of a tenant, whose token has the scope that `S` needs. `L` is how it counts against the
/// tenant's limits.
pub(crate) struct AsTenant<S, L = load::Ordinary> {
    tenant: Arc<Tenant>,
    token: Digest,
    route: PhantomData<fn() -> (S, L)>,
}

impl<S, L> AsTenant<S, L> {
    /// The digest of the token, for a response that goes on long enough to have to check it again.
    pub(crate) fn token(&self) -> Digest {
        self.token
    }
}

impl<S, L> Deref for AsTenant<S, L> {
    type Target = Arc<Tenant>;

    fn deref(&self) -> &Arc<Tenant> {
        &self.tenant
    }
}

impl<S: RequiredScope, L: Load> FromRequestParts<Arc<Api>> for AsTenant<S, L> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let identity = authenticate(api, &parts.headers)?;
        let Holder::Tenant(tenant) = &identity.holder else {
            return Err(forbidden("this needs a tenant's token").into());
        };
        RequestClaims::of(&parts.extensions).tenant = Some(tenant.clone());
        let limits = tenant.limits();
        limits.count_request()?;

        let path = path_parameters(parts).await?;
        S::ACTION.check(&identity.scope)?;
        if let Scope::Run(workflow) = &identity.scope {
            check_workflow(S::ACTION, workflow, tenant, &path)?;
        }

        if L::TAKES_REQUEST_SLOT {
            RequestClaims::of(&parts.extensions).request_slot = Some(limits.take_request_slot()?);
        }
        if L::ANSWERS_FROM_MEMORY && parts.method.is_safe() {
            let slot = limits.wait_for_memory_slot().await;
            RequestClaims::of(&parts.extensions).memory_slot = Some(slot);
        }
        Ok(Self { tenant: tenant.clone(), token: identity.token, route: PhantomData })
    }
}

impl<S: RequiredScope, L> OperationInput for AsTenant<S, L> {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        describe_security(operation, TENANT_SCHEME, S::ACTION);
    }
}

/// A request of the operator, whose token has the scope that `S` needs.
pub(crate) struct AsOperator<S>(PhantomData<fn() -> S>);

impl<S: RequiredScope> FromRequestParts<Arc<Api>> for AsOperator<S> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Result<Self, Problem> {
        let identity = authenticate(api, &parts.headers)?;
        if !matches!(identity.holder, Holder::Operator) {
            return Err(forbidden("this needs an operator's token").into());
        }
        // The parameters are not needed here, but a path that is not UTF-8 is refused before the scope.
        path_parameters(parts).await?;
        S::ACTION.check(&identity.scope)?;
        Ok(Self(PhantomData))
    }
}

impl<S: RequiredScope> OperationInput for AsOperator<S> {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        describe_security(operation, OPERATOR_SCHEME, S::ACTION);
    }
}

/// A request that needs no token.
pub(crate) struct Anyone;

impl<S: Sync> FromRequestParts<S> for Anyone {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self)
    }
}

impl OperationInput for Anyone {
    fn operation_input(_: &mut GenContext, operation: &mut Operation) {
        // An empty list is how OpenAPI says so, and aide leaves its own field out when that is empty.
        operation.extensions.insert("security".to_owned(), serde_json::json!([]));
    }
}

/// Whether the operation's handler takes one of this module's extractors.
pub(crate) fn states_who_may_use_it(operation: &Operation) -> bool {
    !operation.security.is_empty() || operation.extensions.contains_key("security")
}

fn describe_security(operation: &mut Operation, scheme: &str, action: Action) {
    operation.security.push(SecurityRequirement::from([(scheme.to_owned(), Vec::new())]));
    operation.description = Some(format!("The token's scope is {}.", action.sufficient_scopes()));
}

fn authenticate(api: &Api, headers: &HeaderMap) -> Result<Arc<Identity>, Failure> {
    let Some(token) = bearer_token(headers) else {
        return Err(Failure::of(Code::Unauthenticated, "there is no token")
            .hint("send it as `Authorization: Bearer TOKEN`"));
    };
    api.tenants.identify(Digest::of(token.as_bytes()))
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") { Some(token.trim()) } else { None }
}

/// This refuses a path that is not UTF-8 with a problem document, before axum's `Path` can refuse it with text.
async fn path_parameters(parts: &mut Parts) -> Result<RawPathParams, Failure> {
    RawPathParams::from_request_parts(parts, &()).await.map_err(|error| bad_request(error.body_text()))
}

/// Checks that a token for one workflow is being used for that workflow.
fn check_workflow(
    action: Action,
    allowed: &str,
    tenant: &Tenant,
    path: &RawPathParams,
) -> Result<(), Failure> {
    let (_, subject) = path.iter().next().unwrap_or_default();
    let is_allowed = match action {
        Action::RunWorkflow => subject == allowed,
        Action::WatchRun | Action::StopRun => tenant.store().run(subject)?.workflow == allowed,
        Action::All | Action::Read | Action::Upload => false,
    };
    if is_allowed {
        Ok(())
    } else {
        Err(forbidden(format!("this token is for the workflow `{allowed}` alone")))
    }
}

fn forbidden(why: impl Into<String>) -> Failure {
    Failure::of(Code::Forbidden, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_follows_the_word_bearer_in_any_case() {
        let token_in = |value: &str| {
            let headers = HeaderMap::from_iter([(header::AUTHORIZATION, value.parse().unwrap())]);
            bearer_token(&headers).map(str::to_owned)
        };
        assert_eq!(token_in("bEARER  sg_1").as_deref(), Some("sg_1"));
        assert_eq!(token_in("Basic sg_1"), None);
        assert_eq!(token_in("sg_1"), None);
    }
}
