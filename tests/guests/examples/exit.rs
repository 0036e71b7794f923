//! Calls exit.

use sluicegate_sdk::{Result, activity};

#[activity]
fn exit() -> Result {
    wasip2::cli::exit::exit(Err(()));
    Ok(())
}
