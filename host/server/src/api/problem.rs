//! The error of every handler and extractor: a failure, answered as an RFC 9457 problem document.
//!
//! The status follows from the failure's code or, for a run's failure, from its kind. A failure of the
//! server itself goes to the log, and the client is told only that there was one.

use aide::generate::GenContext;
use aide::{OperationOutput, openapi};
use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{Code, ErrorKind, Failure, Report};

use super::host_paths;

const MEDIA_TYPE: &str = "application/problem+json";

pub(crate) struct Problem {
    status: StatusCode,
    failure: Failure,
    report: Option<Box<Report>>,
}

/// An RFC 9457 problem document, with the fields of a report's `error`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
struct ProblemDocument {
    /// Always `about:blank`. Match on `code`.
    r#type: &'static str,
    /// The status in words.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// What happened, with its place and its causes.
    detail: String,
    #[serde(flatten)]
    failure: Failure,
    /// The report of a call that failed. Its `id` is that of the recorded run.
    #[serde(skip_serializing_if = "Option::is_none")]
    report: Option<Box<Report>>,
}

impl Problem {
    pub(super) fn of_call(failure: Failure, report: Report) -> Self {
        Self { status: status_of_run(&failure), failure, report: Some(Box::new(report)) }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self { status: status_of(&failure), failure, report: None }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, mut failure, report } = self;
        if is_the_servers_own(&failure) {
            tracing::error!(code = failure.code.as_str(), "{failure}");
            failure =
                Failure::new(failure.kind, Code::ServerFailed, "the server failed, and its log says why");
        }
        let retry_after_ms = failure.retry_after_ms;
        let mut response = host_paths::json_response(&ProblemDocument {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: failure.to_string(),
            failure,
            report,
        });
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        if let Some(milliseconds) = retry_after_ms {
            headers.insert(header::RETRY_AFTER, milliseconds.div_ceil(1000).into());
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn operation_response(
        context: &mut GenContext,
        operation: &mut openapi::Operation,
    ) -> Option<openapi::Response> {
        let as_json = Json::<ProblemDocument>::operation_response(context, operation)?;
        let content = as_json.content.into_values().map(|body| (MEDIA_TYPE.to_owned(), body)).collect();
        Some(openapi::Response { description: "A problem.".to_owned(), content, ..Default::default() })
    }
}

fn status_of(failure: &Failure) -> StatusCode {
    // An activity chooses its own codes, and they may be spelled like the host's.
    if failure.activity.is_some() {
        return status_of_run(failure);
    }
    match failure.code {
        Code::BadRequest => StatusCode::BAD_REQUEST,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::Forbidden => StatusCode::FORBIDDEN,
        Code::NotFound | Code::UnknownRun | Code::UnknownAgent => StatusCode::NOT_FOUND,
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::AlreadyDone
        | Code::AlreadyExists
        | Code::AlreadyRunning
        | Code::InTheWay
        | Code::InUse
        | Code::NotBlocked
        | Code::NotRestartable
        | Code::NotRunning
        | Code::StillRunning
        | Code::WouldBreak => StatusCode::CONFLICT,
        Code::ComponentTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Code::CompileQuota
        | Code::ConcurrencyQuota
        | Code::CountQuota
        | Code::QueueQuota
        | Code::RequestQuota => StatusCode::TOO_MANY_REQUESTS,
        _ => status_of_run(failure),
    }
}

fn status_of_run(failure: &Failure) -> StatusCode {
    match (&failure.code, failure.kind) {
        (Code::StorageQuota | Code::UploadQuota, _) => StatusCode::PAYLOAD_TOO_LARGE,
        (Code::MemoryQuota | Code::DescriptorsQuota, _) => StatusCode::TOO_MANY_REQUESTS,
        (_, ErrorKind::User) => StatusCode::UNPROCESSABLE_ENTITY,
        (_, ErrorKind::Temporary) => StatusCode::SERVICE_UNAVAILABLE,
        (_, ErrorKind::Processing) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// Whether the failure is about the server's machine, whose details are not for tenants.
fn is_the_servers_own(failure: &Failure) -> bool {
    failure.activity.is_none()
        && matches!(
            failure.code,
            Code::StoreBusy
                | Code::StoreDamaged
                | Code::StoreFailed
                | Code::StoreFull
                | Code::StoreTooNew
                | Code::StoreUnavailable
                | Code::CompilerFailed
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_follows_the_code_or_else_the_kind() {
        let statuses = [
            (Code::UnknownRun, 404),
            (Code::WouldBreak, 409),
            (Code::StorageQuota, 413),
            (Code::QueueQuota, 429),
            (Code::InvalidName, 422),
            (Code::ServerBusy, 503),
        ];
        for (code, status) in statuses {
            assert_eq!(status_of(&Failure::of(code, "")), status);
        }
        assert_eq!(status_of(&Failure::processing("crashed", "")), 500);
    }

    #[test]
    fn an_activity_cannot_choose_the_status_by_its_code() {
        let mut failure = Failure::user(Code::Unauthenticated, "the remote service said no");
        failure.activity = Some("fetch".to_owned());
        assert_eq!(status_of(&failure), 422);
    }

    #[test]
    fn retry_after_is_rounded_up_to_whole_seconds() {
        let mut failure = Failure::of(Code::RequestQuota, "");
        failure.retry_after_ms = Some(1001);
        assert_eq!(Problem::from(failure).into_response().headers()[header::RETRY_AFTER], "2");
    }

    #[tokio::test]
    async fn a_client_is_not_told_how_the_server_failed() {
        let response =
            Problem::from(Failure::of(Code::StoreFailed, "cannot write /data/x.db")).into_response();
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let body = std::str::from_utf8(&body).unwrap();
        assert!(body.contains(r#""code":"server-failed""#) && !body.contains("/data"), "{body}");
    }
}
