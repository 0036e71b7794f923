//! A published pipeline as an ordinary activity of anyone's workflow.

use std::io::Cursor;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Control, ErrorKind, Failure, Report, Size, Variables};
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityError, ActivityInfo};

use super::Activities;
use crate::records::published;

/// What fits in a payload beside the report, even in base64.
const LARGEST_OUTPUT: Size = Size::mib(1);
const LARGEST_PAYLOAD: usize = 2_000_000;

/// What is not understood is kept, since Temporal would retry an argument that fails to parse.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Call(serde_json::Value);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    workflow: String,
    #[serde(default)]
    variables: Variables,
    input: Option<String>,
    input_base64: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The output, if it is UTF-8.
    output: Option<String>,
    /// The output, if it is not.
    output_base64: Option<String>,
    report: Report,
}

fn invalid(error: impl std::fmt::Display) -> Failure {
    Failure::of(Code::InvalidArguments, format!("the argument of `sluicegate.call` is not valid: {error}"))
}

fn too_large() -> Failure {
    Failure::of(
        Code::OutputTooLarge,
        format!("the result does not fit in a payload, which holds about {LARGEST_OUTPUT}"),
    )
    .hint("have the pipeline write it to a file or a database")
}

impl Call {
    pub(super) async fn run(
        self,
        worker: &Activities,
        info: &ActivityInfo,
        control: &Control,
    ) -> Result<Answer, Failure> {
        let Arguments { workflow, variables, input, input_base64 } =
            serde_json::from_value(self.0).map_err(invalid)?;
        let input = match (input, input_base64) {
            (Some(_), Some(_)) => return Err(invalid("it has both `input` and `input_base64`")),
            (_, Some(encoded)) => BASE64_STANDARD.decode(encoded).map_err(invalid)?,
            (text, None) => text.unwrap_or_default().into(),
        };
        let unknown = || {
            Failure::of(Code::UnknownWorkflow, format!("no pipeline `{workflow}` is published"))
                .hint("publish it with `sluicegate deploy FILE --store URL`")
        };
        let plan = worker
            .plans
            .own_plan(worker.cluster.bucket.find(&published(&workflow)).await?.ok_or_else(unknown)?)
            .await?;
        let pipeline = plan.program.pipeline(&plan.program.workflow().typed(variables)).await?;

        let work = serde_json::json!([
            info.workflow_id,
            info.workflow_run_id,
            info.activity_id,
            info.activity_run_id
        ])
        .to_string();
        let mut room = vec![0; LARGEST_OUTPUT.bytes() + 1];
        let mut output = Cursor::new(&mut room[..]);
        let report = pipeline
            .run()
            .input(&input[..])
            .output(&mut output)
            .attempt(work, info.attempt)
            .control(control)
            .await;
        let length = Some(output.position() as usize)
            .filter(|length| *length <= LARGEST_OUTPUT.bytes())
            .ok_or_else(too_large)?;
        room.truncate(length);
        let (output, output_base64) = match String::from_utf8(room) {
            Ok(text) => (Some(text), None),
            Err(bytes) => (None, Some(BASE64_STANDARD.encode(bytes.into_bytes()))),
        };
        let answer = Answer { output, output_base64, report: report.into_result()? };
        serde_json::to_vec(&answer)
            .is_ok_and(|json| json.len() <= LARGEST_PAYLOAD)
            .then_some(answer)
            .ok_or_else(too_large)
    }
}

/// Its type is the code, and its one detail the whole error, with the kind.
pub(super) fn as_application_failure(failure: Failure) -> ActivityError {
    let builder = ApplicationFailure::builder(failure.to_string()).type_name(failure.code.to_string());
    let builder = builder
        .non_retryable(failure.kind != ErrorKind::Temporary)
        .maybe_next_retry_delay(failure.retry_after_ms.map(Duration::from_millis));
    builder.details(failure).build().into()
}
