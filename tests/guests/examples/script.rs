//! Writes `items` to each connected output. `[label` begins a list, and `]` ends one.

use sluicegate_sdk::{Output, Result, activity, config};

#[config]
struct Config {
    items: Vec<String>,
}

fn play<C: ?Sized>(
    items: &[String],
    output: Option<Output<C>>,
    write: fn(&mut Output<C>, &str) -> Result,
) -> Result {
    let Some(mut output) = output else { return Ok(()) };
    items.iter().try_for_each(|item| match item.strip_prefix('[') {
        Some(label) => output.begin_list(Some(label).filter(|label| !label.is_empty())),
        None if item == "]" => output.end_list(),
        None => write(&mut output, item),
    })
}

#[activity]
fn script(config: Config, text: Option<Output<str>>, bytes: Option<Output<[u8]>>) -> Result {
    play(&config.items, text, |output, item| output.write(item))?;
    play(&config.items, bytes, |output, item| output.write(item.as_bytes()))
}
