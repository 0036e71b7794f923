//! Deals lines to two outputs in turn, and logs whether each was closed.

use sluicegate_sdk::{Input, Output, Result, activity, context};

#[activity]
fn deal(mut input: Input<str>, mut even: Output<str>, mut odd: Output<str>) -> Result {
    let mut is_odd = false;
    while let Some(line) = input.read()? {
        if is_odd { &mut odd } else { &mut even }.write(line)?;
        is_odd = !is_odd;
    }
    context::info(format_args!("closed: {} {}", even.is_closed(), odd.is_closed()));
    Ok(())
}
