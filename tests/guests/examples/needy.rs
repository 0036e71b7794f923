//! Asks for grants and memory.

use sluicegate_sdk::{Result, activity};

#[activity(needs(net = ["https://api.example.com"], secrets = ["TOKEN"], memory = "512MiB"))]
fn needy() -> Result {
    Ok(())
}
