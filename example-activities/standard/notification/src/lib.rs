//! The standard activity `notification`.

use sluicegate_sdk::{Any, Input, Output, Result, activity, config};

#[config]
struct Config {
    /// The text to send.
    message: String,
    /// When to send it: `commenced`, `complete` or `none`. The default is `none`, which sends nothing.
    #[serde(default)]
    notify: Notify,
}

#[config]
#[derive(Clone, Copy, Default, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Notify {
    Complete,
    Commenced,
    #[default]
    None,
}

/// Passes data through unchanged, and sends a message when it commences or is complete.
#[activity]
fn notification(
    config: Config,
    /// The data.
    mut data_input: Input<Any>,
    /// The same data.
    mut data_output: Output<Any>,
    /// The message, at most once.
    mut notification_output: Output<str>,
) -> Result {
    let mut next = data_input.read_batch()?;
    if config.notify == Notify::Commenced {
        notification_output.write(&config.message)?;
    }
    if config.notify != Notify::Complete {
        notification_output.finish()?;
    }
    while let Some(batch) = next.take() {
        data_output.write_batch(&batch)?;
        if data_output.is_closed() {
            return Ok(());
        }
        drop(batch);
        next = data_input.read_batch()?;
    }
    if config.notify == Notify::Complete {
        data_output.finish()?;
        notification_output.write(&config.message)?;
    }
    Ok(())
}
