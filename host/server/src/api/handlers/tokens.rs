//! `/v1/tokens`, for the operator.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::Api;
use crate::api::extract::{AsOperator, ById, Document, Query, scope};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::{Issued, Scope, TokenInfo};

/// A token to make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    /// The tenant's name.
    tenant: String,
    /// `all`, which is the default, `read`, `upload` or `run:WORKFLOW`.
    #[serde(default)]
    #[schemars(with = "String")]
    scope: Scope,
}

pub(crate) async fn list(
    _: AsOperator<scope::Read>,
    State(api): State<Arc<Api>>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TokenInfo>>, Problem> {
    let tokens = api.shared.directory.tokens()?;
    Ok(Json(paging.page_of(tokens, |token| token.id.clone())?))
}

pub(crate) async fn add(
    _: AsOperator<scope::All>,
    State(api): State<Arc<Api>>,
    Document(token): Document<NewToken>,
) -> Result<Issued, Problem> {
    Ok(api.shared.directory.add_token(Some(&token.tenant), token.scope).await?)
}

pub(crate) async fn revoke(
    _: AsOperator<scope::All>,
    State(api): State<Arc<Api>>,
    Path(ById { id }): Path<ById>,
) -> Result<NoContent, Problem> {
    api.shared.directory.revoke(&id).await?;
    Ok(NoContent)
}
