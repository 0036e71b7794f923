//! Never yields.

use sluicegate_sdk::{Result, activity};

#[activity]
fn spin() -> Result {
    test_guests::spin()
}
