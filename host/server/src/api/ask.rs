//! A request that has been let in, and the ways to read it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::RawPathParams;
use axum::http::header;
use axum::http::request::Parts;
use futures_util::future::OptionFuture;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use sluicegate_runtime::advanced::Data;
use sluicegate_runtime::{Code, Failure, Size, Variables};
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use crate::host::{Bearer, Host};

/// The largest workflow, agent's file or JSON document.
const DOCUMENT: Size = Size::mib(1);
/// How long an upload may stall.
const STALL: Duration = Duration::from_secs(60);

/// `W` is whom it is for: a tenant, or nothing for the operator and for routes that are open.
pub(super) struct Ask<W> {
    pub(super) host: Arc<Host>,
    pub(super) who: W,
    pub(super) bearer: Option<Arc<Bearer>>,
    pub(super) head: Parts,
    pub(super) path: RawPathParams,
    pub(super) body: Body,
}

pub(super) type ForTenant = Ask<Arc<crate::tenant::Tenant>>;

pub(super) fn bad_request(what: impl Into<String>) -> Failure {
    Failure::of(Code::BadRequest, what)
}

fn cut_off(error: axum::Error) -> io::Error {
    io::Error::other(bad_request("the request's body was cut off").because(&error))
}

impl<W> Ask<W> {
    /// The one parameter of the route's path.
    pub(super) fn name(&self) -> &str {
        self.path.iter().next().map_or("", |(_, value)| value)
    }

    pub(super) fn query<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        let query = axum::extract::Query::try_from_uri(&self.head.uri);
        query.map(|query| query.0).map_err(|error| {
            let cause = std::error::Error::source(&error).map(ToString::to_string).unwrap_or_default();
            bad_request(format!("the query is not valid: {cause}"))
        })
    }

    /// The parameters that are written `?PREFIX.NAME=value`. Any other is an error.
    pub(super) fn prefixed(&self, prefix: &str) -> Result<Vec<(String, String)>, Failure> {
        let pairs = url::form_urlencoded::parse(self.head.uri.query().unwrap_or_default().as_bytes());
        let strip = |(key, value): (std::borrow::Cow<'_, str>, std::borrow::Cow<'_, str>)| match key
            .strip_prefix(prefix)
        {
            Some(name) => Ok((name.to_owned(), value.into_owned())),
            None => Err(bad_request(format!("unknown parameter `{key}`"))
                .hint(format!("write it as `{prefix}NAME=value`"))),
        };
        pairs.map(strip).collect()
    }

    pub(super) fn variables(&self) -> Result<Variables, Failure> {
        Ok(self.prefixed("var.")?.into_iter().map(|(name, value)| (name, value.into())).collect())
    }

    /// The body, of any length and at any pace.
    pub(super) fn stream(&mut self) -> Data<'static> {
        Box::pin(StreamReader::new(
            std::mem::take(&mut self.body).into_data_stream().map(|chunk| chunk.map_err(cut_off)),
        ))
    }

    /// The body, which is refused as soon as it is known to be larger than `limit`.
    pub(super) fn upload(&mut self, limit: Size) -> Result<Data<'static>, Failure> {
        let too_large =
            move || Failure::of(Code::UploadQuota, format!("the request's body is larger than {limit}"));
        let declared = self
            .head
            .headers
            .get(header::CONTENT_LENGTH)
            .and_then(|length| length.to_str().ok()?.parse().ok());
        if declared.is_some_and(|length: u64| length > limit.0) {
            return Err(too_large());
        }
        let chunks = stream::try_unfold(
            (std::mem::take(&mut self.body).into_data_stream(), 0),
            move |(mut body, before)| async move {
                let stalled = |_| io::Error::other(bad_request("the request's body stopped coming"));
                let Some(chunk) = tokio::time::timeout(STALL, body.next()).await.map_err(stalled)? else {
                    return Ok(None);
                };
                let chunk = chunk.map_err(cut_off)?;
                let total = before + chunk.len() as u64;
                if total > limit.0 {
                    Err(io::Error::other(too_large()))
                } else {
                    Ok(Some((chunk, (body, total))))
                }
            },
        );
        Ok(Box::pin(StreamReader::new(chunks)))
    }

    pub(super) async fn bytes(&mut self, limit: Option<Size>) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        let read = self.upload(limit.unwrap_or(DOCUMENT))?.read_to_end(&mut bytes).await;
        read.map(|_| bytes).map_err(|error| sluicegate_runtime::advanced::input_failure(&error))
    }

    /// The body as JSON or YAML, whatever its `Content-Type`. An empty one is `{}`.
    pub(super) async fn document<T: DeserializeOwned + Send>(&mut self) -> Result<T, Failure> {
        let bytes = self.bytes(Some(Size(64 << 10))).await?;
        let bytes = if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes[..] };
        let source = sluicegate_workflow::Source::decode("body".to_owned(), Default::default(), bytes)?;
        let limits = self.bearer.iter().find_map(|bearer| Some(bearer.tenant.as_ref()?.limits()));
        let _turn = OptionFuture::from(limits.as_ref().map(|limits| limits.busy())).await;
        tokio::task::block_in_place(|| source.parse()).map_err(|mut failure| {
            failure.code = Code::InvalidBody;
            failure
        })
    }
}
