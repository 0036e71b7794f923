//! The standard activity `http-get`.

use sluicegate_sdk::http::Method;
use sluicegate_sdk::{Output, Result, activity};
use sluicegate_support::web::Call;

/// Fetches a URL. 429, 5xx and a failed connection are temporary errors.
#[activity(describe = Call::fit)]
fn http_get(
    config: Call,
    /// The body of the response.
    mut output: Output<[u8]>,
) -> Result {
    config.send(Method::GET, std::io::empty(), &mut output)
}
