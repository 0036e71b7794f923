//! Reads two inputs in step, and writes a line for each pair of values.

use sluicegate_sdk::{Input, Output, Result, Value, activity, in_step};

fn show(value: Value<'_, str>) -> Result<String> {
    Ok(match value {
        Value::Block(text) => text.to_owned(),
        Value::List(list) => format!(
            "{}({})",
            list.label().unwrap_or_default(),
            list.blocks().collect::<Result<Vec<_>>>()?.join(" ")
        ),
    })
}

#[activity]
fn zip(mut left: Input<str>, mut right: Input<str>, mut output: Output<str>) -> Result {
    while let Some((left, right)) = in_step((&mut left, &mut right))? {
        write!(output, "{}+{}", show(left)?, show(right)?)?;
    }
    Ok(())
}
