//! A request's body, in three forms. None of them looks at the `Content-Type`.

use std::convert::Infallible;
use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::{Operation, ReferenceOr, RequestBody};
use aide::operation::set_body;
use axum::body::{Body, BodyDataStream};
use axum::extract::{FromRequest, Request};
use axum::http::header;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use sluicegate_runtime::advanced::{Data, input_failure};
use sluicegate_runtime::{Code, Failure, Size};
use sluicegate_workflow::Source;
use tokio::io::AsyncReadExt;
use tokio_util::io::StreamReader;

use crate::api::media::{AnyJson, MediaType, OctetStream};
use crate::api::middleware::RequestClaims;
use crate::api::problem::Problem;
use crate::failures::bad_request;

const MAX_DOCUMENT: Size = Size(64 << 10);
/// How long an upload may go without any of it arriving.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A body of any length, which may arrive at any pace.
pub(crate) struct BodyStream(pub(crate) Data<'static>);

impl<S: Sync> FromRequest<S> for BodyStream {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        let chunks = request.into_body().into_data_stream().map_err(cut_off);
        Ok(Self(Box::pin(StreamReader::new(chunks))))
    }
}

impl OperationInput for BodyStream {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Upload::<OctetStream>::operation_input(context, operation);
    }
}

/// A body of the media type `M`, which can be read only by naming a limit for its size.
pub(crate) struct Upload<M> {
    body: Body,
    declared_length: Option<u64>,
    media_type: PhantomData<M>,
}

impl<M> Upload<M> {
    fn of(request: Request) -> Self {
        let length = request.headers().get(header::CONTENT_LENGTH);
        let declared_length = length.and_then(|length| length.to_str().ok()?.parse().ok());
        Self { body: request.into_body(), declared_length, media_type: PhantomData }
    }

    /// The body as a reader. It is refused as soon as it is known to be larger than `limit`.
    pub(crate) fn into_reader(self, limit: Size) -> Result<Data<'static>, Failure> {
        if self.declared_length.is_some_and(|length| length > limit.0) {
            return Err(too_large(limit));
        }
        let body = LimitedBody { chunks: self.body.into_data_stream(), received: 0, limit };
        let chunks = stream::try_unfold(body, |mut body| async move {
            let chunk = body.next_chunk().await?;
            io::Result::Ok(chunk.map(|chunk| (chunk, body)))
        });
        Ok(Box::pin(StreamReader::new(chunks)))
    }

    pub(crate) async fn into_bytes(self, limit: Size) -> Result<Vec<u8>, Failure> {
        let mut reader = self.into_reader(limit)?;
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).await.map_err(|error| input_failure(&error))?;
        Ok(bytes)
    }
}

impl<M, S: Sync> FromRequest<S> for Upload<M> {
    type Rejection = Infallible;

    async fn from_request(request: Request, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(request))
    }
}

impl<M: MediaType> OperationInput for Upload<M> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        set_body(context, operation, RequestBody { content: M::content(), ..RequestBody::default() });
    }
}

struct LimitedBody {
    chunks: BodyDataStream,
    received: u64,
    limit: Size,
}

impl LimitedBody {
    async fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        let chunk = match tokio::time::timeout(STALL_TIMEOUT, self.chunks.next()).await {
            Ok(Some(chunk)) => chunk.map_err(cut_off)?,
            Ok(None) => return Ok(None),
            Err(_) => return Err(io::Error::other(bad_request("the request's body stopped coming"))),
        };
        self.received += chunk.len() as u64;
        if self.received > self.limit.0 {
            return Err(io::Error::other(too_large(self.limit)));
        }
        Ok(Some(chunk))
    }
}

/// A small body in JSON or YAML. An empty one counts as `{}`.
pub(crate) struct Document<T>(pub(crate) T);

impl<T: DeserializeOwned + Send, S: Sync> FromRequest<S> for Document<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let tenant = RequestClaims::of(request.extensions()).tenant.clone();
        let bytes = Upload::<AnyJson>::of(request).into_bytes(MAX_DOCUMENT).await?;
        let text: &[u8] = if bytes.trim_ascii().is_empty() { b"{}" } else { &bytes };
        let source = Source::decode("body".to_owned(), Default::default(), text)?;
        // YAML can grow a lot as it is parsed, so a tenant may parse only a few documents at once.
        let _slot = match tenant {
            Some(tenant) => Some(tenant.limits().wait_for_memory_slot().await),
            None => None,
        };
        match tokio::task::block_in_place(|| source.parse()) {
            Ok(value) => Ok(Self(value)),
            Err(mut failure) => {
                failure.code = Code::InvalidBody;
                Err(failure.into())
            }
        }
    }
}

impl<T: JsonSchema> OperationInput for Document<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
        if let Some(ReferenceOr::Item(body)) = &mut operation.request_body {
            body.required = false;
        }
    }
}

fn too_large(limit: Size) -> Failure {
    Failure::of(Code::UploadQuota, format!("the request's body is larger than {limit}"))
}

/// The failure travels inside the `io::Error`, and `input_failure` takes it out again.
fn cut_off(error: axum::Error) -> io::Error {
    io::Error::other(bad_request("the request's body was cut off").because(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_of_undeclared_length_is_refused_once_it_passes_the_limit() {
        let upload = || {
            let chunks = stream::iter(["abc", "def"].map(io::Result::Ok));
            Upload::<OctetStream>::of(Request::new(Body::from_stream(chunks)))
        };
        assert_eq!(upload().into_bytes(Size(6)).await.unwrap(), b"abcdef");
        assert_eq!(upload().into_bytes(Size(5)).await.unwrap_err().code, Code::UploadQuota);
    }

    #[test]
    fn an_upload_that_declares_too_much_is_refused_unread() {
        let request = Request::builder().header(header::CONTENT_LENGTH, 7).body(Body::empty()).unwrap();
        let refusal = Upload::<OctetStream>::of(request).into_reader(Size(6)).err().unwrap();
        assert_eq!(refusal.code, Code::UploadQuota);
    }
}
