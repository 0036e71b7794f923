//! The activity `sluicegate.call`: a published pipeline as an ordinary activity of anyone's workflow.
//!
//! The caller may be written in any language, and knows nothing of the shared store. So the input and
//! the output travel in Temporal's payloads, a failure is one of Temporal's application failures, and
//! retries are the caller's. `docs/scaling.md` gives the shapes.

use std::io::Cursor;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Control, ErrorKind, Failure, Report, Size, Variables};
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityError, ActivityInfo};

use super::Activities;

/// This fits in a payload beside the report, even in base64.
const MAX_OUTPUT: Size = Size::mib(1);
const MAX_PAYLOAD_BYTES: usize = 2_000_000;

/// The activity's argument. It takes any JSON, because Temporal would retry an argument that fails to
/// parse, whereas a mistake in it is a user error.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct CallRequest(serde_json::Value);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    workflow: String,
    #[serde(default)]
    variables: Variables,
    input: Option<String>,
    input_base64: Option<String>,
}

/// A request that has been checked.
#[derive(Debug)]
struct Call {
    workflow: String,
    variables: Variables,
    input: Vec<u8>,
}

impl CallRequest {
    fn parse(self) -> Result<Call, Failure> {
        let Arguments { workflow, variables, input, input_base64 } =
            serde_json::from_value(self.0).map_err(invalid_argument)?;
        let input = match (input, input_base64) {
            (None, None) => Vec::new(),
            (Some(text), None) => text.into_bytes(),
            (None, Some(encoded)) => BASE64_STANDARD.decode(encoded).map_err(invalid_argument)?,
            (Some(_), Some(_)) => return Err(invalid_argument("it has both `input` and `input_base64`")),
        };
        Ok(Call { workflow, variables, input })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CallResult {
    /// The output, if it is UTF-8.
    output: Option<String>,
    /// The output, if it is not.
    output_base64: Option<String>,
    report: Report,
}

impl CallResult {
    fn new(output: Vec<u8>, report: Report) -> Result<Self, Failure> {
        let result = match String::from_utf8(output) {
            Ok(text) => Self { output: Some(text), output_base64: None, report },
            Err(not_text) => Self {
                output: None,
                output_base64: Some(BASE64_STANDARD.encode(not_text.as_bytes())),
                report,
            },
        };
        // Escapes can make the JSON of a text several times as long as the text.
        match serde_json::to_vec(&result) {
            Ok(json) if json.len() <= MAX_PAYLOAD_BYTES => Ok(result),
            _ => Err(output_too_large()),
        }
    }
}

pub(super) async fn run_call(
    worker: &Activities,
    request: CallRequest,
    info: &ActivityInfo,
    control: &Control,
) -> Result<CallResult, Failure> {
    let call = request.parse()?;
    let frozen = worker.cluster.bucket.published(&call.workflow).await?;
    let plan = worker.loader.local_plan(frozen).await?;
    let variables = plan.program.workflow().typed(call.variables);
    let pipeline = plan.program.pipeline(&variables).await?;

    // Temporal's retries of one activity have these in common, and so get the same idempotency keys.
    let work =
        serde_json::json!([info.workflow_id, info.workflow_run_id, info.activity_id, info.activity_run_id]);
    // The one byte to spare tells an output that is too large from one that just fits.
    let mut output = vec![0; MAX_OUTPUT.bytes() + 1];
    let mut writer = Cursor::new(&mut output[..]);
    let report = pipeline
        .run()
        .input(&call.input[..])
        .output(&mut writer)
        .attempt(work.to_string(), info.attempt)
        .control(control)
        .await;

    let length = writer.position() as usize;
    if length > MAX_OUTPUT.bytes() {
        return Err(output_too_large());
    }
    output.truncate(length);
    CallResult::new(output, report.into_result()?)
}

/// The failure's type is the error's code, and its one detail is the whole error, with the kind.
pub(super) fn to_application_failure(failure: Failure) -> ActivityError {
    ApplicationFailure::builder(failure.to_string())
        .type_name(failure.code.to_string())
        .non_retryable(failure.kind != ErrorKind::Temporary)
        .maybe_next_retry_delay(failure.retry_after_ms.map(Duration::from_millis))
        .details(failure)
        .build()
        .into()
}

fn invalid_argument(error: impl std::fmt::Display) -> Failure {
    Failure::of(Code::InvalidArguments, format!("the argument of `sluicegate.call` is not valid: {error}"))
}

fn output_too_large() -> Failure {
    let message = format!("the result does not fit in a payload, which holds about {MAX_OUTPUT}");
    Failure::of(Code::OutputTooLarge, message).hint("have the pipeline write it to a file or a database")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_input_is_text_or_base64_or_absent() {
        let input = |request| CallRequest(request).parse().unwrap().input;
        assert_eq!(input(json!({ "workflow": "parse", "input": "hi" })), b"hi");
        assert_eq!(input(json!({ "workflow": "parse", "input_base64": "/wA=" })), [255, 0]);
        assert_eq!(input(json!({ "workflow": "parse", "variables": { "day": 3 } })), b"");
    }

    #[test]
    fn a_mistaken_argument_is_a_user_error() {
        for request in [
            json!("parse"),
            json!({ "input": "hi" }),
            json!({ "workflow": "parse", "inptu": "hi" }),
            json!({ "workflow": "parse", "input_base64": "not base64" }),
            json!({ "workflow": "parse", "input": "hi", "input_base64": "aGk=" }),
        ] {
            let failure = CallRequest(request).parse().unwrap_err();
            assert_eq!(failure.code, Code::InvalidArguments);
            assert_eq!(failure.kind, ErrorKind::User);
        }
    }

    #[test]
    fn the_output_is_text_or_base64_and_has_to_fit_in_a_payload() {
        let report = json!({
            "id": "r1", "status": "done", "elapsed_ms": 1.5, "activities": {}, "outputs": {}, "steps": {},
        });
        let result =
            |output: &[u8]| CallResult::new(output.to_vec(), serde_json::from_value(report.clone()).unwrap());
        assert_eq!(
            json!(result(b"hi\n").unwrap()),
            json!({ "output": "hi\n", "output_base64": null, "report": report })
        );
        assert_eq!(
            json!(result(&[255, 0]).unwrap()),
            json!({ "output": null, "output_base64": "/wA=", "report": report })
        );
        assert_eq!(result(&vec![0; 400_000]).err().unwrap().code, Code::OutputTooLarge);
    }
}
