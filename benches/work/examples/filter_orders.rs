//! `bench_work::filter`, as an activity.

use bench_work::Order;
use sluicegate_sdk::{Input, Json, Output, Result, activity};

#[activity]
fn filter_orders(mut input: Input<Json>, mut output: Output<Json>) -> Result {
    while let Some(record) = input.read()? {
        if record.parse::<Order<'_>>()?.is_wanted() {
            output.write_raw(record.as_str())?;
        }
    }
    Ok(())
}
