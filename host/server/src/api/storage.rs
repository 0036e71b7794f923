//! The routes for a tenant's secrets and files.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Failure, Size};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::access::Needs::{All, Read};
use super::ask::ForTenant;
use super::call::INERT;
use super::reply::{Page, Paging, Reply, json, nothing, stored_status};
use super::table::Table;
use crate::tenant::FileInfo;
use sluicegate_store::hosting::SealedSecret;

const LARGEST_SECRET: Size = Size(64 << 10);

/// A secret, without its value.
#[derive(Serialize, JsonSchema)]
struct SecretInfo {
    /// What workflows call it.
    name: String,
    /// When it was last set.
    #[schemars(with = "String")]
    updated: jiff::Timestamp,
}

#[derive(Deserialize, JsonSchema)]
struct Within {
    /// Only the files in this folder and below.
    folder: Option<String>,
}

pub(super) fn routes(table: &mut Table) {
    table
        .tenant("GET /v1/secrets", Read, "List the names of the secrets. No route gives a value", secrets)
        .query::<Paging>()
        .gives::<Page<SecretInfo>>(&[200]);
    table
        .tenant("PUT /v1/secrets/{name}", All, "Set a secret to the body, exactly as it is", put_secret)
        .takes_raw("text/plain")
        .gives_nothing(&[200, 201]);
    table.tenant("DELETE /v1/secrets/{name}", All, "Delete a secret", delete_secret).gives_nothing(&[204]);
    table
        .tenant("GET /v1/files", Read, "List the files", files)
        .query::<Paging>()
        .query::<Within>()
        .gives::<Page<FileInfo>>(&[200]);
    table
        .tenant("GET /v1/files/{*path}", Read, "Download a file", get_file)
        .gives_raw("application/octet-stream");
    table
        .tenant("PUT /v1/files/{*path}", All, "Upload a file, whole or not at all", put_file)
        .takes_raw("application/octet-stream")
        .gives_nothing(&[200, 201]);
    table
        .tenant("DELETE /v1/files/{*path}", All, "Delete a file, or a folder that is empty", delete_file)
        .gives_nothing(&[204]);
}

async fn secrets(ask: ForTenant) -> Reply {
    let info = |(name, secret): (String, SealedSecret)| SecretInfo { name, updated: secret.updated };
    let read =
        |after: &str, limit| Ok(ask.who.definitions().page(after, limit)?.into_iter().map(info).collect());
    json(ask.query::<Paging>()?.page(read, |info| info.name.clone())?)
}

async fn put_secret(mut ask: ForTenant) -> Reply {
    let value =
        String::from_utf8(ask.bytes(Some(LARGEST_SECRET)).await?).ok().filter(|value| !value.is_empty());
    let value =
        value.ok_or_else(|| Failure::of(Code::InvalidBody, "a secret is text in UTF-8, and is not empty"))?;
    Ok(stored_status(ask.who.put_secret(ask.name(), &value).await?).into_response())
}

async fn delete_secret(ask: ForTenant) -> Reply {
    nothing(ask.who.undefine::<SealedSecret>(ask.name()).await?)
}

async fn files(ask: ForTenant) -> Reply {
    let Within { folder } = ask.query()?;
    json(
        ask.query::<Paging>()?.page(
            |after, limit| ask.who.list_files(folder.as_deref(), after, limit),
            |file| file.path.clone(),
        )?,
    )
}

async fn get_file(ask: ForTenant) -> Reply {
    let ((file, length), place) = (ask.who.open_file(ask.name()).await?, ask.who.limits().open()?);
    let chunks = ReaderStream::with_capacity(file.take(length), 128 << 10).inspect(move |_| _ = &place);
    Ok((INERT, [(header::CONTENT_LENGTH, length)], Body::from_stream(chunks)).into_response())
}

async fn put_file(mut ask: ForTenant) -> Reply {
    let body = ask.upload(ask.who.limits().settings.quotas.upload)?;
    Ok(stored_status(ask.who.put_file(ask.name(), body).await?).into_response())
}

async fn delete_file(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_file(ask.name())?)
}
