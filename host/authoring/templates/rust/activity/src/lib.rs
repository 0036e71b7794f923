//! A Sluicegate activity.

use sluicegate_sdk::{Input, Output, Result, activity};

/// Upper-cases each line.
#[activity(name = "project-name")]
fn run(mut input: Input<str>, mut output: Output<str>) -> Result {
    while let Some(line) = input.read()? {
        output.write(&line.to_uppercase())?;
    }
    Ok(())
}

#[test]
fn upper_cases_each_line() {
    let (output, written) = sluicegate_sdk::testing::output();
    run(sluicegate_sdk::testing::input(["one"]), output).unwrap();
    assert_eq!(written.blocks(), ["ONE"]);
}
