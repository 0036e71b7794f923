//! Panics on its first line.

use sluicegate_sdk::{Input, Output, Result, activity};

#[activity]
fn panic(mut input: Input<str>, _output: Output<str>) -> Result {
    panic!("cannot digest {:?}", input.read()?)
}
