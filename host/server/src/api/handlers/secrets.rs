//! `/v1/secrets`

use axum::Json;
use axum::extract::Path;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{Code, Failure, Size};
use sluicegate_store::hosting::SealedSecret;

use crate::api::extract::{AsTenant, ByName, Query, Upload, scope};
use crate::api::media::PlainText;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::tenant::Change;

const MAX_SECRET: Size = Size(64 << 10);

/// A secret, without its value.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SecretInfo {
    /// What workflows call it.
    name: String,
    /// When it was last set.
    #[schemars(with = "String")]
    updated: jiff::Timestamp,
}

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<SecretInfo>>, Problem> {
    let read = |after: &str, limit| {
        let stored = tenant.definitions().page::<SealedSecret>(after, limit)?;
        Ok(stored.into_iter().map(|(name, secret)| SecretInfo { name, updated: secret.updated }).collect())
    };
    Ok(Json(paging.page(read, |secret| secret.name.clone())?))
}

pub(crate) async fn put(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
    upload: Upload<PlainText>,
) -> Result<Change, Problem> {
    match String::from_utf8(upload.into_bytes(MAX_SECRET).await?) {
        Ok(value) if !value.is_empty() => Ok(tenant.put_secret(&name, &value).await?),
        _ => Err(Failure::of(Code::InvalidBody, "a secret is text in UTF-8, and is not empty").into()),
    }
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    tenant.delete_secret(&name).await?;
    Ok(NoContent)
}
