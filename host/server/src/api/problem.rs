//! Failures as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{ErrorKind, Failure, Report};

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
    match (failure.code.as_str(), failure.kind) {
        ("storage-quota" | "upload-quota", _) => StatusCode::PAYLOAD_TOO_LARGE,
        ("memory-quota" | "descriptors-quota", _) => StatusCode::TOO_MANY_REQUESTS,
        (_, ErrorKind::User) => StatusCode::UNPROCESSABLE_ENTITY,
        (_, ErrorKind::Temporary) => StatusCode::SERVICE_UNAVAILABLE,
        (_, ErrorKind::Processing) => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        let status = match failure.code.as_str() {
            // A component's refusal of its configuration may have any code.
            _ if failure.activity.is_some() => status_of_run(&failure),
            "bad-request" => StatusCode::BAD_REQUEST,
            "unauthenticated" => StatusCode::UNAUTHORIZED,
            "forbidden" => StatusCode::FORBIDDEN,
            "not-found" | "unknown-run" | "unknown-agent" => StatusCode::NOT_FOUND,
            "method-not-allowed" => StatusCode::METHOD_NOT_ALLOWED,
            "already-done" | "already-exists" | "already-running" | "in-the-way" | "in-use"
            | "not-blocked" | "not-restartable" | "not-running" | "still-running" | "would-break" => {
                StatusCode::CONFLICT
            }
            "component-too-large" => StatusCode::PAYLOAD_TOO_LARGE,
            "compile-quota" | "concurrency-quota" | "count-quota" | "queue-quota" | "request-quota" => {
                StatusCode::TOO_MANY_REQUESTS
            }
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
        if failure.activity.is_none()
            && (failure.code.starts_with("store-") || failure.code == "compiler-failed")
        {
            tracing::error!(code = failure.code, "{failure}");
            failure = Failure::new(failure.kind, "server-failed", "the server failed, and its log says why");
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
