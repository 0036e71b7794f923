//! `/v1/files`

use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::http::header;
use axum::response::NoContent;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use crate::api::extract::{AsTenant, ByPath, Query, Upload, load, scope};
use crate::api::media::OctetStream;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::api::response::Raw;
use crate::tenant::{Change, FileInfo};

const CHUNK_BYTES: usize = 128 << 10;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListFilter {
    /// Only the files in this folder and below.
    folder: Option<String>,
}

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(filter): Query<ListFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<FileInfo>>, Problem> {
    let read = |after: &str, limit| tenant.list_files(filter.folder.as_deref(), after, limit);
    Ok(Json(paging.page(read, |file| file.path.clone())?))
}

pub(crate) async fn download(
    tenant: AsTenant<scope::Read, load::Streaming>,
    Path(ByPath { path }): Path<ByPath>,
) -> Result<Raw<OctetStream>, Problem> {
    let open = tenant.open_file(&path).await?;
    let slot = tenant.limits().take_request_slot()?;
    // The file may grow meanwhile, and no more may be sent than the header says.
    let chunks = ReaderStream::with_capacity(open.file.take(open.bytes), CHUNK_BYTES).inspect(move |_| {
        // The closure owns the slot, which is therefore held for as long as the stream lives.
        let _held = &slot;
    });
    Ok(Raw::untrusted(([(header::CONTENT_LENGTH, open.bytes)], Body::from_stream(chunks))))
}

pub(crate) async fn put(
    tenant: AsTenant<scope::All>,
    Path(ByPath { path }): Path<ByPath>,
    upload: Upload<OctetStream>,
) -> Result<Change, Problem> {
    let body = upload.into_reader(tenant.limits().settings.quotas.upload)?;
    Ok(tenant.put_file(&path, body).await?)
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByPath { path }): Path<ByPath>,
) -> Result<NoContent, Problem> {
    tenant.delete_file(&path)?;
    Ok(NoContent)
}
