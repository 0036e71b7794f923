//! The standard activity `http-post`.

use sluicegate_sdk::http::Method;
use sluicegate_sdk::{Input, Output, Result, activity};
use sluicegate_support::web::Call;

/// Posts its input to a URL, with an `Idempotency-Key`. 429, 5xx and a failed connection are temporary errors.
#[activity(describe = Call::fit)]
fn http_post(
    config: Call,
    /// The body of the request.
    mut input: Input<[u8]>,
    /// The body of the response.
    mut output: Option<Output<[u8]>>,
) -> Result {
    input.pass_markers(false);
    match &mut output {
        Some(output) => config.send(Method::POST, input, output),
        None => config.send(Method::POST, input, &mut std::io::sink()),
    }
}
