//! A whole activity, and its test.

use sluicegate_sdk::{Input, Output, Result, activity};

/// Upper-cases each line.
#[activity]
fn upper(mut input: Input<str>, mut output: Output<str>) -> Result {
    while let Some(line) = input.read()? {
        output.write(&line.to_uppercase())?;
    }
    Ok(())
}

#[test]
fn upper_cases_each_line() {
    use sluicegate_sdk::testing;

    let (output, written) = testing::output();
    upper(testing::input(["größe", "", "b"]), output).unwrap();
    assert_eq!(written.blocks(), ["GRÖSSE", "", "B"]);
}
