//! The standard activity `head`.

use sluicegate_sdk::{Input, Item, Output, Result, activity, config};

#[config]
struct Config {
    /// How many records to pass on. The default is 10.
    count: Option<u64>,
}

/// Passes on the first records, and then closes its input so that earlier activities can stop.
#[activity]
fn head(
    config: Config,
    /// The records.
    mut input: Input<str>,
    /// The first of them, in their lists.
    mut output: Output<str>,
) -> Result {
    let (mut left, mut depth) = (config.count.unwrap_or(10), 0);
    while left > 0
        && let Some(item) = input.read_item()?
    {
        left -= u64::from(matches!(item, Item::Block(_)));
        depth = item.depth_after(depth);
        output.write_item(&item)?;
    }
    (0..depth).try_for_each(|_| output.end_list())
}
