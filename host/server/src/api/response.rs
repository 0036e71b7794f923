//! What handlers return, besides axum's `Json` and `NoContent`. Each type makes its HTTP response, and
//! tells OpenAPI its statuses and its body.

use std::marker::PhantomData;

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::Report;

use super::host_paths;
use super::media::{MediaType, OctetStream};
use crate::Issued;
use crate::tenant::{Change, Saved};

/// Tells OpenAPI that a type is answered with one of these statuses, and with the body of another type.
macro_rules! documented_as {
    ([$($generics:tt)*] $type:ty => $statuses:expr, $body:ty) => {
        impl<$($generics)*> OperationOutput for $type {
            type Inner = Self;

            fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<openapi::Response> {
                <$body>::operation_response(context, operation)
            }

            fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Responses {
                with_statuses(&$statuses, Self::operation_response(context, operation))
            }
        }
    };
}

type Responses = Vec<(Option<openapi::StatusCode>, openapi::Response)>;

fn with_statuses(statuses: &[u16], response: Option<openapi::Response>) -> Responses {
    let response = response.unwrap_or_default();
    statuses.iter().map(|status| (Some(openapi::StatusCode::Code(*status)), response.clone())).collect()
}

impl IntoResponse for Change {
    fn into_response(self) -> Response {
        Saved { change: self, value: () }.into_response()
    }
}

documented_as!([] Change => [200, 201], ());

impl<R: IntoResponse> IntoResponse for Saved<R> {
    fn into_response(self) -> Response {
        let status = match self.change {
            Change::Created => StatusCode::CREATED,
            Change::Replaced => StatusCode::OK,
        };
        (status, self.value).into_response()
    }
}

documented_as!([R: OperationOutput] Saved<R> => [200, 201], R);

/// A run that has been told to do something, with its report so far.
pub(crate) struct RunAccepted(pub(super) Report);

impl IntoResponse for RunAccepted {
    fn into_response(self) -> Response {
        run_response(StatusCode::ACCEPTED, self.0)
    }
}

documented_as!([] RunAccepted => [202], Json<Report>);

/// The answer to a request to start a run.
pub(crate) enum RunStarted {
    New(Report),
    /// The request repeated an idempotency key, and this is the run that the key first started.
    Repeat(Report),
}

impl IntoResponse for RunStarted {
    fn into_response(self) -> Response {
        match self {
            Self::New(report) => run_response(StatusCode::ACCEPTED, report),
            Self::Repeat(report) => run_response(StatusCode::OK, report),
        }
    }
}

documented_as!([] RunStarted => [200, 202], Json<Report>);

fn run_response(status: StatusCode, report: Report) -> Response {
    let location = format!("/v1/runs/{}", report.id);
    (status, [(header::LOCATION, location)], Json(report)).into_response()
}

impl IntoResponse for Issued {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, [(header::CACHE_CONTROL, "no-store")], Json(self)).into_response()
    }
}

documented_as!([] Issued => [201], Json<Issued>);

/// JSON in which the [host's paths are hidden](host_paths).
pub(crate) struct JsonWithoutHostPaths<T>(pub(super) T);

impl<T: Serialize> IntoResponse for JsonWithoutHostPaths<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], host_paths::json_response(&self.0)).into_response()
    }
}

documented_as!([T: JsonSchema] JsonWithoutHostPaths<T> => [200], Json<T>);

/// JSON that may be so large that writing it would hold up other requests.
pub(crate) struct LargeJson<T>(pub(super) T);

impl<T: Serialize> IntoResponse for LargeJson<T> {
    fn into_response(self) -> Response {
        tokio::task::block_in_place(|| Json(self.0).into_response())
    }
}

documented_as!([T: JsonSchema] LargeJson<T> => [200], Json<T>);

/// A body that has the media type `M`, and no schema.
pub(crate) struct Raw<M> {
    response: Response,
    media_type: PhantomData<M>,
}

impl<M> Raw<M> {
    pub(super) fn new(response: impl IntoResponse) -> Self {
        Self { response: response.into_response(), media_type: PhantomData }
    }
}

impl Raw<OctetStream> {
    /// Bytes that a tenant or a guest wrote, which a browser must never take for a page of this origin.
    pub(super) fn untrusted(response: impl IntoResponse) -> Self {
        Self::new(([(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"))], response))
    }
}

impl<M: MediaType> IntoResponse for Raw<M> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, HeaderValue::from_static(M::NAME))], self.response).into_response()
    }
}

impl<M: MediaType> OperationOutput for Raw<M> {
    type Inner = Self;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Responses {
        with_statuses(&[200], Some(openapi::Response { content: M::content(), ..Default::default() }))
    }
}
