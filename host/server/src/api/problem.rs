//! Failures as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{Code, ErrorKind, Failure, Report};

use crate::host::Commons;

pub(super) struct Problem {
    status: StatusCode,
    failure: Failure,
    report: Option<Box<Report>>,
}

/// An RFC 9457 problem document, with the fields of a report's `error`.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct Document {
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

fn status_of_run(failure: &Failure) -> StatusCode {
    match (&failure.code, failure.kind) {
        (Code::StorageQuota | Code::UploadQuota, _) => StatusCode::PAYLOAD_TOO_LARGE,
        (Code::MemoryQuota | Code::DescriptorsQuota, _) => StatusCode::TOO_MANY_REQUESTS,
        (_, ErrorKind::User) => StatusCode::UNPROCESSABLE_ENTITY,
        (_, ErrorKind::Temporary) => StatusCode::SERVICE_UNAVAILABLE,
        (_, ErrorKind::Processing) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure.code {
            // A component's refusal of its configuration may have any code.
            _ if failure.activity.is_some() => status_of_run(&failure),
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
            _ => status_of_run(&failure),
        };
        Self { status, failure, report: None }
    }
}

impl Problem {
    pub(super) fn of_call(failure: Failure, report: Report) -> Self {
        Self { status: status_of_run(&failure), failure, report: Some(Box::new(report)) }
    }

    pub(super) fn respond(self, commons: &Commons) -> Response {
        let Self { status, mut failure, report } = self;
        let is_servers_own = matches!(
            failure.code,
            Code::StoreBusy
                | Code::StoreDamaged
                | Code::StoreFailed
                | Code::StoreFull
                | Code::StoreTooNew
                | Code::StoreUnavailable
                | Code::CompilerFailed
        );
        if is_servers_own && failure.activity.is_none() {
            tracing::error!(code = failure.code.as_str(), "{failure}");
            failure =
                Failure::new(failure.kind, Code::ServerFailed, "the server failed, and its log says why");
        }
        let retry_after = failure.retry_after_ms.map(|milliseconds| milliseconds.div_ceil(1000));
        let (title, detail) = (status.canonical_reason().unwrap_or_default(), failure.to_string());
        let document =
            Document { r#type: "about:blank", title, status: status.as_u16(), detail, failure, report };
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, kind, without_host_paths(commons, &document)).into_response();
        let headers = response.headers_mut();
        headers.extend(retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// JSON in which the URL of a tenant's file, as an agent names its feed, is that file's own path.
pub(super) fn without_host_paths(commons: &Commons, value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    let Some(tenants) = json
        .contains("file:///")
        .then(|| url::Url::from_directory_path(commons.roster.home("")).ok())
        .flatten()
    else {
        return json;
    };
    let mut parts = json.split(tenants.as_str());
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |json, part| json + part.split_once("/files/").map_or(part, |(_, rest)| rest))
}
